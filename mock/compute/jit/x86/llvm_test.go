package x86_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/internal/llvm"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// listing is machine code, with what LLVM should make of it in Intel's syntax.
type listing struct {
	x86.Assembler
	*rand.Rand
	want []string
}

func (l *listing) expect(format string, arguments ...any) {
	l.want = append(l.want, strings.Split(fmt.Sprintf(format, arguments...), "; ")...)
}

// The comparison ignores the sizes of memory operands, which the registers imply, and comments.
var noise = regexp.MustCompile(`\w+ ptr |#.*`)

// check builds a listing many times over, with random operands.
func check(t *testing.T, build func(l *listing)) {
	l := &listing{Rand: rand.New(rand.NewPCG(1, 1))}
	for range 40 {
		build(l)
	}
	var input strings.Builder
	for _, b := range l.Finish() {
		fmt.Fprintf(&input, "%#x ", b)
	}
	command := exec.Command(harness.Tool(t, llvm.Assembler), "--disassemble", "-triple=x86_64", "--output-asm-variant=1")
	command.Stdin = strings.NewReader(input.String())
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	var got []string
	for line := range strings.Lines(noise.ReplaceAllString(string(output), "")) {
		if text := strings.Join(strings.Fields(line), " "); text != "" && text[0] != '.' {
			got = append(got, text)
		}
	}
	require.GreaterOrEqual(t, len(got), len(l.want))
	for i, want := range l.want {
		require.Equal(t, want, got[i])
	}
}

func (l *listing) reg() x86.Reg {
	all := []x86.Reg{x86.AX, x86.CX, x86.DX, x86.BX, x86.SI, x86.DI, x86.R8, x86.R9, x86.R10, x86.R11, x86.R12, x86.R13, x86.R15}
	return all[l.IntN(len(all))]
}

func (l *listing) vec() x86.Vec { return x86.Vec(l.IntN(16)) }

func name(r x86.Reg, bytes x86.Size) string {
	if r >= x86.R8 {
		return fmt.Sprint("r", r, map[x86.Size]string{1: "b", 2: "w", 4: "d"}[bytes])
	}
	word := strings.Fields("ax cx dx bx sp bp si di")[r]
	return map[x86.Size]string{1: strings.TrimSuffix(word, "x") + "l", 2: word, 4: "e" + word, 8: "r" + word}[bytes]
}

func vectorName(v x86.Vec, w x86.Width) string {
	return fmt.Sprint(map[x86.Width]string{8: "xmm", 16: "xmm", 32: "ymm", 64: "zmm"}[w], v)
}

func (l *listing) memory() (x86.Operand, string) {
	base, offset := l.reg(), []int{0, 4, 64, 127, 128, -128, -129, 1 << 20}[l.IntN(8)]
	o, text := base.At(0).Plus(offset), name(base, 8)
	if index, scale := l.reg(), uint8(1)<<l.IntN(5); scale <= 8 {
		o, text = o.Indexed(index, scale), text+" + "+strings.TrimPrefix(fmt.Sprint(scale, "*"), "1*")+name(index, 8)
	}
	if offset != 0 {
		text += strings.Replace(fmt.Sprint(" + ", offset), "+ -", "- ", 1)
	}
	return o, "[" + text + "]"
}

func (l *listing) operand(bytes x86.Size) (x86.Operand, string) {
	if r := l.reg(); l.IntN(2) == 0 {
		return r.Direct(), name(r, bytes)
	}
	return l.memory()
}

func (l *listing) vectorOperand(w x86.Width) (x86.Operand, string) {
	if v := l.vec(); l.IntN(2) == 0 {
		return v.Direct(), vectorName(v, w)
	}
	return l.memory()
}

var arithmetic = map[string]x86.Op{
	"add": x86.Add, "or": x86.Or, "adc": x86.AddCarry, "sbb": x86.SubBorrow, "and": x86.And, "sub": x86.Sub, "xor": x86.Xor, "cmp": x86.Compare,
}

var conditions = map[string]x86.Condition{
	"o": x86.Overflow, "b": x86.Below, "ae": x86.AboveOrEqual, "e": x86.Equal, "ne": x86.Equal.Not(), "be": x86.BelowOrEqual, "a": x86.Above,
	"s": x86.Negative, "l": x86.Less, "ge": x86.GreaterOrEqual, "le": x86.LessOrEqual, "g": x86.Greater,
}

