package matrix

// Layout is a way of placing matrices in registers.
type Layout uint8

// The layouts.
const (
	CDNA  Layout = iota // MFMA
	RDNA3               // WMMA, with the factors repeated in every sixteen lanes
	RDNA4
)

// Modifiers are an instruction's fields that redirect its operands, by their names in the manuals.
type Modifiers struct {
	CBSZ uint8 // each 2^CBSZ blocks share one A
	ABID uint8 // which of them it belongs to; for a sparse A, which index to use
	BLGP uint8 // the lanes that B comes from
}

// Signs says which of an operand's elements are negated, after the absolute value is taken if Abs.
type Signs struct{ Even, Odd, Abs bool }

// Negates reports whether a lane's nth element is negated.
func (s Signs) Negates(n int) bool { return n%2 == 0 && s.Even || n%2 == 1 && s.Odd }

// Product is a matrix instruction, less its registers. It ignores EXEC.
type Product struct {
	Shape
	Modifiers
	Layout   Layout
	WaveSize int
	Signs    [3]Signs // of A, B and C

	Flushes    bool // denormal factors and results count as zero
	Saturates  bool // an integer result does not wrap
	HighHalves bool // on RDNA3, 16-bit results take the upper halves of their registers
	OCP        bool // the 8-bit floats are the Open Compute Project's
}

// PerLane returns how many elements of A, B and D each lane holds.
func (p Product) PerLane() (a, b, d int) {
	a, b, d = p.Blocks*p.M*p.Terms()/p.WaveSize, p.Blocks*p.N*p.K/p.WaveSize, p.Blocks*p.M*p.N/p.WaveSize
	switch p.Layout {
	case RDNA3:
		return p.K, p.K, d
	case RDNA4: // what takes one register in a narrow wave is not split in a wide one
		return max(a, 32/p.A.Bits()), max(b, 32/p.B.Bits()), d
	}
	return a, b, d
}

// Registers returns how many registers A, B and D take.
func (p Product) Registers() (a, b, d int) {
	a, b, d = p.PerLane()
	return a * p.A.Bits() / 32, b * p.B.Bits() / 32, p.ResultElement(d-1)*p.D.Bits()/32 + (p.D.Bits()+31)/32
}

// ResultSlot returns where the wave's nth result is.
func (p Product) ResultSlot(n int) Slot { return Slot{n % p.WaveSize, p.ResultElement(n / p.WaveSize)} }

// ResultElement returns where a lane's nth result is among the elements of its registers.
func (p Product) ResultElement(n int) int {
	switch {
	case p.Layout != RDNA3 || p.D.Bits() != 16:
		return n
	case p.HighHalves:
		return 2*n + 1
	}
	return 2 * n
}

// IndexShift is the bit at which a sparse A's index starts. The register has room for several.
func (p Product) IndexShift() int {
	if p.CBSZ != 0 {
		return 0
	}
	kept, _, _ := p.PerLane()
	return int(p.ABID) * 2 * kept % 32
}
