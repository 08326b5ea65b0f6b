package compute_test

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

func assembled(t *testing.T, lines ...string) []byte {
	return slices.Concat(kt.Assemble(t, isa.GFX90A, lines...)...)
}

// TestWholeFamiliesAreSupported keeps docs/instruction-set.md's list of exceptions true.
func TestWholeFamiliesAreSupported(t *testing.T) {
	exceptions := regexp.MustCompile(`^(image_|tbuffer_|buffer_.*_format|buffer_store_lds|v_interp|v_screen|v_mqsad_u32|v_mullit|v_illegal|` +
		`ds_.*(src2|gws_sema|ordered|condxchg|gs_reg|bvh)|.*_block$|.*_tr_b6$|v_mfma_ld_scale|global_atomic_ordered|` +
		`s_(scratch|atc|rfe|set(kill|halt|vskip)|sendmsg|cbranch_(._fork|join)|endpgm_ordered|code_end|subvector|alloc_vgpr|.*barrier_))`)
	for _, m := range kt.Machines() {
		for _, op := range isa.Opcodes(m.Arch) {
			var operands [isa.NumRoles]uint32
			if op.Encoding.IsVectorALU() {
				operands[isa.Src0], operands[isa.Src1], operands[isa.Src2] = 256, 256, 256
			}
			code := kt.Encode(m.Arch, op, operands, 0)
			in, err := m.Decode(code)
			require.NoError(t, err)
			if strings.HasPrefix(op.Name, "global_load_tr") && m.WaveSize == 64 {
				continue
			}
			assert.Equal(t, exceptions.MatchString(op.Name), len(compute.Unsupported(m.Arch, code[:in.Size])) > 0, "%s %s", m, op.Name)
		}
	}
}

func TestUnsupportedInstructionFailsOnlyWhenReached(t *testing.T) {
	code := assembled(t, "s_cmp_eq_u32 s6, 3", "s_cbranch_scc0 2", "image_load v0, v1, s[8:15] dmask:1", "s_endpgm")
	require.Equal(t, []string{"image_load"}, compute.Unsupported(isa.GFX90A, code))
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		module := d.LoadCode(isa.GFX90A, code)
		module.Launch("code", kt.Linear(3, 1))
		dispatch := module.Dispatch("code", kt.Linear(4, 1))
		site := compute.Site{PC: dispatch.KernelObject + 64 + 8, Workgroup: [3]uint32{3}}
		require.Equal(t, &compute.UnsupportedError{Site: site, Instruction: "image_load"}, d.Execute(dispatch))
	})
}

func TestBadDispatches(t *testing.T) {
	d := kt.NewDevice(t)
	module := d.LoadCode(isa.GFX90A, assembled(t, "s_mov_b64 s[8:9], 0x1000", "s_setpc_b64 s[8:9]"))
	for want, spoil := range map[string]func(*compute.Dispatch){
		"page fault at 0x1000":                 func(*compute.Dispatch) {},
		"page fault at 0x40":                   func(d *compute.Dispatch) { d.KernelObject = 0x40 },
		"a workgroup of [64 32 1] work-items":  func(d *compute.Dispatch) { d.Workgroup[1] = 32 },
		"a workgroup of [64 1 0] work-items":   func(d *compute.Dispatch) { d.Workgroup[2] = 0 },
		"65537 bytes of LDS, above 65536":      func(d *compute.Dispatch) { d.LDSSize = 65537 },
		"1048576 bytes of scratch, above 2621": func(d *compute.Dispatch) { d.ScratchSize = 1 << 20 },
		"a grid of":                            func(d *compute.Dispatch) { d.Grid = [3]uint32{1 << 31, 1 << 31, 1 << 31} },
	} {
		dispatch := module.Dispatch("code", oneWave)
		spoil(dispatch)
		require.ErrorContains(t, d.Execute(dispatch), want)
	}
	empty := module.Dispatch("code", oneWave)
	empty.Grid[1] = 0
	require.NoError(t, d.Execute(empty))
}

func TestInvalidateCode(t *testing.T) {
	d := kt.NewDevice(t)
	dispatch := d.LoadCode(isa.GFX90A, assembled(t, "s_endpgm")).Dispatch("code", oneWave)
	require.NoError(t, d.Execute(dispatch))
	copy(d.Bytes(dispatch.KernelObject+64), assembled(t, "s_trap 2"))
	d.InvalidateCode()
	require.ErrorContains(t, d.Execute(dispatch), "trap 2")
}

