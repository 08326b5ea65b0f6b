package codeobject

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Library is a shared library that a program is linked with, directly or not.
type Library struct {
	Name     string // as it was asked for
	Path     string // empty if it was not found
	NeededBy string // the path of the first file to ask
}

// Libraries lists a program's libraries in the order that ld.so would load them, LD_PRELOAD's first.
// Unlike ldd it runs nothing. It reads ld.so.conf and not its cache, and cannot see dlopen calls.
func Libraries(path string, getenv func(string) string) ([]Library, error) {
	resolved, err := filepath.EvalSymlinks(path) // a program's $ORIGIN follows links; a library's does not
	if err != nil {
		return nil, err
	}
	program, err := readModule(resolved)
	if err != nil {
		return nil, err
	}
	program.path = path
	program.needed = append(strings.Fields(strings.ReplaceAll(getenv("LD_PRELOAD"), ":", " ")), program.needed...)
	l := newLoader(program, getenv)
	for i := 0; i < len(l.modules); i++ {
		for _, name := range l.modules[i].needed {
			l.load(name, l.modules[i])
		}
	}
	return l.libraries, nil
}

// FindLibrary is the path that dlopen(name) would load in a program with no RPATH, or "".
func FindLibrary(name string, getenv func(string) string) string {
	program := &module{origin: ".", header: elf.FileHeader{Class: elf.ELFCLASS64, Machine: elf.EM_X86_64}}
	if found := newLoader(program, getenv).search(name, program); found != nil {
		return found.path
	}
	return ""
}

type loader struct {
	libraryPath []string
	system      func() []string
	modules     []*module
	known       map[string]bool // names asked for, and sonames loaded
	libraries   []Library
}

func newLoader(program *module, getenv func(string) string) *loader {
	return &loader{
		libraryPath: program.directories(strings.ReplaceAll(getenv("LD_LIBRARY_PATH"), ";", ":")),
		system:      sync.OnceValue(systemDirectories),
		modules:     []*module{program},
		known:       map[string]bool{},
	}
}

func (l *loader) load(name string, requester *module) {
	if l.known[name] {
		return
	}
	l.known[name] = true
	library := Library{Name: name, NeededBy: requester.path}
	if found := l.search(name, requester); found != nil {
		if slices.ContainsFunc(l.modules, func(m *module) bool { return os.SameFile(m.identity, found.identity) }) {
			return
		}
		found.parent, library.Path = requester, found.path
		l.known[found.soname] = true
		l.modules = append(l.modules, found)
	}
	l.libraries = append(l.libraries, library)
}

func (l *loader) search(name string, requester *module) *module {
	if strings.Contains(name, "/") {
		return requester.compatible(requester.expand(name))
	}
	var inherited []string
	for m := requester; m != nil && requester.runpath == nil; m = m.parent {
		inherited = append(inherited, m.rpath...)
	}
	for _, directory := range slices.Concat(inherited, l.libraryPath, requester.runpath, l.system()) {
		// filepath.Join would resolve ".." wrongly after a symbolic link.
		if found := requester.compatible(strings.TrimSuffix(directory, "/") + "/" + name); found != nil {
			return found
		}
	}
	return nil
}

// module is what the dynamic section says about one file.
type module struct {
	path, origin, soname   string
	needed, rpath, runpath []string
	header                 elf.FileHeader
	identity               os.FileInfo
	parent                 *module
}

func readModule(path string) (*module, error) {
	file, _, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	parsed, err := elf.NewFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, ErrUnknownFormat)
	}
	m := &module{path: path, origin: ".", header: parsed.FileHeader}
	if slash := strings.LastIndexByte(path, '/'); slash >= 0 {
		m.origin = path[:slash]
	}
	if m.identity, err = file.Stat(); err != nil {
		return nil, err
	}
	if m.needed, err = parsed.DynString(elf.DT_NEEDED); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	value := func(tag elf.DynTag) string {
		values, _ := parsed.DynString(tag) // it would have failed above
		return strings.Join(values, ":")
	}
	m.soname = value(elf.DT_SONAME)
	if m.runpath = m.directories(value(elf.DT_RUNPATH)); m.runpath == nil {
		m.rpath = m.directories(value(elf.DT_RPATH))
	}
	return m, nil
}

// compatible reads the library at path, or returns nil if ld.so would pass over it.
func (m *module) compatible(path string) *module {
	library, err := readModule(path)
	if err != nil || library.header.Class != m.header.Class || library.header.Machine != m.header.Machine {
		return nil
	}
	return library
}

func (m *module) directories(list string) []string {
	directories := filepath.SplitList(list)
	if len(directories) == 0 {
		return nil
	}
	for i, directory := range directories {
		if directories[i] = m.expand(directory); directory == "" {
			directories[i] = "."
		}
	}
	return directories
}

func (m *module) expand(path string) string {
	const lib, platform = "lib/x86_64-linux-gnu", "x86_64"
	return strings.NewReplacer("$ORIGIN", m.origin, "${ORIGIN}", m.origin, "$LIB", lib, "${LIB}", lib,
		"$PLATFORM", platform, "${PLATFORM}", platform).Replace(path)
}

func systemDirectories() []string {
	return append(configuredDirectories("/etc/ld.so.conf", map[string]bool{}),
		"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib")
}

func configuredDirectories(path string, seen map[string]bool) []string {
	content, err := os.ReadFile(path)
	if err != nil || seen[path] {
		return nil
	}
	seen[path] = true
	var directories []string
	for line := range strings.Lines(string(content)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		if words[0] != "include" {
			directories = append(directories, strings.TrimSpace(line))
			continue
		}
		for _, pattern := range words[1:] {
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(filepath.Dir(path), pattern)
			}
			matches, _ := filepath.Glob(pattern) // a bad pattern includes nothing
			for _, match := range matches {
				directories = append(directories, configuredDirectories(match, seen)...)
			}
		}
	}
	return directories
}
