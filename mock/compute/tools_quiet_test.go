package compute_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// heard has, for each space, where the first lane of some accesses went.
type heard [gpuevent.Scratch + 1][]gpuevent.Address

// hushing calls the first 24 bytes of a buffer quiet, and has marks for as much of LDS and scratch.
// It notes the vector accesses that it hears of all the same.
type hushing struct {
	gpuevent.Ignore
	base    gpuevent.Address
	lds     [6]uint32
	scratch [6 * alu.WaveSize]uint32
	heard   heard
}

func (*hushing) Subscriptions() gpuevent.Events { return gpuevent.Accesses | gpuevent.AllowsQuiet }

func (h *hushing) Begin(g *gpuevent.Workgroup) gpuevent.Observer {
	g.LDSMarks = h.lds[:]
	return h
}

func (h *hushing) Access(a *gpuevent.Access) {
	if a.Wave.MarkScratch(h.scratch[:]); a.Wave.Inst().Encoding == isa.SMEM {
		return
	}
	at := a.Address(0)
	if a.Space == gpuevent.Global {
		a.Wave.Quiet(h.base, h.base+24, at)
		at -= h.base
	}
	h.heard[a.Space] = append(h.heard[a.Space], at)
}

// hushed runs some accesses in one lane, with 0, 8, 16, 24 and 32 in v0. The buffer's address is in s[8:9], and v[2:3] and v[4:5] are flat
// addresses of LDS and scratch. It does so for each translator, with a copy of the tool.
func hushed(t *testing.T, tool hushing, others []gpuevent.Tool, check func(*hushing, *kt.Buffer), accesses ...string) {
	if jit.Widest() == jit.NoVectors {
		t.Skip("nothing is translated")
	}
	lines := []string{"s_load_dwordx2 s[8:9], s[4:5], 0", "s_mov_b64 exec, 1", "s_mov_b64 s[10:11], src_shared_base", "v_mov_b32 v3, s11",
		"s_mov_b64 s[10:11], src_private_base", "v_mov_b32 v5, s11"}
	for range 5 {
		lines = append(append(append(lines, "v_mov_b32 v2, v0", "v_mov_b32 v4, v0"), accesses...), "v_add_u32 v0, 8, v0")
	}
	code := assembled(t, append(lines, "s_endpgm")...)
	for _, tuning := range kt.Tunings()[1:] {
		d, tool := kt.NewTunedDevice(t, tuning), tool
		buffer := d.Allocate(40)
		tool.base = gpuevent.Address(buffer.Address)
		dispatch := d.LoadCode(isa.GFX90A, code).Dispatch("code", kt.Linear(1, 1), buffer)
		dispatch.Tools, dispatch.LDSSize, dispatch.ScratchSize = append([]gpuevent.Tool{&tool}, others...), 64, 64
		require.NoError(t, d.Execute(dispatch))
		require.Empty(t, d.Violations())
		check(&tool, buffer)
	}
}

var everyAccess, beyondMarks = []gpuevent.Address{0, 8, 16, 24, 32}, []gpuevent.Address{24, 32}

func TestAQuietStoreClearsItsMarks(t *testing.T) {
	const marked = 0x01010101
	for _, stores := range [][]string{
		{"ds_write_b16 v0, v0", "buffer_store_short v0, v0, s[0:3], 0 offen"},
		{"flat_store_short v[2:3], v0", "flat_store_short v[4:5], v0"},
	} {
		var tool hushing
		tool.lds[2], tool.lds[3], tool.scratch[2*alu.WaveSize], tool.scratch[2*alu.WaveSize+1] = marked, marked, marked, marked
		hushed(t, tool, nil, func(tool *hushing, _ *kt.Buffer) {
			require.Equal(t, heard{nil, beyondMarks, beyondMarks}, tool.heard)
			require.Equal(t, []uint32{marked &^ 0xffff, marked}, tool.lds[2:4])
			require.Equal(t, []uint32{marked &^ 0xffff, marked}, tool.scratch[2*alu.WaveSize:][:2])
		}, stores...)
	}
}

func TestALoadIsQuietUnlessItFindsAMark(t *testing.T) {
	want := []gpuevent.Address{8, 24, 32}
	for _, loads := range [][]string{
		{"ds_read_b64 v[6:7], v0", "buffer_load_dwordx2 v[6:7], v0, s[0:3], 0 offen"},
		{"flat_load_dwordx2 v[6:7], v[2:3]", "flat_load_dwordx2 v[6:7], v[4:5]"},
		{"ds_add_u64 v0, v[6:7]", "buffer_load_dwordx2 v[6:7], v0, s[0:3], 0 offen"},
	} {
		var tool hushing
		tool.lds[3], tool.scratch[3*alu.WaveSize], tool.scratch[1] = 1<<24, 1<<24, 1 // the last is an inactive lane's
		hushed(t, tool, nil, func(tool *hushing, _ *kt.Buffer) { require.Equal(t, heard{nil, want, want}, tool.heard) }, loads...)
	}
	hushed(t, hushing{lds: [6]uint32{3: 1}}, nil, func(tool *hushing, _ *kt.Buffer) {
		require.Equal(t, []gpuevent.Address{8, 12, 24, 28, 32, 36}, tool.heard[gpuevent.LDS])
	}, "ds_read2_b32 v[6:7], v0 offset1:1")
}

func TestQuietAccessesAreStillMade(t *testing.T) {
	hushed(t, hushing{}, nil, func(_ *hushing, buffer *kt.Buffer) {
		require.Equal(t, []uint64{0, 8, 16, 24, 32}, kt.View[uint64](buffer))
	}, "ds_write_b32 v0, v0", "ds_read_b32 v6, v0", "buffer_store_dword v6, v0, s[0:3], 0 offen", "flat_load_dword v7, v[4:5]",
		"global_store_dword v0, v7, s[8:9]")
}

func TestNothingIsQuietWhereAnotherToolListens(t *testing.T) {
	hushed(t, hushing{}, []gpuevent.Tool{&recorder{events: gpuevent.LDSAccesses}}, func(tool *hushing, _ *kt.Buffer) {
		require.Equal(t, heard{nil, everyAccess, beyondMarks}, tool.heard)
	}, "flat_store_dword v[2:3], v0", "flat_store_dword v[4:5], v0")
}

func TestAnInstructionIsQuietInItsSpan(t *testing.T) {
	code := []string{"s_mov_b32 s12, 4", "v_mov_b32 v6, 0", "global_store_dword v6, v6, s[8:9]", "v_add_u32 v6, 8, v6", "s_sub_u32 s12, s12, 1", "s_cbranch_scc0 -5"}
	hushed(t, hushing{}, nil, func(tool *hushing, _ *kt.Buffer) {
		require.Equal(t, []gpuevent.Address{0, 24, 32}, tool.heard[gpuevent.Global][:3])
	}, code...)
	hushed(t, hushing{}, []gpuevent.Tool{&recorder{events: gpuevent.GlobalAccesses}}, func(tool *hushing, _ *kt.Buffer) {
		require.Equal(t, everyAccess, tool.heard[gpuevent.Global][:5])
	}, code...)
}
