// Command postlink makes two changes to a linked libhsasan.so that no build flag can.
// The library works without them, less well. Running it twice changes nothing.
// It refuses a library made by a Go release that hsasan has not been tested with.
package main

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"runtime"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, `usage: postlink LIBRARY
       postlink -check        refuse this Go release, as for a library, before one is built
       postlink -toolchain    print a value of GOTOOLCHAIN that is not refused`)
		os.Exit(2)
	}
	var err error
	switch argument := os.Args[1]; argument {
	case "-check":
		err = checkRelease(runtime.Version())
	case "-toolchain":
		fmt.Println(toolchainFor(runtime.Version()))
	default:
		if err = run(argument); err != nil {
			err = fmt.Errorf("%s: %w", argument, err)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "postlink:", err)
		os.Exit(1)
	}
}

func run(path string) error {
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	lib, err := parse(original)
	if err != nil {
		return err
	}
	build, err := buildinfo.Read(bytes.NewReader(original))
	if err != nil {
		return err
	}
	if err := checkRelease(build.GoVersion); err != nil {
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

func parse(data []byte) (*library, error) {
	file, err := elf.NewFile(bytes.NewReader(data))
	return &library{file, bytes.Clone(data)}, err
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
