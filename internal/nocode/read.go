package nocode

import (
	"io"
	"math"
	"os"

	"github.com/hsasan/hsasan/hsabind/codeobject"
)

// readCode lists the code that an event in this process names, or none if it cannot be read.
func readCode(e Event) []codeobject.Entry {
	if e.Image == 0 {
		entries, _ := codeobject.InFile(e.Path)
		return entries
	}
	// HIP is not told an image's size, and neither are we. Through this file, reading too far is only an error.
	memory, err := os.Open("/proc/thread-self/mem")
	if err != nil {
		return nil
	}
	defer memory.Close()
	entries, _ := codeobject.InImage(io.NewSectionReader(memory, int64(e.Image), math.MaxInt64))
	return entries
}
