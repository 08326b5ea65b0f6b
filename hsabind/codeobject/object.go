// Package codeobject reads AMDGPU code objects, and finds them in programs and their libraries.
// It runs nothing, and treats its input as untrusted.
package codeobject

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"
)

// Address is an address as the ELF file gives it. The loader adds the code object's load delta.
type Address uint64

// Object describes one code object.
type Object struct {
	Target   Target
	Version  int       // of the code object format: 3 or later
	Kernels  []Kernel  // by descriptor address
	Globals  []Global  // by address
	Segments []Segment // the loaded ones

	HasDebugInfo bool // it has a line table
	Instrumented bool // it was built with -fsanitize=address
	Assembled    bool // its .comment section names a linker and no compiler

	// These are the functions behind malloc and free, or 0.
	Allocator, Deallocator Address
}

// Kernel is an entry point.
type Kernel struct {
	Name        string  // mangled, without ".kd"
	Descriptor  Address // what a dispatch packet's kernel_object points at
	KernargSize uint32  // from the descriptor; the oldest compilers leave it 0

	metadata *metadata
}

// Global is a data symbol.
type Global struct {
	Name    string // mangled
	Address Address
	Size    uint64 // includes the redzone in an instrumented object
	Section Section
}

// Section is the half-open range of a loaded section.
type Section struct {
	Start, End Address
	Writable   bool
}

// Segment is a loaded range.
type Segment struct {
	Address              Address
	Size                 uint64 // in memory
	Offset, FileSize     uint64
	Writable, Executable bool
}

// Function is the machine code of a kernel or device function.
type Function struct {
	Name string // mangled
	Code []byte
}

const (
	descriptorSuffix = ".kd"
	descriptorSize   = 64
)

// Parse reads a code object. The result holds copies of the names and metadata, and no reference to data.
func Parse(data []byte) (*Object, error) {
	object, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("code object: %w", err)
	}
	return object, nil
}

func parse(data []byte) (*Object, error) {
	m, err := readImage(data)
	if err != nil {
		return nil, err
	}
	object := &Object{Target: m.header.target(), Version: m.header.version()}
	if object.Segments, err = m.segments(); err != nil {
		return nil, err
	}
	if err := object.addOrigin(m); err != nil {
		return nil, err
	}
	if err := object.addSymbols(m); err != nil {
		return nil, err
	}
	slices.SortFunc(object.Kernels, func(a, b Kernel) int { return cmp.Compare(a.Descriptor, b.Descriptor) })
	slices.SortFunc(object.Globals, func(a, b Global) int { return cmp.Compare(a.Address, b.Address) })
	return object, nil
}

func (o *Object) addSymbols(m *image) error {
	symbols, err := m.symbols()
	if err != nil {
		return err
	}
	metadata, err := m.metadata()
	if err != nil {
		return err
	}
	for s := range symbols {
		if strings.HasPrefix(s.name, "__asan_") || s.name == "asan.module_ctor" {
			o.Instrumented = true
		}
		switch s.name {
		case "__ockl_dm_alloc":
			o.Allocator = Address(s.address)
		case "__ockl_dm_dealloc":
			o.Deallocator = Address(s.address)
		}
		if s.kind != elf.STT_OBJECT || s.size == 0 {
			continue
		}
		name, isKernel := strings.CutSuffix(s.name, descriptorSuffix)
		if !isKernel || s.size != descriptorSize {
			o.Globals = append(o.Globals, s.global())
			continue
		}
		descriptor, err := m.bytesOf(s)
		if err != nil {
			return err
		}
		o.Kernels = append(o.Kernels, Kernel{
			Name: name, Descriptor: Address(s.address), KernargSize: le.Uint32(descriptor[8:]), metadata: metadata,
		})
	}
	return nil
}

func (s symbol) global() Global {
	return Global{Name: s.name, Address: Address(s.address), Size: s.size, Section: Section{
		Start:    Address(s.section.Addr),
		End:      Address(s.section.Addr + s.section.Size),
		Writable: elf.SectionFlag(s.section.Flags)&elf.SHF_WRITE != 0,
	}}
}

func (m *image) segments() ([]Segment, error) {
	headers, err := readTable[elf.Prog64](m.data, m.header.Phoff, m.header.Phnum, programHeaderSize)
	var segments []Segment
	for _, h := range headers {
		if elf.ProgType(h.Type) == elf.PT_LOAD {
			flags := elf.ProgFlag(h.Flags)
			segments = append(segments, Segment{
				Address: Address(h.Vaddr), Size: h.Memsz, Offset: h.Off, FileSize: h.Filesz,
				Writable: flags&elf.PF_W != 0, Executable: flags&elf.PF_X != 0,
			})
		}
	}
	return segments, err
}

// addOrigin reads what the sections say of how the object was built.
func (o *Object) addOrigin(m *image) error {
	names, err := m.stringTable(uint32(m.header.Shstrndx))
	for i := range m.sections {
		switch names.at(m.sections[i].Name) {
		case ".debug_line":
			o.HasDebugInfo = true
		case ".comment":
			comment, _ := m.content(&m.sections[i]) // a damaged one says nothing
			comment = bytes.Trim(comment, "\x00")
			o.Assembled = bytes.HasPrefix(comment, []byte("Linker:")) && bytes.IndexByte(comment, 0) < 0
		}
	}
	return err
}

// KernelAt finds the kernel whose descriptor is at address, or returns nil.
func (o *Object) KernelAt(address Address) *Kernel {
	i, found := slices.BinarySearchFunc(o.Kernels, address, func(k Kernel, a Address) int { return cmp.Compare(k.Descriptor, a) })
	if !found {
		return nil
	}
	return &o.Kernels[i]
}

// Functions lists a code object's functions, whose Code is part of data.
func Functions(data []byte) ([]Function, error) {
	m, err := readImage(data)
	if err != nil {
		return nil, err
	}
	symbols, err := m.symbols()
	if err != nil {
		return nil, err
	}
	var functions []Function
	for s := range symbols {
		if s.kind == elf.STT_FUNC {
			code, err := m.bytesOf(s)
			if err != nil {
				return nil, err
			}
			functions = append(functions, Function{Name: s.name, Code: code})
		}
	}
	return functions, nil
}
