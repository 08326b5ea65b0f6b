package alu_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// example is an instruction with operands in registers 0, 2, 4 and 6 of both files, and its result in 0.
type example struct {
	text    string
	sources []uint64
	want    uint64
	mode    alu.Mode // added to the default
}

// before is what the destination holds at first.
const before = 0xaaaabbbb

func single(x float32) uint64 { return uint64(math.Float32bits(x)) }

var double = math.Float64bits

func of(sources ...uint64) []uint64 { return sources }

// These are worked out from the instruction set manuals, for what generated kernels do not reach.
var examples = []example{
	{text: "s_absdiff_i32 s0, s2, s4", sources: of(2, 5), want: 3},
	{text: "s_bfe_i32 s0, s2, s4", sources: of(0xf0, 4<<16|4), want: 0xffffffff},
	{text: "s_bfe_u64 s[0:1], s[2:3], s4", sources: of(0xabc<<40, 8<<16|44), want: 0xab},
	{text: "s_bfm_b64 s[0:1], s2, s4", sources: of(4, 30), want: 15 << 30},
	{text: "s_brev_b64 s[0:1], s[2:3]", sources: of(1), want: 1 << 63},
	{text: "s_bcnt0_i32_b64 s0, s[2:3]", sources: of(7), want: 61},
	{text: "s_ff0_i32_b32 s0, s2", sources: of(0xffffffff), want: 0xffffffff},
	{text: "s_flbit_i32 s0, s2", sources: of(0xffff3333), want: 16},
	{text: "s_bitset0_b32 s0, s2", sources: of(33), want: before &^ 2},
	{text: "s_wqm_b32 s0, s2", sources: of(0x8010), want: 0xf0f0},
	{text: "s_quadmask_b32 s0, s2", sources: of(0x8010), want: 0b1010},
	{text: "s_bitreplicate_b64_b32 s[0:1], s2", sources: of(0x80000005), want: 3<<62 | 0x33},
	{text: "s_pack_lh_b32_b16 s0, s2, s4", sources: of(0x11112222, 0x33334444), want: 0x33332222},
	{text: "s_mulk_i32 s0, 0xffff", want: 1<<32 - before},
	{text: "s_mov_b64 s[0:1], 0x80000000", want: 0x80000000},
	{text: "s_mov_b64 s[0:1], src_private_base", want: alu.PrivateBase},
	{text: "s_getreg_b32 s0, hwreg(HW_REG_SH_MEM_BASES, 16, 16)", want: alu.SharedBase >> 48},
	{text: "s_getreg_b32 s0, hwreg(HW_REG_MODE, 4, 2)", want: 3},

	{text: "v_add_f64 v[0:1], 1.0, 1.0", want: double(2)},
	{text: "v_add_f32_e64 v0, -|v2|, v4 mul:4", sources: of(single(-1), single(3)), want: single(8)},
	{text: "v_add_f32_e64 v0, v2, v4 clamp", sources: of(single(float32(math.NaN())), 0), want: 0},
	{text: "v_fma_f32 v0, v2, v4, v6", sources: of(single(0x1.000002p0), single(0x1.fffffcp-25), single(0x1.000002p0)), want: single(0x1.000002p0)},
	{text: "v_min_f32 v0, v2, v4", sources: of(0, 1<<31), want: 1 << 31},
	{text: "v_mul_legacy_f32 v0, v2, v4", sources: of(0, 0x7f800000), want: 0},
	{text: "v_fract_f32 v0, v2", sources: of(single(-1e-20)), want: 0x3f7fffff},
	{text: "v_sin_f32 v0, v2", sources: of(single(100.75)), want: single(-1)},
	{text: "v_cos_f32 v0, v2", sources: of(single(0.25)), want: 0},
	{text: "v_exp_f32 v0, v2", sources: of(single(-3)), want: single(0.125)},
	{text: "v_log_f32 v0, v2", sources: of(single(1024)), want: single(10)},
	{text: "v_cubeid_f32 v0, v2, v4, v6", sources: of(single(1), single(-3), single(2)), want: single(3)},
	{text: "v_trig_preop_f64 v[0:1], v[2:3], 0", sources: of(double(1)), want: 0x3fe45f306dc9c882},
	{text: "v_trig_preop_f64 v[0:1], v[2:3], 2", sources: of(double(0x1p61)), want: 0x38d77036d8a5664f},
	{text: "v_trig_preop_f64 v[0:1], v[2:3], 31", sources: of(double(1)), want: 0},
	{text: "v_div_fixup_f16 v0, v2, v4, v6", sources: of(0x3c00, 0x8000, 0x3c00), want: 0xaaaafc00},

	{text: "v_add_f32 v0, v2, v4", sources: of(single(1), single(1e-30)), mode: alu.Mode(alu.Upward), want: single(1) + 1},
	{text: "v_sub_f32 v0, v2, v2", sources: of(single(1)), mode: alu.Mode(alu.Downward), want: 1 << 31},
	{text: "v_mul_f32 v0, v2, v2", sources: of(single(1e30)), mode: alu.Mode(alu.TowardZero), want: single(math.MaxFloat32)},
	{text: "v_add_f64 v[0:1], v[2:3], v[4:5]", sources: of(double(1), double(-1e-300)), mode: alu.Mode(alu.TowardZero) << 2, want: double(1) - 1},
	{text: "v_cvt_f16_f32 v0, v2", sources: of(single(1.0001)), mode: alu.Mode(alu.Upward) << 2, want: 0x3c01},

	{text: "v_cvt_f16_f32 v0, v2", sources: of(single(65520)), want: 0x7c00},
	{text: "v_cvt_f16_f32 v0, v2", sources: of(single(0x1.8p-24)), want: 2},
	{text: "v_cvt_u32_f32 v0, v2", sources: of(single(-5)), want: 0},
	{text: "v_cvt_i32_f64 v0, v[2:3]", sources: of(double(1e300)), want: math.MaxInt32},
	{text: "v_cvt_rpi_i32_f32 v0, v2", sources: of(single(-2.5)), want: 1<<32 - 2},
	{text: "v_cvt_off_f32_i4 v0, v2", sources: of(8), want: single(-0.5)},
	{text: "v_cvt_pkrtz_f16_f32 v0, v2, v4", sources: of(single(1e9), single(1.0009)), want: 0x3c007bff},
	{text: "v_cvt_pknorm_i16_f32 v0, v2, v4", sources: of(single(-2), single(1)), want: 0x7fff8001},
	{text: "v_cvt_pk_u8_f32 v0, v2, 1, v4", sources: of(single(300), 0x11223344), want: 0x1122ff44},
	{text: "v_cvt_pk_i16_i32 v0, v2, v4", sources: of(1<<20, 1<<32-3), want: 0xfffd7fff},
	{text: "v_cvt_pk_fp8_f32 v0, v2, v4 op_sel:[0,0,1]", sources: of(single(1), single(-240)), want: 0xff40bbbb},
	{text: "v_cvt_f32_bf8_sdwa v0, v2 src0_sel:BYTE_1", sources: of(0x7f00), want: single(57344)},

	{text: "v_add_u16 v0, v2, v4", sources: of(0x1ffff, 2), want: 1},
	{text: "v_add_i32 v0, v2, v4 clamp", sources: of(math.MaxInt32, 2), want: math.MaxInt32},
	{text: "v_mad_i16 v0, v2, v4, v6 op_sel:[1,0,0,1]", sources: of(0xffff0000, 3, 10), want: 0x0007bbbb},
	{text: "v_mul_hi_i32_i24 v0, v2, v4", sources: of(0x800000, 0x400000), want: 1<<32 - 1<<13},
	{text: "v_add_u32_sdwa v0, sext(v2), v4 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_2 src1_sel:WORD_1", sources: of(0xf00000, 0x10000), want: 0xfffff100},
	{text: "v_alignbyte_b32 v0, v2, v4, 1", sources: of(0x11, 0x22334455), want: 0x11223344},
	{text: "v_perm_b32 v0, v2, v4, v6", sources: of(0x11223344, 0x8000, 0x0c08070d), want: 0x00ff11ff},
	{text: "v_ffbh_i32 v0, v2", sources: of(0xffffffff), want: 0xffffffff},
	{text: "v_lerp_u8 v0, v2, v4, v6", sources: of(0x0101, 0xfe02, 1), want: 0x7f02},
	{text: "v_sad_u8 v0, v2, v4, 1", sources: of(0x0a01, 0x0205), want: 13},
	{text: "v_msad_u8 v0, v2, v4, 0", sources: of(0x0a01, 0x0005), want: 4},
	{text: "v_lshl_add_u64 v[0:1], v[2:3], 4, v[4:5]", sources: of(1<<31, 5), want: 1<<35 + 5},
	{text: "v_pk_mov_b32 v[0:1], v[2:3], v[4:5] op_sel:[1,0]", sources: of(7<<32|6, 9<<32|8), want: 8<<32 | 7},
	{text: "v_pk_sub_u16 v0, v2, v4 clamp", sources: of(0x00050001, 0x00020002), want: 0x00030000},
	{text: "v_dot4_i32_i8 v0, v2, v4, v6", sources: of(0x01ff0203, 0x04050607, 100), want: 132},
	{text: "v_dot8_u32_u4 v0, v2, v4, 0", sources: of(0xf000000f, 0x20000003), want: 75},
	{text: "v_dot2_f32_f16 v0, v2, v4, v6 neg_hi:[1,0,0]", sources: of(0x40003c00, 0x44004200, single(0.5)), want: single(-4.5)},
	{text: "v_dot2c_i32_i16 v0, v2, v4", sources: of(0xffff0002, 0x00010003), want: before + 5},
	{text: "v_fma_mixhi_f16 v0, v2, v4, 1.0 op_sel:[1,0,0] op_sel_hi:[1,0,1]", sources: of(0x40000000, single(1.5)), want: 0x4400bbbb},
}

