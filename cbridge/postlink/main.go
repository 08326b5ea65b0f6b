// Command postlink makes two changes to a linked libhsasan.so that no build flag can.
// The library works without them, less well. Running it twice changes nothing.
package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: postlink LIBRARY")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintf(os.Stderr, "postlink: %s: %v\n", os.Args[1], err)
		os.Exit(1)
	}
}

func run(path string) error {
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	lib := library{data: bytes.Clone(original)}
	if lib.File, err = elf.NewFile(bytes.NewReader(original)); err != nil {
		return err
	}
	if err := lib.keepSignalsBlocked(); err != nil {
		return err
	}
	if err := lib.deferRelocations(); err != nil {
		return err
	}
	if bytes.Equal(lib.data, original) {
		return nil
	}
	return os.WriteFile(path, lib.data, 0o644)
}

// library is an ELF file and the bytes that will replace it.
type library struct {
	*elf.File
	data []byte
}

func (l *library) section(name string) []byte {
	s := l.Section(name)
	if s == nil {
		return nil
	}
	return l.data[s.Offset:][:s.Size]
}

// variable returns the initial bytes of a variable.
func (l *library) variable(name string) ([]byte, error) {
	symbols, err := l.Symbols()
	if err != nil {
		return nil, err
	}
	for _, symbol := range symbols {
		if symbol.Name == name && int(symbol.Section) < len(l.Sections) {
			if s := l.Sections[symbol.Section]; s.Type == elf.SHT_PROGBITS {
				return l.data[s.Offset+symbol.Value-s.Addr:][:symbol.Size], nil
			}
		}
	}
	return nil, fmt.Errorf("no initialised variable %s", name)
}
