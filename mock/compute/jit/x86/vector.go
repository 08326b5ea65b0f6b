package x86

// Vec is a vector register. Those from 16 up need AVX-512.
type Vec uint8

// Direct names the register itself.
func (v Vec) Direct() Operand { return Operand{base: Reg(v)} }

// Width is the size of a vector in bytes. 64 needs AVX-512, and the others AVX2.
type Width int

// VectorOp is an instruction that is encoded alike at every width.
type VectorOp struct {
	prefix, table, code byte
	wide                bool // its elements have 64 bits
}

// The mandatory prefixes.
const (
	p66 = 1 + iota
	pF3
	pF2
)

// The vector instructions, by their usual names without the V.
var (
	MOVUPS       = VectorOp{0, 1, 0x10, false}
	MOVUPSTo     = VectorOp{0, 1, 0x11, false}
	MOVQTo       = VectorOp{p66, 1, 0xd6, true}
	MOVDTo       = VectorOp{p66, 1, 0x7e, false}
	MOVD         = VectorOp{p66, 1, 0x6e, false}
	BROADCASTB   = VectorOp{p66, 2, 0x78, false}
	BROADCASTD   = VectorOp{p66, 2, 0x58, false}
	BROADCASTQ   = VectorOp{p66, 2, 0x59, true}
	MOVQ         = VectorOp{pF3, 1, 0x7e, true}
	BROADCAST128 = VectorOp{p66, 2, 0x1a, false} // from memory
	PEXTRD       = VectorOp{p66, 3, 0x16, false} // writes its Operand
	PINSRD       = VectorOp{p66, 3, 0x22, false}
	PMOVSXBD     = VectorOp{p66, 2, 0x21, false}
	PMOVSXWD     = VectorOp{p66, 2, 0x23, false}
	PMOVZXBD     = VectorOp{p66, 2, 0x31, false}
	PMOVZXWD     = VectorOp{p66, 2, 0x33, false}

	PADDD   = VectorOp{p66, 1, 0xfe, false}
	PSUBD   = VectorOp{p66, 1, 0xfa, false}
	PMULLD  = VectorOp{p66, 2, 0x40, false}
	PMADDWD = VectorOp{p66, 1, 0xf5, false}
	PMULDQ  = VectorOp{p66, 2, 0x28, true}
	PMULUDQ = VectorOp{p66, 1, 0xf4, true}
	PMINSD  = VectorOp{p66, 2, 0x39, false}
	PMINUD  = VectorOp{p66, 2, 0x3b, false}
	PMINUB  = VectorOp{p66, 1, 0xda, false}
	PMAXSD  = VectorOp{p66, 2, 0x3d, false}
	PMAXUD  = VectorOp{p66, 2, 0x3f, false}
	PAND    = VectorOp{p66, 1, 0xdb, false}
	PANDN   = VectorOp{p66, 1, 0xdf, false}
	POR     = VectorOp{p66, 1, 0xeb, false}
	PXOR    = VectorOp{p66, 1, 0xef, false}
	PSLLVD  = VectorOp{p66, 2, 0x47, false}
	PSRLVD  = VectorOp{p66, 2, 0x45, false}
	PSRAVD  = VectorOp{p66, 2, 0x46, false}

	PSHUFB     = VectorOp{p66, 2, 0x00, false}
	PSHUFD     = VectorOp{p66, 1, 0x70, false}
	PERMD      = VectorOp{p66, 2, 0x36, false}
	SHUFPS     = VectorOp{0, 1, 0xc6, false}
	PUNPCKLDQ  = VectorOp{p66, 1, 0x62, false}
	PUNPCKHDQ  = VectorOp{p66, 1, 0x6a, false}
	PUNPCKLQDQ = VectorOp{p66, 1, 0x6c, true}

	ADDPS      = VectorOp{0, 1, 0x58, false}
	SUBPS      = VectorOp{0, 1, 0x5c, false}
	MULPS      = VectorOp{0, 1, 0x59, false}
	DIVPS      = VectorOp{0, 1, 0x5e, false}
	MINPS      = VectorOp{0, 1, 0x5d, false}
	MAXPS      = VectorOp{0, 1, 0x5f, false}
	SQRTPS     = VectorOp{0, 1, 0x51, false}
	ROUNDPS    = VectorOp{p66, 3, 0x08, false}
	FMADD231PS = VectorOp{p66, 2, 0xb8, false}

	FMSUB231PS  = VectorOp{p66, 2, 0xba, false}
	FNMADD231PS = VectorOp{p66, 2, 0xbc, false}

	CVTDQ2PS  = VectorOp{0, 1, 0x5b, false}
	CVTTPS2DQ = VectorOp{pF3, 1, 0x5b, false}
	CVTDQ2PD  = VectorOp{pF3, 1, 0xe6, false}
	CVTTPD2DQ = VectorOp{p66, 1, 0xe6, true}
	CVTPS2PD  = VectorOp{0, 1, 0x5a, false}
	CVTPD2PS  = VectorOp{p66, 1, 0x5a, true}
	CVTPH2PS  = VectorOp{p66, 2, 0x13, false}
	CVTPS2PH  = VectorOp{p66, 3, 0x1d, false} // writes its Operand

	PMADDUBSW = VectorOp{p66, 2, 0x04, false}

	// These are only for AVX2.
	PBLENDD     = VectorOp{p66, 3, 0x02, false}
	MASKMOVPS   = VectorOp{p66, 2, 0x2c, false}
	MASKMOVPSTo = VectorOp{p66, 2, 0x2e, false}

	// These are only for AVX-512.
	PTERNLOGD           = VectorOp{p66, 3, 0x25, false}
	PERMT2D             = VectorOp{p66, 2, 0x7e, false}
	PERMI2D             = VectorOp{p66, 2, 0x76, false}
	PBLENDMD            = VectorOp{p66, 2, 0x64, false}
	INSERT256           = VectorOp{p66, 3, 0x1a, true}
	PMOVDW              = VectorOp{pF3, 2, 0x33, false} // writes its Operand
	BROADCASTDOfGeneral = VectorOp{p66, 2, 0x7c, false}
	SCALEFPS            = VectorOp{p66, 2, 0x2c, false}
	PLZCNTD             = VectorOp{p66, 2, 0x44, false}
	PCMPD               = VectorOp{p66, 3, 0x1f, false} // these three write a Mask
	PCMPUD              = VectorOp{p66, 3, 0x1e, false}
	PTESTMD             = VectorOp{p66, 2, 0x27, false}
	PDPBUSD             = VectorOp{p66, 2, 0x50, false} // these two need VNNI too
	PDPWSSD             = VectorOp{p66, 2, 0x52, false}

	// These three are for VectorCompare.
	PCMPEQD = VectorOp{p66, 1, 0x76, false}
	PCMPGTD = VectorOp{p66, 1, 0x66, false}
	CMPPS   = VectorOp{0, 1, 0xc2, false}
)

