// Package lanewise compares all the lanes of a vector register at once, for code that looks at each access of a kernel.
package lanewise

import (
	"golang.org/x/sys/cpu"

	"github.com/hsasan/hsasan/mock/compute/alu"
)

// The assembly reads these, and jumps to the portable code if both are false.
var useAVX512, useAVX2 = cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW, cpu.X86.HasAVX2

// Matching returns the lanes in which low is offsets plus origin, and high is sameHigh.
//
//go:noescape
func Matching(low, high, offsets *alu.Lanes, origin, sameHigh uint32) uint64

// AtMost returns the lanes in which values is at most limit.
//
//go:noescape
func AtMost(values *alu.Lanes, limit uint32) uint64

// DifferingBytes returns a bit for each byte that differs.
//
//go:noescape
func DifferingBytes(a, b *[64]byte) uint64

func differingBytesPortable(a, b *[64]byte) (differing uint64) {
	for i := range a {
		if a[i] != b[i] {
			differing |= 1 << i
		}
	}
	return differing
}

func matchingPortable(low, high, offsets *alu.Lanes, origin, sameHigh uint32) (lanes uint64) {
	for lane := range low {
		if low[lane] == offsets[lane]+origin && high[lane] == sameHigh {
			lanes |= 1 << lane
		}
	}
	return lanes
}

func atMostPortable(values *alu.Lanes, limit uint32) (lanes uint64) {
	for lane, value := range values {
		if value <= limit {
			lanes |= 1 << lane
		}
	}
	return lanes
}
