package compute_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// A probe kernel fills its registers, LDS and scratch from a probeState, runs one
// instruction and writes them all back. It does so twice, from two states: translated
// code hands an instruction back until an access in bounds has warmed its cache.
type probeState struct {
	V       [8]alu.Lanes // v[8:15]
	LDS     [8]alu.Lanes
	Scratch [8]alu.Lanes
	S       [8]uint32 // s[16:23]; the last two become EXEC
}

const (
	probeLDS     = 8 * 256
	probeScratch = 8 * 4
	probeMemory  = 2000
)

type probe struct{ before, after []byte }

func newProbe(t *testing.T, arch isa.Arch) probe {
	before := []string{
		"s_load_dwordx4 s[8:11], s[4:5], 0", fmt.Sprintf("s_mul_i32 s7, s6, %d", unsafe.Sizeof(probeState{})), "s_add_u32 s8, s8, s7", "s_addc_u32 s9, s9, 0",
		"s_load_dwordx8 s[16:23], s[8:9], 0x1800", "v_lshlrev_b32 v1, 2, v0",
	}
	after := []string{"s_mov_b64 exec, -1"}
	for row := range 8 {
		before = append(before,
			fmt.Sprintf("v_add_u32 v2, %d, v1", 256*row), fmt.Sprintf("global_load_dword v%d, v2, s[8:9]", 8+row),
			"global_load_dword v3, v2, s[8:9] offset:2048", "ds_write_b32 v2, v3",
			"v_add_u32 v2, 4096, v2", "global_load_dword v3, v2, s[8:9]", fmt.Sprintf("buffer_store_dword v3, off, s[0:3], 0 offset:%d", 4*row))
		after = append(after,
			fmt.Sprintf("v_add_u32 v2, %d, v1", 256*row), fmt.Sprintf("global_store_dword v2, v%d, s[10:11]", 8+row),
			"ds_read_b32 v3, v2", "global_store_dword v2, v3, s[10:11] offset:2048",
			"v_add_u32 v2, 4096, v2", fmt.Sprintf("buffer_load_dword v3, off, s[0:3], 0 offset:%d", 4*row), "global_store_dword v2, v3, s[10:11]")
	}
	before = append(before, "s_mov_b32 m0, 0", "s_mov_b64 exec, s[22:23]")
	after = append(after, "s_store_dwordx4 s[16:19], s[10:11], 0x1800", "s_add_u32 s6, s6, 1", "s_cmp_lt_u32 s6, 2")
	p := probe{slices.Concat(kt.Assemble(t, arch, before...)...), slices.Concat(kt.Assemble(t, arch, after...)...)}
	loop := fmt.Sprintf("s_cbranch_scc1 %d", -(len(p.before)+isa.MaxSize+len(p.after))/4-1)
	p.after = slices.Concat(p.after, slices.Concat(kt.Assemble(t, arch, loop, "s_endpgm")...))
	return p
}

// probeRig runs one probe kernel on one device.
type probeRig struct {
	device          *kt.Device
	dispatch        *compute.Dispatch
	in, out, memory *kt.Buffer
}

func (p probe) load(d *kt.Device, arch isa.Arch, instruction []byte) probeRig {
	r := probeRig{device: d, in: d.Allocate(2 * 8192), out: d.Allocate(8192), memory: d.Allocate(probeMemory)}
	// The buffer straddles a 4 GiB boundary, at the same address on every device.
	d.Change(func() {
		r.memory.Address, r.memory.Mapping.Start, r.memory.Mapping.End = probeAt, probeAt, probeAt+4096
	})
	r.dispatch = d.LoadCode(arch, slices.Concat(p.before, instruction, p.after)).Dispatch("code", oneWave, r.in, r.out)
	r.dispatch.LDSSize, r.dispatch.ScratchSize = probeLDS, probeScratch
	return r
}

const probeAt = 5<<32 - 1536

type probeResult struct {
	State      probeState
	Memory     []byte
	Violations []compute.Violation
}

