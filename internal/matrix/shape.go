// Package matrix describes the matrix instructions: what each multiplies, and where in a wave's
// registers every element is. The interpreter and the translator both work from this.
package matrix

import (
	"fmt"
	"slices"
	"strings"
)

// Element is the type of a matrix's elements.
type Element uint8

// The element types.
const (
	F32  Element = iota
	XF32         // a single, of which only ten bits of fraction count
	F64
	F16
	BF16
	FP8
	BF8
	I8
	U8
	I4
	U4
	I32
	FP6
	BF6
	FP4
)

// XF32Bits are the bits of an XF32 that count.
const XF32Bits = 0xffffe000

var elementNames = []string{"f32", "xf32", "f64", "f16", "bf16", "fp8", "bf8", "i8", "u8", "i4", "u4", "i32", "fp6", "bf6", "fp4"}

func (e Element) String() string { return elementNames[e] }

// Bits is the room that an element takes.
func (e Element) Bits() int {
	return [...]int{F32: 32, XF32: 32, F64: 64, F16: 16, BF16: 16, FP8: 8, BF8: 8, I8: 8, U8: 8, I4: 4, U4: 4, I32: 32, FP6: 6, BF6: 6, FP4: 4}[e]
}

// IsSigned reports whether the element is a signed integer.
func (e Element) IsSigned() bool { return e == I8 || e == I4 || e == I32 }

// Unsigned returns the unsigned twin of I8 or I4.
func (e Element) Unsigned() Element { return e + 1 }

// Shape is an instruction that computes D = A×B + C for each of some blocks. A is M×K, and B is K×N.
type Shape struct {
	M, N, K, Blocks int
	A, B, D         Element
	// Sparse means that A keeps two of each four elements along K, and that an index says which. C is then D.
	Sparse bool
	// Mixed means that the instruction chooses the types of A and B among MixedElements, and may scale them.
	Mixed bool
}

// MixedElements are the types of a mixed product's factors, by their numbers in the instruction.
var MixedElements = [...]Element{FP8, BF8, FP6, BF6, FP4}

// ScaleRun is how many consecutive terms of a mixed product share their scales.
const ScaleRun = 32

// String is the shape's spelling in the opcode table, such as 32x32x4x2,f16,f16,f32.
func (s Shape) String() string {
	text := fmt.Sprintf("%dx%dx%dx%d,%s,%s,%s", s.M, s.N, s.K, s.Blocks, s.A, s.B, s.D)
	if s.Sparse {
		text += ",sparse"
	}
	if s.Mixed {
		text += ",mixed"
	}
	return text
}

// ParseShape is the reverse of String.
func ParseShape(text string) (Shape, error) {
	var s Shape
	plain, sparse := strings.CutSuffix(text, ",sparse")
	plain, mixed := strings.CutSuffix(plain, ",mixed")
	parts := strings.Split(plain, ",")
	if _, err := fmt.Sscanf(parts[0], "%dx%dx%dx%d", &s.M, &s.N, &s.K, &s.Blocks); err != nil || len(parts) != 4 {
		return s, fmt.Errorf("%q is not a matrix shape", text)
	}
	for i, element := range []*Element{&s.A, &s.B, &s.D} {
		known := slices.Index(elementNames, parts[1+i])
		if known < 0 {
			return s, fmt.Errorf("%q is not a type of matrix element", parts[1+i])
		}
		*element = Element(known)
	}
	s.Sparse, s.Mixed = sparse, mixed
	return s, nil
}

// Terms is how many products are summed for each result.
func (s Shape) Terms() int {
	if s.Sparse {
		return s.K / 2
	}
	return s.K
}