// Double returns the PD form of a PS arithmetic instruction.
func (op VectorOp) Double() VectorOp {
	if op == ROUNDPS {
		op.code++
	}
	op.prefix, op.wide = p66, true
	return op
}

// NoImmediate stands for the immediate of an instruction that has none.
const NoImmediate = -1

// passingMask is the opmask register through which AVX-512 results become vectors again.
const passingMask = 1

func wideBit(op VectorOp) byte {
	if op.wide {
		return 0x80
	}
	return 0
}

func (a *Assembler) vex(op VectorOp, length, reg, second uint8, o Operand) {
	a.Byte(0xc4, ^extensions(reg, o)<<5|op.table, wideBit(op)|^second&15<<3|length<<2|op.prefix, op.code)
	a.modRM(reg, o, true)
}

// The bits of EVEX's last byte, besides the Mask.
const (
	zeroing     = 0x80
	length512   = 0x40
	embedded    = 0x10 // a repeated operand, or with none in memory, a rounding in place of the length
	lengthShift = 5
)

func (a *Assembler) evexWith(op VectorOp, controls, reg, second uint8, o Operand) {
	high := extensions(reg, o)<<5 | reg&16
	if !o.isMemory {
		high |= byte(o.base) & 16 << 2
	}
	if o.repeated {
		controls |= embedded
	}
	a.Byte(0x62, ^high&0xf0|op.table, wideBit(op)|^second&15<<3|4|op.prefix, controls|^second&16>>1, op.code)
	a.modRM(reg, o, false)
}

func (a *Assembler) evex(op VectorOp, reg, second uint8, o Operand) {
	a.evexWith(op, length512, reg, second, o)
}

// Vector appends dst = op(first, second). An instruction with one source takes 0 for first.
func (a *Assembler) Vector(op VectorOp, w Width, dst, first Vec, second Operand, immediate int) {
	if w == 64 || dst|first|Vec(second.base) >= 16 {
		a.evexWith(op, uint8(w/32)<<lengthShift, uint8(dst), uint8(first), second)
	} else {
		op.wide = op.wide && op.code == FMADD231PS.code // the others ignore the bit, or want it clear
		a.vex(op, uint8(w/32), uint8(dst), uint8(first), second)
	}
	if immediate != NoImmediate {
		a.immediate8(second, byte(immediate))
	}
}

// TakesRepeated reports whether an instruction's Operand may be a Repeated dword.
func (op VectorOp) TakesRepeated() bool {
	switch op {
	case PADDD, PSUBD, PMULLD, PMINSD, PMINUD, PMAXSD, PMAXUD, PAND, PANDN, POR, PXOR, PSLLVD, PSRLVD, PSRAVD, PTERNLOGD,
		ADDPS, SUBPS, MULPS, DIVPS, MINPS, MAXPS, FMADD231PS, PCMPD, PCMPUD, CMPPS, PTESTMD, PBLENDMD, PDPBUSD, PDPWSSD:
		return true
	}
	return false
}

