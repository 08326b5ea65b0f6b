package main

import (
	"cmp"
	"fmt"
	"log"
	"regexp"
	"strings"

	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

const mixedTypes = "f8f6f4"

var matrixName = regexp.MustCompile(`^v_(mfma|smfmac|wmma|swmmac)_(b?[fi]\d+)_(\d+x\d+x\d+)(?:_\d+b)?_?([a-z]+\d+)(?:_([a-z]+8))?(?:_1k)?$`)

// matrixSignature describes a matrix instruction whose result takes so many registers, or returns false.
func matrixSignature(t *target.Target, name string, resultRegs int) (string, bool) {
	match := matrixName.FindStringSubmatch(strings.Replace(name, mixedTypes, "fp8", 1))
	if match == nil {
		return "", false
	}
	match[4] = strings.Replace(match[4], "iu", "i", 1) // the instruction says whether each factor is signed
	shape, err := matrix.ParseShape(fmt.Sprintf("%sx1,%s,%s,%s", match[3], match[4], cmp.Or(match[5], match[4]), match[2]))
	if err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	shape.Mixed = strings.HasSuffix(name, mixedTypes)
	if shape.Sparse = match[1][0] == 's'; t.Generation == target.GFX9 {
		shape.Blocks = resultRegs * 32 * 64 / (shape.M * shape.N * shape.D.Bits())
	}
	// The decoder works out the sizes, which depend on the wave's.
	result := strings.Replace(shape.D.String(), "bf", "r", 1)
	last := result
	if shape.Sparse {
		last = "b32"
	}
	return fmt.Sprintf("%s:%s %s:b32 %s:b32 %s:%s +matrix=%s", isa.Dst, result, isa.Src0, isa.Src1, isa.Src2, last, shape), true
}

func matrixMeaning(name string) string {
	if match := matrixName.FindStringSubmatch(strings.Replace(name, mixedTypes, "fp8", 1)); match != nil {
		return "Matrix" + word(match[1][0] == 's', "+readsdst")
	}
	return ""
}
