package isa

// widenLiteral places a 32-bit literal in an operand: it is the high half of a double.
func widenLiteral(literal uint32, t Type) uint64 {
	switch t {
	case Type{Float, 64}:
		return uint64(literal) << 32
	case Type{Signed, 64}:
		return uint64(int32(literal))
	}
	return uint64(literal)
}

const firstInlineFloat = 240

// IsInlineFloat reports whether the operand is one of the floats that a source code names, in whatever precision is wanted.
func (o Operand) IsInlineFloat() bool {
	return o.Kind == Constant && o.Reg >= firstInlineFloat && int(o.Reg) < firstInlineFloat+len(inlineFloats)
}

type inlineFloat struct {
	text   string
	half   uint16
	single uint32
	double uint64
}

var inlineFloats = [...]inlineFloat{
	{"0.5", 0x3800, 0x3f000000, 0x3fe0 << 48},
	{"-0.5", 0xb800, 0xbf000000, 0xbfe0 << 48},
	{"1.0", 0x3c00, 0x3f800000, 0x3ff0 << 48},
	{"-1.0", 0xbc00, 0xbf800000, 0xbff0 << 48},
	{"2.0", 0x4000, 0x40000000, 0x4000 << 48},
	{"-2.0", 0xc000, 0xc0000000, 0xc000 << 48},
	{"4.0", 0x4400, 0x40800000, 0x4010 << 48},
	{"-4.0", 0xc400, 0xc0800000, 0xc010 << 48},
	{"0.15915494", 0x3118, 0x3e22f983, 0x3fc45f306dc9c882}, // 1/2π
}

func (f inlineFloat) bitsFor(t Type) uint64 {
	switch {
	case t.Bits == 64:
		return f.double
	case t == Type{Float, 16}:
		return uint64(f.half)
	case t.Class == Brain:
		return uint64(f.single >> 16)
	}
	return uint64(f.single)
}