func TestGeneralInstructions(t *testing.T) {
	check(t, func(l *listing) {
		size, r := x86.Size(4<<l.IntN(2)), l.reg()
		reg := name(r, size)
		o, operand := l.operand(size)
		m, memory := l.memory()
		for mnemonic, op := range arithmetic {
			l.Do(op, size, r, o)
			l.Immediate(op, size, o, -3)
			l.Immediate(op, size, m, 1<<20)
			l.expect("%[1]s %[2]s, %[3]s; %[1]s %[3]s, -3; %[1]s %[4]s, 1048576", mnemonic, reg, operand, memory)
		}
		for mnemonic, op := range map[string]x86.Op{
			"mov": x86.Load, "imul": x86.Multiply, "popcnt": x86.CountOnes, "tzcnt": x86.TrailingZeros, "lzcnt": x86.LeadingZeros,
		} {
			l.Do(op, size, r, o)
			l.expect("%s %s, %s", mnemonic, reg, operand)
		}
		for op, mnemonic := range map[x86.Op]string{
			x86.LoadAddress: "lea", x86.LoadByte: "movzx", x86.LoadWord: "movzx", x86.LoadSignedByte: "movsx", x86.LoadSignedWord: "movsx",
		} {
			l.Do(op, size, r, m)
			l.expect("%s %s, %s", mnemonic, reg, memory)
		}
		for suffix, c := range conditions {
			l.Do(x86.MoveIf(c), size, r, o)
			l.StoreCondition(c, m)
			l.expect("cmov%[1]s %[2]s, %[3]s; set%[1]s %[4]s", suffix, reg, operand, memory)
		}
		for mnemonic, kind := range map[string]x86.Shift{"rol": x86.RotateLeft, "ror": x86.RotateRight, "shl": x86.Left, "shr": x86.Right, "sar": x86.RightSigned} {
			l.Shift(kind, size, r, 7)
			l.ShiftByCX(kind, size, r)
			l.expect("%[1]s %[2]s, 7; %[1]s %[2]s, cl", mnemonic, reg)
		}
		l.Do(x86.Test, size, r, o)
		l.Do(x86.Store, size, r, m)
		l.Do(x86.Store, x86.Word, r, m)
		l.Do(x86.StoreByte, x86.Long, r, m)
		l.Do(x86.LockedSwapIfAX, size, r, m)
		l.expect("test %[1]s, %[2]s; mov %[3]s, %[2]s; mov %[3]s, %[4]s; mov %[3]s, %[5]s; lock; cmpxchg %[3]s, %[2]s", operand, reg, memory, name(r, 2), name(r, 1))
		l.Do(x86.LoadSignedLong, x86.Quad, r, m)
		l.Set(r, 77)
		l.Set(r, 1<<40)
		l.ClearLowestBit(r)
		l.JumpTo(r)
		l.expect("movsxd %[1]s, %[2]s; mov %[3]s, 77; movabs %[1]s, 1099511627776; blsr %[1]s, %[1]s; jmp %[1]s", name(r, 8), memory, name(r, 4))
		l.Not(size, r)
		l.CompareByte(m, 5)
		l.Return()
		l.expect("not %s; cmp %s, 5; ret", reg, memory)
		l.Do(x86.SetBit, size, r, o)
		l.Do(x86.ClearBit, size, r, o)
		l.Do(x86.Add.Reversed(), size, r, m)
		l.Do(x86.LockedSwapAndAdd, size, r, m)
		l.StoreImmediate(size, m, 1<<20)
		l.StoreImmediateByte(m, 9)
		l.expect("bts %[1]s, %[2]s; btr %[1]s, %[2]s; add %[3]s, %[2]s; lock; xadd %[3]s, %[2]s; mov %[3]s, 1048576; mov %[3]s, 9", operand, reg, memory)
		l.Push(r)
		l.Pop(r)
		l.Call(m)
		l.JumpVia(m)
		l.Prefetch(m)
		l.Fence()
		l.expect("push %[1]s; pop %[1]s; call %[2]s; jmp %[2]s; prefetcht0 %[2]s; lock; or [rsp], 0", name(r, 8), memory)
	})
}

