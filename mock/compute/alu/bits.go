package alu

import (
	"math/bits"

	"github.com/hsasan/hsasan/mock/isa"
)

func onesCount(a int64) int64 { return int64(bits.OnesCount64(uint64(a))) }

// lowestBit returns the number of the lowest set bit among width, or -1.
func lowestBit(a, width int64) int64 {
	if n := int64(bits.TrailingZeros64(uint64(a))); n < width {
		return n
	}
	return -1
}

// highestBit counts the zeros above the highest set bit among width, or returns -1.
func highestBit(a, width int64) int64 {
	if a == 0 {
		return -1
	}
	return int64(bits.LeadingZeros64(uint64(a))) - (64 - width)
}

// bitField extracts count bits from a, which is already extended to 64.
func bitField(a, offset, count int64, class isa.Class) int64 {
	if count == 0 {
		return 0
	}
	shifted := uint64(a) >> offset
	if class == isa.Signed {
		shifted = uint64(a >> offset)
	}
	return extend(shifted, isa.Type{Class: class, Bits: uint16(min(count, 64))})
}

// regroup turns each group of from bits into a group of to bits, all set if any was.
func regroup(a int64, from, to int) int64 {
	var result int64
	for i := 0; i*max(from, to) < 64; i++ {
		if a>>(i*from)&(1<<from-1) != 0 {
			result |= (1<<to - 1) << (i * to)
		}
	}
	return result
}

// permuteBytes is v_perm_b32: each byte of selectors picks a byte, a sign or a constant.
func permuteBytes(high, low, selectors int64) int64 {
	source := high<<32 | low
	var result int64
	for shift := 0; shift < 32; shift += 8 {
		var picked int64
		switch selector := selectors >> shift & 0xff; {
		case selector < 8:
			picked = source >> (8 * selector)
		case selector < 12:
			picked = -(source >> (16*(selector-8) + 15) & 1)
		case selector > 12:
			picked = 0xff
		}
		result |= picked & 0xff << shift
	}
	return result
}

// sumOver adds f over the corresponding elements of two 32-bit values.
func sumOver(a, b int64, element isa.Type, f func(x, y int64) int64) int64 {
	var sum int64
	for shift := uint16(0); shift < 32; shift += element.Bits {
		sum += f(extend(uint64(a>>shift), element), extend(uint64(b>>shift), element))
	}
	return sum
}

func distance(x, y int64) int64 { return max(x-y, y-x) }

// maskedDistance ignores elements whose reference is zero.
func maskedDistance(x, reference int64) int64 {
	return distance(x, reference) * bit[int64](reference != 0)
}

func averageBytes(a, b, roundUp int64) int64 {
	var result int64
	for shift := 0; shift < 32; shift += 8 {
		result |= (a>>shift&0xff + b>>shift&0xff + roundUp>>shift&1) >> 1 << shift
	}
	return result
}

// saturate limits a value to the range of an integer type narrower than 64 bits.
func saturate(value int64, t isa.Type) int64 {
	if t.Class == isa.Signed {
		return min(max(value, -1<<(t.Bits-1)), 1<<(t.Bits-1)-1)
	}
	return min(max(value, 0), 1<<t.Bits-1)
}

func signed(bits uint16) isa.Type   { return isa.Type{Class: isa.Signed, Bits: bits} }
func unsigned(bits uint16) isa.Type { return isa.Type{Class: isa.Unsigned, Bits: bits} }

// applyTable looks up each bit of the result by those of the sources.
func applyTable(table uint8, a, b, c int64) (result int64) {
	for row := range int64(8) {
		if table>>row&1 != 0 {
			result |= (a ^ (row>>2&1 - 1)) & (b ^ (row>>1&1 - 1)) & (c ^ (row&1 - 1))
		}
	}
	return result
}

// nextRandom steps a linear-feedback shift register.
func nextRandom(state uint64) uint64 {
	const taps = 197
	return uint64(uint32(state<<1)) ^ taps*(state>>31&1)
}