// laterExamples are for what gfx942 lacks, or does differently.
var laterExamples = map[isa.Arch][]example{
	"gfx950": {
		{text: "v_bitop3_b32 v0, v2, v4, v6 bitop3:0xca", sources: of(0xf0, 0xcc, 0xaa), want: 0xca},
		{text: "v_cvt_pk_bf16_f32 v0, v2, v4", sources: of(0x3f808000, 0x3f818000), want: 0x3f823f80},
		{text: "v_cvt_sr_bf16_f32 v0, v2, v4 op_sel:[0,0,1]", sources: of(0x3f804000, 0xc0000000), want: 0x3f81bbbb},
		{text: "v_cvt_pk_fp8_f32 v0, v2, v4", sources: of(single(448), single(-500)), want: 0xaaaaff7e},
		{text: "v_ashr_pk_u8_i32 v0, v2, v4, 4", sources: of(0x1234, 1<<32-16), want: 0xaaaa00ff},
		{text: "v_prng_b32 v0, v2", sources: of(0x80000001), want: 2 ^ 197},
		{text: "v_cvt_scalef32_pk_fp4_f32 v0, v2, v4, v6 op_sel:[0,0,1,0]", sources: of(single(3), single(-100), single(2)), want: 0xaaaaf3bb},
		{text: "v_cvt_scalef32_pk_f32_fp8 v[0:1], v2, v4 op_sel:[1,0,0]", sources: of(0xb8400000, single(4.5)), want: single(-4)<<32 | single(8)},
		{text: "v_cvt_scalef32_pk32_f16_fp6 v[0:15], v[2:7], 1.0", sources: of(0x1f<<6 | 0x21), want: 0x4780b000},
	},
	"gfx1030": {
		{text: "v_add_f16 v0, v2, v4", sources: of(0x3c00, 0x4000), want: 0xaaaa4200},
		{text: "v_add3_u32 v0, s2, 0x10000, v4", sources: of(1, 2), want: 0x10003},
		{text: "v_fma_legacy_f32 v0, v2, v4, v6", sources: of(0, 0x7f800000, single(3)), want: single(3)},
	},
	"gfx1151": {
		{text: "v_add_f16 v0.h, v2.h, v4.l", sources: of(0x3c000000, 0x4000), want: 0x4200bbbb},
		{text: "v_fmac_f16 v0.h, v2.l, v4.l", sources: of(0, 0), want: before},
		{text: "v_cvt_i32_i16 v0, v2.h", sources: of(0xfffe0000), want: 1<<32 - 2},
		{text: "v_dot4_i32_iu8 v0, v2, v4, 1 neg_lo:[1,0,0]", sources: of(0xff, 0xff), want: 1<<32 - 254},
		{text: "v_dot2_bf16_bf16 v0.l, v2, v4, v6.l", sources: of(0x40003f80, 0x40404040, 0x3f80), want: 0xaaaa4120},
		{text: "v_maxmin_i32 v0, v2, v4, v6", sources: of(1, 9, 5), want: 5},
		{text: "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0", want: 0},
		{text: "s_fmamk_f32 s0, s2, 0x40400000, s4", sources: of(single(2), single(1)), want: single(7)},
		{text: "s_cvt_hi_f32_f16 s0, s2", sources: of(0xc0000000), want: single(-2)},
		{text: "s_pack_hl_b32_b16 s0, s2, s4", sources: of(0x11112222, 0x33334444), want: 0x44441111},
	},
	"gfx1201": {
		{text: "s_mul_u64 s[0:1], s[2:3], s[4:5]", sources: of(1<<33+1, 3), want: 3<<33 + 3},
		{text: "v_s_rsq_f32 s0, s2", sources: of(single(16)), want: single(0.25)},
		{text: "v_cvt_f32_fp8 v0, v2 byte_sel:1", sources: of(0x7e00), want: single(448)},
		{text: "v_cvt_f32_bf8 v0, v2 byte_sel:2", sources: of(0xfc0000), want: 0xff800000},
		{text: "v_minimum_f32 v0, v2, v4", sources: of(0, 1<<31), want: 1 << 31},
	},
}

