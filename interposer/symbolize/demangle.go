package symbolize

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	maxMangledBytes  = 1 << 14
	maxDemangledLog2 = 14 // substitutions can make a short name exponentially long
)

// Demangle returns the source spelling of a symbol or a kernel descriptor's name.
// A name that is not mangled comes back as it is.
func Demangle(symbol string) string {
	name := strings.TrimSuffix(symbol, ".kd")
	if len(name) <= maxMangledBytes {
		attempt(func() {
			name = demangle.Filter(name, demangle.LLVMStyle, demangle.NoClones, demangle.MaxLength(maxDemangledLog2))
		})
	}
	return name
}

func isMangled(symbol string) bool { return strings.HasPrefix(symbol, "_Z") }
