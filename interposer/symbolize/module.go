package symbolize

import (
	"debug/elf"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/interposer/report"
)

// module is an executable or a library of this process.
type module struct {
	file  *elfFile // nil when it cannot be read
	image *Image
	info  os.FileInfo // nil when it is deleted
}

func openModule(m *mapping) *module {
	path, deleted := strings.CutSuffix(m.path, " (deleted)")
	mod := &module{image: &Image{name: path, load: func() {}}}
	if deleted {
		mod.file = openDeleted(m)
	} else {
		mod.file = openELF(path)
		mod.info, _ = os.Stat(path)
	}
	if mod.file != nil {
		mod.image.load = mod.load
	}
	return mod
}

func (mod *module) load() {
	file, image := mod.file, mod.image
	image.symbols = file.symbols()
	if file.debugSection("info") == nil {
		if file = file.debugFile(image.name); file == nil {
			return
		}
		if file.SectionByType(elf.SHT_SYMTAB) != nil {
			image.symbols = file.symbols()
		}
	}
	if !needsNoLines(image.name) {
		image.debug = file.debugInfo()
	}
}

// needsNoLines picks the modules that are in every stack and are slow to inflate. In ours,
// lines would also put our inlined helpers above the function that the program called.
func needsNoLines(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, "libhsasan.") || strings.HasPrefix(name, "libc.so")
}

func (mod *module) wasReplaced() bool {
	if mod.info == nil {
		return false
	}
	now, err := os.Stat(mod.image.name)
	return err != nil || !os.SameFile(mod.info, now)
}

func (mod *module) frames(m *mapping, address uint64) report.Stack {
	vaddr := address - m.base
	if mod.file != nil {
		if exact, ok := mod.file.address(address - m.start + m.offset); ok {
			vaddr = exact
		}
	}
	return mod.image.Frames(report.Address(address), vaddr)
}

// openDeleted tries the names that the kernel keeps for a file that has lost its own.
func openDeleted(m *mapping) *elfFile {
	descriptors, _ := filepath.Glob("/proc/thread-self/fd/*")
	for _, link := range append([]string{m.link(), "/proc/thread-self/exe"}, descriptors...) {
		if target, _ := os.Readlink(link); target == m.path {
			if file := openELF(link); file != nil {
				return file
			}
		}
	}
	return nil
}

// openELF maps a file for the life of the process, which needs no descriptor kept open.
func openELF(path string) *elfFile {
	// Checked before opening: to open a device or a pipe may block.
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil
	}
	parsed := parseELF(data)
	if parsed == nil {
		_ = unix.Munmap(data)
	}
	return parsed
}