func (r probeRig) run(t *testing.T, warmUp, state *probeState, memory []byte) probeResult {
	copy(kt.View[probeState](r.in), []probeState{*warmUp, *state})
	clear(r.memory.Bytes[:4096])
	copy(r.memory.Bytes, memory)
	require.NoError(t, r.device.Execute(r.dispatch))
	result := probeResult{kt.View[probeState](r.out)[0], bytes.Clone(r.memory.Bytes[:4096]), r.device.Violations()}
	for i := range result.Violations {
		result.Violations[i].PC = 0
	}
	return result
}

// memoryInstructions lists each kind of transfer in each way of addressing. Addresses are in v[8:9] and s[16:17].
func memoryInstructions() (lines []string) {
	for _, unit := range []struct{ load, store, ds, registers string }{
		{"ubyte", "byte", "u8", "v8"}, {"sbyte", "byte_d16_hi", "i8", "v12"}, {"ushort", "short", "u16", "v12"},
		{"sshort", "short_d16_hi", "i16", "v12"}, {"sbyte_d16", "byte", "i8_d16", "v12"}, {"short_d16_hi", "short", "u16_d16_hi", "v12"},
		{"dword", "dword", "b32", "v8"}, {"dwordx2", "dwordx2", "b64", "v[8:9]"},
		{"dwordx3", "dwordx3", "b96", "v[12:14]"}, {"dwordx4", "dwordx4", "b128", "v[8:11]"},
	} {
		written, _, _ := strings.Cut(unit.ds[1:], "_")
		replacer := strings.NewReplacer("LOAD", "load_"+unit.load, "STORE", "store_"+unit.store, "DATA", unit.registers,
			"READ", "read_"+unit.ds, "WRITE", "write_b"+written)
		for _, form := range []string{
			"global_LOAD DATA, v[8:9], off offset:-4", "global_STORE v[8:9], DATA, off", "global_LOAD DATA, v8, s[16:17]",
			"global_STORE v8, DATA, s[16:17] offset:4", "flat_LOAD DATA, v[8:9] offset:4", "flat_STORE v[8:9], DATA",
			"scratch_LOAD DATA, v8, off", "scratch_STORE off, DATA, s18 offset:4", "buffer_LOAD DATA, off, s[0:3], s19 offset:4",
			"buffer_STORE DATA, v8, s[0:3], 0 offen", "buffer_LOAD DATA, v8, s[16:19], s20 offen offset:4", "buffer_STORE DATA, v8, s[16:19], s20 offen",
			"ds_READ DATA, v8 offset:4", "ds_WRITE v8, DATA",
		} {
			lines = append(lines, replacer.Replace(form))
		}
	}
	return append(lines,
		"ds_read2_b32 v[8:9], v8 offset0:1 offset1:7", "ds_read2st64_b64 v[6:9], v8 offset1:1", "ds_write2_b64 v8, v[10:11], v[12:13] offset1:40",
		"s_load_dword s18, s[16:17], s18 offset:4", "s_load_dwordx4 s[16:19], s[16:17], 0x7c0",
		"global_atomic_add v[8:9], v12, off", "global_atomic_add_x2 v8, v[12:13], s[16:17]", "flat_atomic_add v[8:9], v12",
		"global_atomic_add v8, v[8:9], v12, off glc", "global_atomic_cmpswap v12, v[8:9], v[12:13], off glc",
		"global_atomic_or v[8:9], v12, off", "global_atomic_smax v12, v8, v12, s[16:17] glc", "global_atomic_umin_x2 v8, v[12:13], s[16:17]",
		"global_atomic_swap v12, v[8:9], v12, off glc", "global_atomic_cmpswap_x2 v[12:13], v[8:9], v[12:15], off glc",
		"buffer_atomic_add v12, v8, s[16:19], s20 offen", "buffer_atomic_add_x2 v[12:13], v8, s[16:19], 0 offen glc",
		"ds_add_u32 v8, v12", "ds_add_rtn_u64 v[8:9], v8, v[12:13]", "ds_min_rtn_i32 v12, v8, v12", "ds_cmpst_rtn_b32 v12, v8, v13, v12",
		"global_atomic_inc v12, v[8:9], v12, off glc", "ds_dec_rtn_u32 v12, v8, v12", "ds_inc_u64 v8, v[12:13]", "global_atomic_dec_x2 v8, v[12:13], s[16:17]",
		"ds_and_b32 v8, v12", "ds_max_u64 v8, v[12:13]", "ds_sub_u32 v8, v12", "ds_xor_rtn_b32 v8, v8, v12",
		"ds_cmpst_rtn_b64 v[14:15], v8, v[12:13], v[14:15]", "ds_max_i64 v8, v[12:13]", "ds_add_rtn_f32 v12, v8, v10", "flat_atomic_add_f64 v[8:9], v[10:11]")
}

