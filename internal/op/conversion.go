package op

// Number is a floating-point type that a scaled conversion has on one side.
type Number uint8

// The types. BF8 and BF6 have an exponent bit more than FP8 and FP6.
const (
	F32 Number = iota
	F16
	BF16
	FP8
	BF8
	FP6
	BF6
	FP4
)

// NumberNames spells the types as mnemonics do.
var NumberNames = []string{"f32", "f16", "bf16", "fp8", "bf8", "fp6", "bf6", "fp4"}

// Bits is the size of a value.
func (n Number) Bits() int { return [...]int{32, 16, 16, 8, 8, 6, 6, 4}[n] }

// Conversion is what a CvtScaled converts. Its last source has the scale.
type Conversion struct {
	To, From Number
	Count    int // of values in each lane
	// Stochastic rounds with the noise in the second source.
	Stochastic bool
}

// Narrows reports whether the result is the smaller type, and so is divided by the scale, not multiplied.
func (c *Conversion) Narrows() bool { return c.To.Bits() < c.From.Bits() }