// Jumps are printed as distances from their own ends.
func TestLabels(t *testing.T) {
	check(t, func(l *listing) {
		back, forward := l.Here(), l.NewLabel()
		l.Jump(forward)
		l.JumpIf(x86.Less, back)
		l.Do(x86.LoadAddress, x86.Quad, x86.R13, forward.At())
		l.Bind(forward)
		l.expect("jmp 13; jl -11; lea r13, [rip]")
		l.Vector(x86.PSHUFD, 64, 1, 0, l.Here().At().Plus(64), 27)
		l.expect("vpshufd zmm1, [rip + 53], 27")
	})
}

func TestConstantsAreAlignedAndShared(t *testing.T) {
	var a x86.Assembler
	a.Return()
	first, second := a.Constant([]uint32{0x04030201}), a.Constant([]uint32{5})
	assert.Equal(t, first, a.Constant([]uint32{0x04030201}))
	code := a.Finish()
	assert.Equal(t, []int{64, 128}, []int{a.Offset(first), a.Offset(second)})
	assert.Equal(t, []byte{1, 2, 3, 4}, code[64:68])
}

// The mnemonics have D after them where AVX-512's differ.
var binaryVectorOps = map[string]x86.VectorOp{
	"paddd": x86.PADDD, "psubd": x86.PSUBD, "pmulld": x86.PMULLD, "pmaddwd": x86.PMADDWD, "pmaddubsw": x86.PMADDUBSW, "pmuldq": x86.PMULDQ, "pmuludq": x86.PMULUDQ,
	"pminsd": x86.PMINSD, "pminud": x86.PMINUD, "pminub": x86.PMINUB, "pmaxsd": x86.PMAXSD, "pmaxud": x86.PMAXUD,
	"pandD": x86.PAND, "pandnD": x86.PANDN, "porD": x86.POR, "pxorD": x86.PXOR,
	"psllvd": x86.PSLLVD, "psrlvd": x86.PSRLVD, "psravd": x86.PSRAVD, "pshufb": x86.PSHUFB, "permd": x86.PERMD,
	"punpckldq": x86.PUNPCKLDQ, "punpckhdq": x86.PUNPCKHDQ, "punpcklqdq": x86.PUNPCKLQDQ,
	"addps": x86.ADDPS, "subps": x86.SUBPS, "mulps": x86.MULPS, "divps": x86.DIVPS, "minps": x86.MINPS, "maxps": x86.MAXPS,
	"fmsub231ps": x86.FMSUB231PS, "fnmadd231ps": x86.FNMADD231PS,
	"fmadd231ps": x86.FMADD231PS, "addpd": x86.ADDPS.Double(), "divpd": x86.DIVPS.Double(), "fmadd231pd": x86.FMADD231PS.Double(),
}

// These have the divisors of the width that give the sizes of the result and of the source.
var unaryVectorOps = map[string]struct {
	x86.VectorOp
	result, source x86.Width
}{
	"movups": {x86.MOVUPS, 1, 1}, "sqrtps": {x86.SQRTPS, 1, 1}, "sqrtpd": {x86.SQRTPS.Double(), 1, 1},
	"pbroadcastb": {x86.BROADCASTB, 1, 4}, "pbroadcastd": {x86.BROADCASTD, 1, 4}, "pbroadcastq": {x86.BROADCASTQ, 1, 4},
	"pmovsxbd": {x86.PMOVSXBD, 1, 4}, "pmovzxbd": {x86.PMOVZXBD, 1, 4}, "pmovsxwd": {x86.PMOVSXWD, 1, 2}, "pmovzxwd": {x86.PMOVZXWD, 1, 2},
	"cvtdq2ps": {x86.CVTDQ2PS, 1, 1}, "cvttps2dq": {x86.CVTTPS2DQ, 1, 1}, "cvtdq2pd": {x86.CVTDQ2PD, 1, 2}, "cvttpd2dq": {x86.CVTTPD2DQ, 2, 1},
	"cvtps2pd": {x86.CVTPS2PD, 1, 2}, "cvtpd2ps": {x86.CVTPD2PS, 2, 1}, "cvtph2ps": {x86.CVTPH2PS, 1, 2},
}