// noNaN keeps an aligned float from being a NaN, whose payload is not specified.
const noNaN = 0xbfffffff

// randomState aims the lanes at the instruction's memory in a common pattern, often at an end or just past it.
func randomState(random *rand.Rand, line string, access isa.Access, inBounds bool) *probeState {
	state := &probeState{}
	for _, rows := range [][]alu.Lanes{state.V[:], state.LDS[:], state.Scratch[:]} {
		for i := range len(rows) * alu.WaveSize {
			rows[i/alu.WaveSize][i%alu.WaveSize] = random.Uint32() & noNaN * random.Uint32N(2)
		}
	}
	start, room := uint64(probeAt), probeMemory
	switch kind := random.IntN(3); {
	case isRawBuffer(line):
		start = 0
	case strings.HasPrefix(line, "ds"), strings.HasPrefix(line, "flat") && kind == 0:
		start, room = uint64(compute.LDSAperture), probeLDS
	case strings.HasPrefix(line, "scratch"), strings.HasPrefix(line, "buffer"), strings.HasPrefix(line, "flat") && kind == 1:
		start, room = uint64(compute.ScratchAperture), probeScratch
	case strings.Contains(line, "v8, s[16") || strings.Contains(line, ", s[16:17]") && line[0] != 's':
		start = [...]uint64{0, 1 << 31, 1<<32 - 1000}[kind]
	}
	size := int(access.Size)
	// The last pattern is rows, with any pitch, of elements that may overlap, be misaligned or run backwards.
	pattern, perRow := min(random.IntN(8), 5), 1<<random.IntN(7)
	stride, pitch := size*(random.IntN(6)-2), size*random.IntN(2*perRow+1)
	if access.Direction != isa.Update && random.IntN(3) == 0 {
		stride, pitch = stride+random.IntN(7), pitch+random.IntN(7)
	}
	back := min(stride, 0) * (perRow - 1)
	span := [...]int{64 * size, size, 16 * size, room / 2, 4 * size, max(stride, -stride)*(perRow-1) + pitch*(64/perRow-1) + size}[pattern]
	first := [...]int{0, -size, room - span, room - span + size, size * random.IntN(max(room-span, size)/size)}[min(random.IntN(9), 4)]
	switch {
	case inBounds:
		pattern, first = 1, 8
	case access.Direction != isa.Update && random.IntN(2) == 0:
		first += [...]int{-5, -4, -3, -1, 1, 3, 4, 5}[random.IntN(8)] // instructions add -4, 0 or 4
	}
	for lane := range alu.WaveSize {
		address := start + uint64(first+[...]int{
			size * lane, 0, size * (lane % 16), size * random.IntN(room/2/size), size * (lane / 16), lane%perRow*stride + lane/perRow*pitch - back,
		}[pattern])
		state.V[0][lane], state.V[1][lane] = uint32(address), uint32(address>>32)
	}
	if !inBounds && random.IntN(8) == 0 {
		state.V[1][random.IntN(alu.WaveSize)]++ // wrong only in its high dword
	}
	base := probeAt - start&math.MaxUint32
	if line[:2] == "s_" {
		base = probeAt + uint64(first&12-8)
	}
	exec := [...]uint64{math.MaxUint64, math.MaxUint64, random.Uint64(), math.MaxUint64 << random.IntN(64), 1<<random.IntN(64) - 1}[random.IntN(5)]
	state.S = [8]uint32{uint32(base), uint32(base >> 32), uint32(first), uint32(first) * 64, 6: uint32(exec), uint32(exec >> 32)}
	if isRawBuffer(line) { // its range ends near the lanes, or near the memory's end
		records := [...]int{probeMemory, probeMemory + 16, max(first+span/2, 0), 0}[random.IntN(4)]
		if inBounds {
			records = probeMemory
		}
		state.S[2], state.S[3], state.S[4] = uint32(records), 0x20000, 8*random.Uint32N(2)
	}
	return state
}

