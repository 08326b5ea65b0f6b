package compute_test

import (
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// chronicle is a tool that notes what each wave does, whether it hears of that at once or from a journal.
type chronicle struct {
	base, size gpuevent.Address
	seed       maphash.Seed

	mu        sync.Mutex
	entries   map[[2]int][]string    // by workgroup, and by wave and space, or else opening
	scatters  map[gpuevent.Kind]bool // whether all of a kind were summed up rightly
	journaled map[string]bool        // the kinds of event
}

const opening = -1

func newChronicle(buffer *kt.Buffer, seed maphash.Seed) *chronicle {
	return &chronicle{
		base: gpuevent.Address(buffer.Address), size: gpuevent.Address(len(buffer.Bytes)), seed: seed,
		entries: map[[2]int][]string{}, journaled: map[string]bool{}, scatters: map[gpuevent.Kind]bool{},
	}
}

func (*chronicle) Subscriptions() gpuevent.Events {
	return gpuevent.GlobalAccesses | gpuevent.LDSAccesses | gpuevent.Barriers | gpuevent.AllowsJournal
}

func (d *chronicle) Begin(g *gpuevent.Workgroup) gpuevent.Observer {
	clear(g.LDS)
	g.LDSWatched.Add(0, uint64(len(g.LDS)))
	return &chronicler{chronicle: d, group: g, index: g.Index}
}

type chronicler struct {
	gpuevent.Ignore
	*chronicle
	group *gpuevent.Workgroup
	index uint64
	late  bool
}

func (d *chronicler) note(wave int, kind string, details ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := [2]int{int(d.index), wave}
	d.entries[key] = append(d.entries[key], fmt.Sprint(kind, details))
	d.journaled[kind] = d.journaled[kind] || d.late
}

func (d *chronicler) Open() { d.note(opening, "opening") }
func (d *chronicler) Next() { d.index = d.group.Index }

func (d *chronicler) Access(a *gpuevent.Access) {
	d.access(a, func(lane int) (before, after []byte) {
		if before = d.group.LDS[min(int(a.Address(lane)), len(d.group.LDS)):]; a.Space == gpuevent.Global {
			before = a.Wave.Global(a.Address(lane))
		}
		for i := range uint16(a.Size) {
			after = append(after, byte(a.Wave.State().V[a.Value.Reg+i/4][lane]>>a.Half.Field().Shift>>(i%4*8)))
		}
		return before, after
	})
}

func (d *chronicler) access(a *gpuevent.Access, stored func(lane int) (before, after []byte)) {
	if a.Space == gpuevent.Global && a.Address(gpuevent.FirstLane(a.Lanes))-d.base >= d.size {
		return // an argument
	}
	var hash maphash.Hash
	hash.SetSeed(d.seed)
	for lane := range alu.EachLane(a.Lanes) {
		address := a.Address(lane)
		if a.Space == gpuevent.Global {
			address -= d.base
		}
		if maphash.WriteComparable(&hash, address); a.Direction == isa.Store {
			before, after := stored(lane)
			_, _ = hash.Write(append(before[:a.Size:a.Size], after[:a.Size]...))
		}
	}
	kind := fmt.Sprint([...]string{"global", "LDS"}[a.Space], [...]string{" load ", " store ", " update "}[a.Direction], a.Size)
	if a.Wave.Inst().Encoding == isa.SMEM {
		kind = "scalar load"
	}
	d.note(2*a.Number+int(a.Space), kind, a.Wave.PC()%4096, a.Offset, a.Lanes, hash.Sum64())
}

func (d *chronicler) Read(j *gpuevent.Journal) {
	d.late = true
	for i := range j.Records {
		switch r := &j.Records[i]; r.Kind {
		case gpuevent.Begins:
			d.index++
		case gpuevent.Opens:
			d.Open()
		default:
			if r.Pattern == nil {
				d.noteScatter(r, r.Scatter(j.Values))
			}
			d.access(j.Access(r), func(lane int) (before, after []byte) {
				before, after = r.Stored(j.Values)
				return before[lane*len(before)/alu.WaveSize:], after[lane*len(before)/alu.WaveSize:]
			})
		}
	}
	d.late = false
}

func (d *chronicler) noteScatter(r *gpuevent.Record, s *gpuevent.Scatter) {
	least, highest, bits := ^uint32(0), uint32(0), uint32(0)
	for lane, offset := range s.Offsets[:d.group.WaveSize] {
		if highest, bits = max(highest, offset), bits|offset; r.Active>>lane&1 != 0 {
			least = min(least, offset)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	wereRight, seen := d.scatters[r.Kind]
	d.scatters[r.Kind] = (wereRight || !seen) && least == 0 && highest == s.Highest && bits == s.Bits
}

// allQuiet is a tool for which all memory is quiet.
type allQuiet struct{ gpuevent.Ignore }

func (allQuiet) Subscriptions() gpuevent.Events { return gpuevent.Accesses | gpuevent.AllowsQuiet }

func (allQuiet) Begin(g *gpuevent.Workgroup) gpuevent.Observer {
	g.LDSMarks = make([]uint32, len(g.LDS)/4)
	return allQuiet{}
}

func (allQuiet) Access(a *gpuevent.Access) {
	if a.Space == gpuevent.Global {
		a.Wave.Quiet(0, gpuevent.StackWindow, a.Address(gpuevent.FirstLane(a.Lanes)))
	}
}

func TestAJournalHasWhatWouldHaveBeenAnnounced(t *testing.T) {
	const groups, rounds = 12, 3
	seed := maphash.MakeSeed()
	for _, arch := range []isa.Arch{isa.GFX90A, "gfx1201"} {
		object := kt.Build{Compiler: kt.Clang22, Arch: arch, Flags: "-O2"}.Compile(t, kt.Source(t, "journal.hip"))
		var interpreted *chronicle
		for n, tuning := range append(kt.Tunings(), kt.Tunings()[1:]...) {
			d := kt.NewTunedDevice(t, tuning)
			buffer := d.Allocate((groups + 1) * 4096)
			for i := range buffer.Bytes {
				buffer.Bytes[i] = byte(i * 7 / 3)
			}
			tool, dispatch := newChronicle(buffer, seed), d.Load(arch, object).Dispatch("widths", kt.Linear(groups*128, 128), buffer, uint32(rounds), buffer.Address+groups*4096)
			if dispatch.Tools = []gpuevent.Tool{tool}; n >= len(kt.Tunings()) {
				dispatch.Tools = append(dispatch.Tools, allQuiet{})
			}
			require.NoError(t, d.Execute(dispatch))
			require.Empty(t, d.Violations())
			if interpreted == nil {
				interpreted = tool
				continue
			}
			require.Len(t, tool.entries, len(interpreted.entries))
			for wave, entries := range interpreted.entries {
				require.Equal(t, entries, tool.entries[wave], "%v, %v: %v", arch, tuning.Vectors, wave)
			}
			for kind := gpuevent.GlobalGather; kind <= gpuevent.LDSUpdate; kind++ {
				assert.True(t, tool.scatters[kind], "kind %d", kind)
			}
			require.Contains(t, interpreted.journaled, "scalar load")
			for kind := range interpreted.journaled {
				assert.True(t, tool.journaled[kind] || kind == "opening", "%v, %v: %s", arch, tuning.Vectors, kind)
			}
		}
	}
}

func TestALoadThatMayBeAPollIsNotJournaled(t *testing.T) {
	if jit.Widest() == jit.NoVectors {
		t.Skip("nothing is translated")
	}
	const keeps, restores = "buffer_store_dword v2, off, s[0:3], 0", "buffer_load_dword v3, off, s[0:3], 0"
	for _, c := range []struct {
		journaled bool
		uses      []string // of v2, before the loop goes on if v3 is 0
	}{
		{true, []string{"v_add_u32 v4, v4, v2"}},
		{true, []string{"v_mov_b32 v3, v2", "v_mov_b32 v3, 0"}},
		{true, []string{"s_barrier", "v_mov_b32 v3, v2"}},
		{false, []string{"v_add_u32 v3, v3, v2"}},
		{false, []string{"v_mov_b32 v3, v4", "v_mov_b32 v4, v2"}},
		{false, []string{"v_readfirstlane_b32 s13, v2", "v_mov_b32 v3, s13"}},
		{false, []string{"v_accvgpr_write_b32 a0, v2", "v_accvgpr_read_b32 v3, a0"}},
		{false, []string{keeps, restores}},
	} {
		loop := append(append([]string{"ds_read_b32 v2, v1"}, c.uses...), "v_cmp_eq_u32 vcc, 0, v3", "s_cbranch_vccz 2", "s_sub_u32 s12, s12, 1")
		back := len(assembled(t, loop...))/4 + 1
		code := assembled(t, append(append([]string{"s_movk_i32 s12, 1000", "v_mov_b32 v1, 0", "v_mov_b32 v3, 0", "v_mov_b32 v4, 0"}, loop...),
			fmt.Sprint("s_cbranch_scc0 ", -back), "s_endpgm")...)
		d := kt.NewTunedDevice(t, kt.Tunings()[1])
		tool, dispatch := newChronicle(d.Allocate(4), maphash.MakeSeed()), d.LoadCode(isa.GFX90A, code).Dispatch("code", kt.Linear(64, 64))
		dispatch.Tools, dispatch.LDSSize, dispatch.ScratchSize = []gpuevent.Tool{tool}, 4, 4
		require.NoError(t, d.Execute(dispatch))
		require.Greater(t, len(tool.entries[[2]int{0, int(gpuevent.LDS)}]), 1000)
		assert.Equal(t, c.journaled, tool.journaled["LDS load 4"], c.uses)
	}
}

func TestEachHalfOfADualInstructionHasItsOwnSources(t *testing.T) {
	if jit.Widest() == jit.NoVectors {
		t.Skip("nothing is translated")
	}
	const arch = isa.Arch("gfx1100")
	for dual, journaled := range map[string]bool{
		"v_dual_mov_b32 v4, v2 :: v_dual_mov_b32 v3, v1": true, "v_dual_mov_b32 v4, v1 :: v_dual_mov_b32 v3, v2": false,
	} {
		build := kt.Build{Compiler: kt.Clang22, Arch: arch, Flags: "-O2"}
		source := fmt.Sprintf(`KERNEL spin() {
  SHARED u32 word;
  asm volatile("s_movk_i32 s12, 1000\nv_mov_b32 v1, 0\n1: ds_load_b32 v2, v1\n%s\nv_cmp_eq_u32 vcc_lo, 0, v3\ns_cbranch_vccz 2f\n"
               "s_sub_u32 s12, s12, 1\ns_cbranch_scc0 1b\n2:" :: "v"(&word) : "v1", "v2", "v3", "v4", "s12", "vcc", "scc");
}`, dual)
		d := kt.NewTunedDevice(t, kt.Tunings()[1])
		tool, dispatch := newChronicle(d.Allocate(4), maphash.MakeSeed()), d.Load(arch, build.Compile(t, source)).Dispatch("spin", kt.Linear(32, 32))
		dispatch.Tools, dispatch.LDSSize = []gpuevent.Tool{tool}, 4
		require.NoError(t, d.Execute(dispatch))
		require.Greater(t, len(tool.entries[[2]int{0, int(gpuevent.LDS)}]), 1000)
		assert.Equal(t, journaled, tool.journaled["LDS load 4"], dual)
	}
}

func TestALoadThatNeverWaitsIsJournaledInTheEnd(t *testing.T) {
	if jit.Widest() == jit.NoVectors {
		t.Skip("nothing is translated")
	}
	for step, journaled := range map[int]bool{0: false, 4: true} {
		loop := []string{
			"ds_read_b32 v2, v1", fmt.Sprintf("v_add_u32 v1, %d, v1", step),
			"v_cmp_eq_u32 vcc, 0, v2", "s_cbranch_vccz 2", "s_sub_u32 s12, s12, 1",
		}
		back := len(assembled(t, loop...))/4 + 1
		code := assembled(t, slices.Concat([]string{"s_movk_i32 s12, 8000", "v_mov_b32 v1, 0"}, loop, []string{fmt.Sprint("s_cbranch_scc0 ", -back), "s_endpgm"})...)
		d := kt.NewTunedDevice(t, kt.Tunings()[1])
		tool, dispatch := newChronicle(d.Allocate(4), maphash.MakeSeed()), d.LoadCode(isa.GFX90A, code).Dispatch("code", kt.Linear(64, 64))
		dispatch.Tools, dispatch.LDSSize = []gpuevent.Tool{tool}, 32<<10
		require.NoError(t, d.Execute(dispatch))
		require.Len(t, tool.entries[[2]int{0, int(gpuevent.LDS)}], 8001)
		assert.Equal(t, journaled, tool.journaled["LDS load 4"], step)
	}
}
