package jit

import (
	"bytes"
	"fmt"
)

// symbol names a piece of translated code, for a profiler. It reaches to the next.
type symbol struct {
	offset int
	name   string
}

// name starts a symbol at the current position.
func (t *translator) name(name string) {
	if t.Symbols != nil {
		t.symbols = append(t.symbols, symbol{t.Offset(t.Here()), name})
	}
}

// currentName is that of the latest symbol.
func (t *translator) currentName() string {
	if len(t.symbols) == 0 {
		return ""
	}
	return t.symbols[len(t.symbols)-1].name
}

func (t *translator) writeSymbols(start uintptr) {
	if t.Symbols == nil {
		return
	}
	var lines bytes.Buffer
	for i, s := range t.symbols[:len(t.symbols)-1] {
		if size := t.symbols[i+1].offset - s.offset; size > 0 {
			fmt.Fprintf(&lines, "%x %x %s\n", start+uintptr(s.offset), size, s.name)
		}
	}
	_, _ = t.Symbols.Write(lines.Bytes()) // a profile is not worth failing for
}