func isRawBuffer(line string) bool {
	return strings.HasPrefix(line, "buffer") && strings.Contains(line, "s[16:19]")
}

// TestTranslatedAccessesMatchTheInterpreter compares results and violations alike.
func TestTranslatedAccessesMatchTheInterpreter(t *testing.T) {
	t.Parallel()
	if len(kt.Tunings()) == 1 {
		harness.Missing(t, "a CPU with AVX2")
	}
	const arch = isa.GFX90A
	trials, lines, p := 50, memoryInstructions(), newProbe(t, arch)
	if kt.Brief() {
		trials = 2
	}
	random, memory := rand.New(rand.NewPCG(1, 1)), make([]byte, probeMemory)
	for i := range memory {
		memory[i] = byte(random.Uint32() & (noNaN >> 24))
	}
	violations := 0
	for i, code := range kt.Assemble(t, arch, lines...) {
		in, err := isa.Decode(arch, code)
		require.NoError(t, err)
		access, _ := in.Access()
		var rigs []probeRig
		interpreted := make([]int, len(kt.Tunings()))
		for n, tuning := range kt.Tunings() {
			device := kt.NewTunedDevice(t, tuning)
			device.OnInterpret(func(other *isa.Inst) {
				if *other == in {
					interpreted[n]++
				}
			})
			rigs = append(rigs, p.load(device, arch, code))
		}
		for range trials {
			warmUp, state := randomState(random, lines[i], access, true), randomState(random, lines[i], access, false)
			want := rigs[0].run(t, warmUp, state, memory)
			violations += len(want.Violations)
			for _, r := range rigs[1:] {
				got := r.run(t, warmUp, state, memory)
				require.Equal(t, want.Violations, got.Violations, lines[i])
				require.True(t, want.State == got.State && bytes.Equal(want.Memory, got.Memory), "%s at %#x, with %#x", lines[i], state.V[0], state.S)
			}
		}
		for _, count := range interpreted[1:] {
			require.True(t, count < interpreted[0] || kt.Brief(), "%s never ran as translated", lines[i])
		}
	}
	require.InDelta(t, 0.4, float64(violations)/float64(trials*len(lines)), 0.3, "both good and bad accesses are tried")
}

// TestUncommonAccesses has three lanes active, with 0, 8 and 16 in v8, and a 12-byte buffer in s[16:19].
func TestUncommonAccesses(t *testing.T) {
	const arch = isa.GFX90A
	state := &probeState{S: [8]uint32{probeAt & math.MaxUint32, probeAt >> 32, 12, 6: 7}}
	copy(state.V[0][:], []uint32{0, 8, 16})
	copy(state.LDS[0][:], []uint32{50, 60, 70, 80})
	memory, p := []byte{1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0, 5}, newProbe(t, arch)
	run := func(line string) *probeResult {
		result := p.load(kt.NewDevice(t), arch, kt.Assemble(t, arch, line)[0]).run(t, state, state, memory)
		require.Empty(t, result.Violations)
		return &result
	}
	loaded := run("buffer_load_dwordx2 v[12:13], v8, s[16:19], 0 offen").State
	require.Equal(t, [][]uint32{{1, 3, 0}, {2, 0, 0}}, [][]uint32{loaded.V[4][:3], loaded.V[5][:3]})
	require.Equal(t, []byte{1, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 4}, run("buffer_store_dword v8, v8, s[16:19], 0 offen offset:4").Memory[:13])
	require.Equal(t, []uint32{3, 0, 0}, run("buffer_load_dword v12, v8, s[16:19], 8 offen").State.V[4][:3], "the scalar offset counts")
	require.Equal(t, []uint32{1 << 16, 3 << 16, 0}, run("buffer_load_short_d16_hi v8, v8, s[16:19], 0 offen").State.V[0][:3], "SRAM ECC clears the rest")
	require.Equal(t, []uint32{2, 3, 0, 0}, run("s_buffer_load_dwordx4 s[16:19], s[16:19], 4").State.S[:4])
	require.Equal(t, []uint32{50, 2, 4, 0}, run("global_load_dword v8, s[16:17] offset:4 lds").State.LDS[0][:4])
	require.Equal(t, []uint32{60, 70, 80, 0}, run("ds_read_addtid_b32 v12 offset:4").State.V[4][:4])
	appended := run("ds_append v12 offset:8").State
	require.Equal(t, []uint32{70, 70, 70, 73}, append(appended.V[4][:3:3], appended.LDS[0][2]))
}