func TestVectorInstructions(t *testing.T) {
	check(t, func(l *listing) {
		w, d, f := x86.Width(32<<l.IntN(2)), l.vec(), l.vec()
		dst, first := vectorName(d, w), vectorName(f, w)
		o, operand := l.vectorOperand(w)
		for mnemonic, op := range binaryVectorOps {
			l.Vector(op, w, d, f, o, x86.NoImmediate)
			l.expect("v%s %s, %s, %s", strings.Replace(mnemonic, "D", map[x86.Width]string{64: "d"}[w], 1), dst, first, operand)
		}
		for mnemonic, op := range unaryVectorOps {
			o, operand := l.vectorOperand(w / op.source)
			l.Vector(op.VectorOp, w, d, 0, o, x86.NoImmediate)
			l.expect("v%s %s, %s", mnemonic, vectorName(d, w/op.result), operand)
		}
		for mnemonic, kind := range map[string]x86.Shift{"vpsll": x86.Left, "vpsrl": x86.Right, "vpsra": x86.RightSigned} {
			l.VectorShift(kind, w, d, f, 9)
			l.VectorShiftWords(kind, w, d, f, 8)
			l.expect("%[1]sd %[2]s, %[3]s, 9; %[1]sw %[2]s, %[3]s, 8", mnemonic, dst, first)
		}
		l.Vector(x86.PSHUFD, w, d, 0, o, 27)
		l.Vector(x86.SHUFPS, w, d, f, o, 68)
		l.Vector(x86.ROUNDPS.Double(), w, d, 0, o, 9)
		l.Vector(x86.CVTPS2PH, w, f, 0, d.Direct(), 0)
		l.expect("vpshufd %[1]s, %[3]s, 27; vshufps %[1]s, %[2]s, %[3]s, 68; v%[4]spd %[1]s, %[3]s, 9; vcvtps2ph %[5]s, %[2]s, 0",
			dst, first, operand, map[x86.Width]string{32: "round", 64: "rndscale"}[w], vectorName(d, w/2))
		m, memory := l.memory()
		l.StoreVector(w, m, f)
		l.StoreVector(8, m, f)
		l.StoreVector(4, m, f)
		l.expect("vmovups %[1]s, %[2]s; vmovq %[1]s, %[3]s; vmovd %[1]s, %[3]s", memory, first, vectorName(f, 16))
		l.Vector(x86.PEXTRD, 16, f, 0, m, 2)
		l.Vector(x86.PINSRD, 16, f, f, m, 3)
		l.Vector(x86.BROADCAST128, w, d, 0, m, x86.NoImmediate)
		l.expect("vpextrd %[1]s, %[2]s, 2; vpinsrd %[2]s, %[2]s, %[1]s, 3; vbroadcastf%[3]s %[4]s, %[1]s",
			memory, vectorName(f, 16), map[x86.Width]string{32: "128", 64: "32x4"}[w], dst)
		r := l.reg()
		l.AddFloats(x86.Quad, r, x86.R9, 2, 11)
		l.expect("vmovq xmm2, %[1]s; vmovq xmm11, r9; vaddsd xmm2, xmm2, xmm11; vmovq %[1]s, xmm2", name(r, 8))
	})
}

func TestMaskInstructions(t *testing.T) {
	check(t, func(l *listing) {
		a, b, c, r := l.vec(), l.vec(), l.vec(), l.reg()
		m, memory := l.memory()
		for _, w := range []x86.Width{32, 64} {
			l.VectorCompare(x86.PCMPGTD, w, a, b, m, x86.NoImmediate)
			l.VectorCompare(x86.CMPPS.Double(), w, a, b, m, 1)
			l.Select(w, a, b, c, a)
			l.MaskToBits(w, r, a)
			l.TestVector(w, a)
		}
		l.BitsToMask(64, a, m)
		l.expect("vpcmpgtd ymm%[1]d, ymm%[2]d, %[4]s; vcmpltpd ymm%[1]d, ymm%[2]d, %[4]s; vblendvps ymm%[1]d, ymm%[1]d, ymm%[3]d, ymm%[2]d; "+
			"vmovmskps %[5]s, ymm%[1]d; vptest ymm%[1]d, ymm%[1]d; "+
			"vpcmpgtd k1, zmm%[2]d, %[4]s; vpmovm2d zmm%[1]d, k1; vcmpltpd k1, zmm%[2]d, %[4]s; vpmovm2q zmm%[1]d, k1; "+
			"vpternlogd zmm%[1]d, zmm%[2]d, zmm%[3]d, 184; vpmovd2m k1, zmm%[1]d; kmovw %[5]s, k1; vptestmd k1, zmm%[1]d, zmm%[1]d; kortestw k1, k1; "+
			"kmovw k1, %[4]s; vpmovm2d zmm%[1]d, k1", a, b, c, memory, name(r, 4))
	})
}