func TestOtherCodeStaysTranslated(t *testing.T) {
	tunings := kt.Tunings()
	if len(tunings) == 1 {
		t.Skip("this CPU has no AVX2")
	}
	var times strings.Builder
	d := kt.NewTunedDevice(t, compute.Tuning{Vectors: tunings[1].Vectors, Eager: true, Profile: &compute.Profile{Times: &times}})
	dispatch := d.LoadCode(isa.GFX90A, assembled(t, "s_sleep 0", "s_endpgm")).Dispatch("code", oneWave)
	require.NoError(t, d.Execute(dispatch))
	require.Regexp(t, `(?m)^translating\t2\t\d+$`, times.String())

	times.Reset()
	d.InvalidateCode()
	require.NoError(t, d.Execute(dispatch))
	require.Contains(t, times.String(), "handed back s_sleep\t1\t")
	require.NotRegexp(t, "decoding|translating", times.String())
}

// GCC's kernels keep a linear stack at the address in the scratch descriptor.
func TestScratchHasAnAddress(t *testing.T) {
	code := assembled(t, "s_load_dwordx2 s[8:9], s[4:5], 0", "s_and_b32 s1, s1, 0xffff", "v_lshlrev_b32 v1, 2, v0", "v_and_b32 v2, 255, v1",
		"global_store_dword v2, v0, s[0:1] offset:256", "s_barrier", "s_load_dword s10, s[0:1], 260",
		"v_mov_b32 v2, s10", "global_store_dword v1, v2, s[8:9]", "s_endpgm")
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		out := d.Allocate(512)
		dispatch := d.LoadCode(isa.GFX90A, code).Dispatch("code", kt.Linear(128, 128), out)
		dispatch.ScratchSize = 16 << 10
		require.NoError(t, d.Execute(dispatch))
		require.Empty(t, d.Violations())
		require.Equal(t, []uint32{1, 65}, kt.View[uint32](out)[63:65])
	})
}

func TestPreloadedArguments(t *testing.T) {
	build := kt.Build{Compiler: kt.Clang19, Arch: isa.GFX942, Flags: "-O2 -mllvm -amdgpu-kernarg-preload-count=3"}
	d := kt.NewDevice(t)
	module := d.Load(build.Arch, build.Compile(t, "KERNEL k(u32 *out, u32 a, u16 b, u32 c) { out[GROUP(x)] = a * b + c; }"))
	out := d.Allocate(8)
	module.Launch("k", kt.Linear(2, 1), out, uint32(100), uint16(3), uint32(7))
	require.Equal(t, []uint32{307, 307}, kt.View[uint32](out))
}

// wildCode returns valid opcodes with random operands.
func wildCode(seed uint64, arch isa.Arch) (code []byte) {
	random, opcodes := rand.New(rand.NewPCG(seed, 0)), isa.Opcodes(arch)
	for len(code) < 400 {
		word := kt.Encode(arch, opcodes[random.IntN(len(opcodes))], [isa.NumRoles]uint32{}, random.Uint64()&[...]uint64{1<<64 - 1, random.Uint64()}[random.IntN(2)])
		if in, err := isa.Decode(arch, word); err == nil && compute.Unsupported(arch, word[:in.Size]) == nil &&
			(in.Encoding != isa.SOPP || random.IntN(8) == 0) {
			code = append(code, word[:in.Size]...)
		}
	}
	return code
}

func wildArch(n uint8) isa.Arch { return kt.Machines()[int(n)%len(kt.Machines())].Arch }

// FuzzWildKernels checks that any code at all ends in one of the errors of the contract.
func FuzzWildKernels(f *testing.F) {
	for seed := range uint64(40) {
		f.Add(uint8(seed), wildCode(seed, wildArch(uint8(seed))))
	}
	f.Fuzz(func(t *testing.T, arch uint8, code []byte) {
		for _, tuning := range kt.Tunings() {
			d := kt.NewTunedDevice(t, tuning)
			dispatch := d.LoadCode(wildArch(arch), code).Dispatch("code", kt.Linear(100, 100), d.Allocate(64))
			dispatch.LDSSize, dispatch.ScratchSize = 100, 20
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			err := d.Run(ctx, dispatch)
			cancel()
			switch err.(type) { //nolint:errorlint // the engine wraps nothing
			case nil, *compute.PageFaultError, *compute.TrapError, *compute.UnsupportedError:
			default:
				require.ErrorIs(t, err, context.DeadlineExceeded)
			}
		}
	})
}