func TestOutOfRangeLDS(t *testing.T) {
	const arch = isa.GFX90A
	state := &probeState{S: [8]uint32{6: 7}}
	state.LDS[7][63], state.V[4] = 70, alu.Lanes{1, 1, 1}
	p, load := newProbe(t, arch), kt.Assemble(t, arch, "ds_read_b64 v[12:13], v8 offset:4")[0]
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		rig := p.load(d, arch, load)
		copy(state.V[0][:], []uint32{probeLDS - 12, 0xf00000, 0xf08000})
		masked := rig.run(t, state, state, nil)
		require.Empty(t, masked.Violations, "hand-written kernels mask lanes so")
		require.Equal(t, [][]uint32{{0, 0, 0}, {70, 0, 0}}, [][]uint32{masked.State.V[4][:3], masked.State.V[5][:3]})

		for _, offset := range []uint32{probeLDS - 8, 1 << 20, 1<<32 - 8} {
			state.V[0][0] = offset
			require.Len(t, rig.run(t, state, state, nil).Violations, 1, "%#x", offset)
		}
		state.V[0][0] = probeLDS - 8
		require.EqualValues(t, 70, rig.run(t, state, state, nil).State.V[4][0], "the dword that is inside is read")
	})
}

func TestMisalignedAtomics(t *testing.T) {
	const arch = isa.GFX90A
	p := newProbe(t, arch)
	aligned := &probeState{S: [8]uint32{probeAt & math.MaxUint32, probeAt >> 32, 6: 3}}
	for line, want := range map[string]compute.Violation{
		"global_atomic_add_x2 v8, v[12:13], s[16:17]": {Address: probeAt + 12, Size: 8},
		"ds_add_u32 v8, v12 offset:4":                 {Space: compute.LDS, Address: 10, Size: 4},
	} {
		state := *aligned
		state.V[0][1], want.Site, want.Write = 3*want.Size/2, at(0, 1), true
		kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
			rig := p.load(d, arch, kt.Assemble(t, arch, line)[0])
			rig.run(t, aligned, aligned, nil)
			require.Empty(t, d.Misalignments())
			require.Empty(t, rig.run(t, aligned, &state, nil).Violations)
			found := d.Misalignments()
			require.Len(t, found, 1)
			found[0].PC = 0
			require.Equal(t, want, found[0])
		})
	}
}

func TestTransposingLoads(t *testing.T) {
	const arch = isa.Arch("gfx950")
	for bits, want := range map[uint32][]uint32{
		16: {69 | 85<<16, 101 | 117<<16},
		8:  {0xb5a59585, 0xf5e5d5c5},
		4:  {0xcba98765, 0x43210fed},
	} {
		state := &probeState{S: [8]uint32{6: math.MaxUint32, math.MaxUint32}}
		for lane := range uint32(64) {
			state.V[0][lane] = lane * 8
		}
		for i := range 128 * 32 / bits { // four tiles of 16 columns
			element, dword := i, i*bits/32
			if bits == 4 {
				element += i / 16 // or every row would be alike
			}
			state.LDS[dword/64][dword%64] |= element & (1<<bits - 1) << (i * bits % 32)
		}
		code := kt.Assemble(t, arch, fmt.Sprintf("ds_read_b64_tr_b%d v[12:13], v8", bits))[0]
		got := newProbe(t, arch).load(kt.NewDevice(t), arch, code).run(t, state, state, nil).State
		require.Equal(t, want, []uint32{got.V[4][21], got.V[5][21]}, "column 5 of the second tile, of %d bits", bits)
	}
}