func TestInstructionsOfOneExtension(t *testing.T) {
	check(t, func(l *listing) {
		a, b, c, k := x86.Vec(l.IntN(32)), x86.Vec(l.IntN(32)), x86.Vec(l.IntN(32)), x86.Mask(1+l.IntN(7))
		m, memory := l.memory()
		for mnemonic, op := range map[string]x86.VectorOp{
			"permt2d": x86.PERMT2D, "permi2d": x86.PERMI2D, "pblendmd": x86.PBLENDMD, "scalefps": x86.SCALEFPS, "pdpbusd": x86.PDPBUSD, "pdpwssd": x86.PDPWSSD,
		} {
			l.Vector(op, 64, a, b, c.Direct(), x86.NoImmediate)
			l.Merging(op, k, a, b, m.Repeated())
			l.expect("v%[1]s zmm%[2]d, zmm%[3]d, zmm%[4]d; v%[1]s zmm%[2]d {k%[5]d}, zmm%[3]d, %[6]s{1to16}", mnemonic, a, b, c, k, memory)
		}
		l.Zeroing(x86.MOVUPS, k, a, 0, m)
		l.Rounded(x86.FMADD231PS, x86.Down, a, b, c)
		l.Rounded(x86.FMADD231PS, x86.Up, a, b, c)
		l.Vector(x86.PCMPUD, 64, k.AsResult(), b, c.Direct(), 1)
		l.Vector(x86.PCMPD, 64, k.AsResult(), b, c.Direct(), 4)
		l.Vector(x86.INSERT256, 64, a, b, c.Direct(), 1)
		l.Vector(x86.PMOVDW, 64, a, 0, c.Direct(), x86.NoImmediate)
		l.Vector(x86.PLZCNTD, 64, a, 0, c.Direct(), x86.NoImmediate)
		l.StoreVector(8, m, a)
		l.expect("vmovups zmm%[1]d {k%[4]d} {z}, %[5]s; vfmadd231ps zmm%[1]d, zmm%[2]d, zmm%[3]d, {rd-sae}; vfmadd231ps zmm%[1]d, zmm%[2]d, zmm%[3]d, {ru-sae}; "+
			"vpcmpltud k%[4]d, zmm%[2]d, zmm%[3]d; vpcmpneqd k%[4]d, zmm%[2]d, zmm%[3]d; vinsertf64x4 zmm%[1]d, zmm%[2]d, ymm%[3]d, 1; "+
			"vpmovdw ymm%[3]d, zmm%[1]d; vplzcntd zmm%[1]d, zmm%[3]d; vmovq %[5]s, xmm%[1]d", a, b, c, k, memory)
		r := l.reg()
		l.LoadMask(k, r.Direct())
		l.Vector(x86.BROADCASTDOfGeneral, 64, a, 0, r.Direct(), x86.NoImmediate)
		l.expect("kmovw k%[1]d, %[2]s; vpbroadcastd zmm%[3]d, %[2]s", k, name(r, 4), a)

		a, b = l.vec(), l.vec()
		l.Vector(x86.PBLENDD, 32, a, b, m, 5)
		l.Vector(x86.MASKMOVPS, 32, a, b, m, x86.NoImmediate)
		l.Vector(x86.MASKMOVPSTo, 32, a, b, m, x86.NoImmediate)
		l.Vector(x86.MOVQ, 16, a, 0, m, x86.NoImmediate)
		l.expect("vpblendd ymm%[1]d, ymm%[2]d, %[3]s, 5; vmaskmovps ymm%[1]d, ymm%[2]d, %[3]s; vmaskmovps %[3]s, ymm%[2]d, ymm%[1]d; vmovq xmm%[1]d, %[3]s", a, b, memory)
	})
}
