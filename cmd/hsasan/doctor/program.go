package doctor

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hsasan/hsasan/hsabind/codeobject"
)

// program is a program and its libraries, in the order that they are loaded.
type program struct {
	files   []*file
	missing []codeobject.Library
}

type file struct {
	path    string
	entries []codeobject.Entry
	damage  error
	fromGCC bool                  // its GPU code was made by GCC, whose flags differ
	exports map[string]elf.Symbol // the dynamic symbols that it defines
}

func readProgram(path string, getenv func(string) string) (program, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return program{}, fmt.Errorf("%s is not a regular file", path)
	}
	main := readFile(path)
	switch {
	case errors.Is(main.damage, codeobject.ErrUnknownFormat):
		return program{}, fmt.Errorf("%w; for a script, name the executable or library that holds its kernels", main.damage)
	case errors.Is(main.damage, fs.ErrNotExist), errors.Is(main.damage, fs.ErrPermission):
		return program{}, main.damage
	}
	p := program{files: []*file{main}}
	libraries, _ := codeobject.Libraries(path, getenv) // a bundle has none, and damage is known by now
	for _, library := range libraries {
		switch {
		case filepath.Base(library.Name) == "libhsasan.so": // it stands in front of the runtimes on purpose
		case library.Path == "":
			p.missing = append(p.missing, library)
		default:
			p.files = append(p.files, readFile(library.Path))
		}
	}
	return p, nil
}

func readFile(path string) *file {
	f := &file{path: path, exports: map[string]elf.Symbol{}}
	f.entries, f.damage = codeobject.InFile(path)
	parsed, err := elf.Open(path)
	if err != nil {
		return f
	}
	defer parsed.Close()
	f.fromGCC = parsed.Section(".gnu.offload_funcs") != nil
	symbols, _ := parsed.DynamicSymbols() // object files and static programs have none
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF && elf.ST_BIND(symbol.Info) != elf.STB_LOCAL {
			f.exports[symbol.Name] = symbol
		}
	}
	return f
}

// size is about what the files take in memory. Without a program, it is that of the runtimes.
func (p program) size() uint64 {
	const runtimes = 512 << 20
	var total int64
	for _, f := range p.files {
		if info, err := os.Stat(f.path); err == nil {
			total += info.Size()
		}
	}
	return uint64(max(total, runtimes))
}

func (p program) entries() []codeobject.Entry {
	var entries []codeobject.Entry
	for _, f := range p.files {
		entries = append(entries, f.entries...)
	}
	return entries
}

func (e *examination) checkFiles() {
	for _, library := range e.program.missing {
		e.add(Error, "%s, which %s needs, was not found", library.Name, library.NeededBy).
			advise("install it, or add its directory to LD_LIBRARY_PATH")
	}
	for _, f := range e.program.files {
		if f.damage != nil {
			e.add(Error, "cannot read all of %v", f.damage).advise(damageAdvice)
		}
	}
}

const damageAdvice = "unless it is only over a limit, the file is damaged or cut short: build or copy it again"