// Commutes reports whether an instruction's two sources can change places, but for which NaN it gives.
func (op VectorOp) Commutes() bool {
	switch op {
	case PADDD, PMULLD, PMADDWD, PMINSD, PMINUD, PMAXSD, PMAXUD, PAND, POR, PXOR, PCMPEQD, ADDPS, MULPS, FMADD231PS,
		ADDPS.Double(), MULPS.Double(), FMADD231PS.Double():
		return true
	}
	return false
}

// AddFloats adds the float or double in src's bits to that in dst's. It uses two vector registers.
func (a *Assembler) AddFloats(size Size, dst, src Reg, x, y Vec) {
	wide, add := size == Quad, VectorOp{pF3, 1, 0x58, false}
	if wide {
		add.prefix = pF2
	}
	a.vex(VectorOp{p66, 1, 0x6e, wide}, 0, uint8(x), 0, dst.Direct())
	a.vex(VectorOp{p66, 1, 0x6e, wide}, 0, uint8(y), 0, src.Direct())
	a.vex(add, 0, uint8(x), uint8(x), y.Direct())
	a.vex(VectorOp{p66, 1, 0x7e, wide}, 0, uint8(x), 0, dst.Direct())
}

// LoadVector loads a register, from memory or from another.
func (a *Assembler) LoadVector(w Width, dst Vec, src Operand) {
	a.Vector(MOVUPS, w, dst, 0, src, NoImmediate)
}

// StoreVector stores the first w bytes of a register; w may be as small as 4.
func (a *Assembler) StoreVector(w Width, dst Operand, src Vec) {
	op := MOVUPSTo
	switch w {
	case 4:
		op = MOVDTo
	case 8:
		op = MOVQTo
	}
	a.Vector(op, w, src, 0, dst, NoImmediate)
}

var shiftExtensions = [...]Vec{Left: 6, Right: 2, RightSigned: 4}

// VectorShift shifts each dword by a constant.
func (a *Assembler) VectorShift(kind Shift, w Width, dst, src Vec, count int) {
	a.Vector(VectorOp{p66, 1, 0x72, false}, w, shiftExtensions[kind], dst, src.Direct(), count)
}

// VectorShiftWords shifts each 16-bit word by a constant.
func (a *Assembler) VectorShiftWords(kind Shift, w Width, dst, src Vec, count int) {
	a.Vector(VectorOp{p66, 1, 0x71, false}, w, shiftExtensions[kind], dst, src.Direct(), count)
}

// VectorCompare sets each element of dst to all ones where the comparison holds, and else to zero.
func (a *Assembler) VectorCompare(op VectorOp, w Width, dst, first Vec, second Operand, predicate int) {
	if w != 64 {
		a.Vector(op, w, dst, first, second, predicate)
		return
	}
	a.Vector(op, w, passingMask, first, second, predicate)
	a.SpreadMask(dst, passingMask, op.wide)
}

// Select takes each dword from yes where mask is all ones, and from no where it is zero.
// At width 64, dst and no must be the same register.
func (a *Assembler) Select(w Width, dst, mask, yes, no Vec) {
	if w == 64 {
		a.Vector(PTERNLOGD, w, dst, mask, yes.Direct(), 0xb8)
	} else {
		a.Vector(VectorOp{p66, 3, 0x4a, false}, w, dst, no, yes.Direct(), int(mask)<<4) // VBLENDVPS
	}
}

// MaskToBits gathers the sign of each dword.
func (a *Assembler) MaskToBits(w Width, dst Reg, src Vec) {
	if w != 64 {
		a.vex(VectorOp{0, 1, 0x50, false}, 1, uint8(dst), 0, src.Direct()) // VMOVMSKPS
		return
	}
	a.evex(VectorOp{pF3, 2, 0x39, false}, passingMask, 0, src.Direct()) // VPMOVD2M
	a.MaskToGeneral(dst, passingMask)
}

// BitsToMask makes a dword of each of the first bits in memory.
func (a *Assembler) BitsToMask(w Width, dst Vec, bits Operand) {
	if w == 64 {
		a.LoadMask(passingMask, bits)
		a.SpreadMask(dst, passingMask, false)
		return
	}
	each := a.Constant([]uint32{1, 2, 4, 8, 16, 32, 64, 128}).At()
	a.Vector(BROADCASTB, w, dst, 0, bits, NoImmediate)
	a.Vector(PAND, w, dst, dst, each, NoImmediate)
	a.Vector(PCMPEQD, w, dst, dst, each, NoImmediate)
}

// TestVector sets the flags to Equal if the register is all zeros.
func (a *Assembler) TestVector(w Width, v Vec) {
	if w != 64 {
		a.vex(VectorOp{p66, 2, 0x17, false}, 1, uint8(v), 0, v.Direct()) // VPTEST
		return
	}
	a.evex(PTESTMD, passingMask, uint8(v), v.Direct())
	a.vex(VectorOp{0, 1, 0x98, false}, 0, passingMask, 0, Vec(passingMask).Direct()) // KORTESTW
}