func TestExamples(t *testing.T) {
	testExamples(t, isa.GFX942, examples)
	for arch, examples := range laterExamples {
		testExamples(t, arch, examples)
	}
}

func testExamples(t *testing.T, arch isa.Arch, examples []example) {
	texts := make([]string, len(examples))
	for i, e := range examples {
		texts[i] = e.text
	}
	for i, code := range kt.Assemble(t, arch, texts...) {
		e := examples[i]
		in, err := isa.Decode(arch, code)
		require.NoError(t, err)
		r := &alu.Registers{Mode: alu.SingleDenormals | alu.DoubleDenormals | e.mode}
		r.SetPair(isa.EXEC, 1)
		for n, value := range append(of(before), e.sources...) {
			r.SetPair(uint16(2*n), value)
			r.V[2*n][0], r.V[2*n+1][0] = uint32(value), uint32(value>>32)
		}
		alu.Compile(&in)(r)
		got := r.Lane(&in.Operands[isa.Dst], 0)
		if in.Operands[isa.Dst].Regs > 2 {
			got = uint64(uint32(got))
		}
		assert.Equal(t, e.want, got, "%s gives %#x", e.text, got)
	}
}

func TestEveryHalfSurvivesConversion(t *testing.T) {
	for raw := range uint64(1 << 16) {
		if x := alu.Half.Decode(raw); !math.IsNaN(x) && alu.Half.Encode(x, alu.TowardZero) != raw {
			t.Fatalf("%#x decodes to %g, which encodes as %#x", raw, x, alu.Half.Encode(x, alu.TowardZero))
		}
	}
}
