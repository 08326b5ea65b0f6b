package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strings"
)

// This file reads ELF in place. debug/elf would copy each section and allocate for each symbol,
// and programs load code objects with thousands of kernels.

const (
	// elfMagic starts a 64-bit little-endian ELF file for the AMDGPU HSA ABI.
	elfMagic = "\x7fELF\x02\x01\x01\x40"

	elfHeaderSize     = 64
	sectionHeaderSize = 64
	programHeaderSize = 56
)

var le = binary.LittleEndian

var errTruncated = errors.New("a table or section lies past the end")

// header is the ELF header of a code object.
type header elf.Header64

func readHeader(data []byte) (header, error) {
	var h header
	if _, err := binary.Decode(data, le, &h); err != nil ||
		string(data[:len(elfMagic)]) != elfMagic || elf.Machine(h.Machine) != elf.EM_AMDGPU {
		return header{}, errors.New("not an AMDGPU code object")
	}
	return h, nil
}

func (h header) version() int { return int(h.Ident[elf.EI_ABIVERSION]) + 2 }

func (h header) target() Target { return targetFromFlags(h.Flags, h.version()) }

// image is a code object's bytes and section table.
type image struct {
	header   header
	data     []byte
	sections []elf.Section64
}

func readImage(data []byte) (*image, error) {
	h, err := readHeader(data)
	if err != nil {
		return nil, err
	}
	if h.version() < 3 {
		return nil, fmt.Errorf("version %d: %w", h.version(), errors.ErrUnsupported)
	}
	sections, err := readTable[elf.Section64](data, h.Shoff, h.Shnum, sectionHeaderSize)
	return &image{header: h, data: data, sections: sections}, err
}

func readTable[Row any](data []byte, offset uint64, count uint16, rowSize uint64) ([]Row, error) {
	raw, err := cut(data, offset, uint64(count)*rowSize)
	if err != nil {
		return nil, err
	}
	rows := make([]Row, count)
	_, err = binary.Decode(raw, le, rows)
	return rows, err
}

func cut(data []byte, offset, size uint64) ([]byte, error) {
	if !fits(offset, size, uint64(len(data))) {
		return nil, errTruncated
	}
	return data[offset : offset+size : offset+size], nil
}

// fits reports whether [offset, offset+size) lies in [0, total), without overflowing.
func fits(offset, size, total uint64) bool { return offset <= total && size <= total-offset }

func (m *image) content(section *elf.Section64) ([]byte, error) {
	return cut(m.data, section.Off, section.Size)
}

// stringTable is a copy of a string section. Names are slices of it, and so cost no allocation.
type stringTable string

// maxNameLength bounds the search for a name's end. Mangled template names reach tens of kilobytes.
const maxNameLength = 1 << 18

func (m *image) stringTable(index uint32) (stringTable, error) {
	if int(index) >= len(m.sections) {
		return "", errTruncated
	}
	content, err := m.content(&m.sections[index])
	return stringTable(content), err
}

func (t stringTable) at(offset uint32) string {
	start := min(int(offset), len(t))
	name, _, _ := strings.Cut(string(t[start:min(start+maxNameLength, len(t))]), "\x00")
	return name
}

// symbol is a symbol defined in a loaded section.
type symbol struct {
	name          string
	kind          elf.SymType
	address, size uint64
	section       *elf.Section64
}

// symbols reads the full symbol table, or the dynamic one of a stripped object.
func (m *image) symbols() (iter.Seq[symbol], error) {
	var table *elf.Section64
	for i := range m.sections {
		kind := elf.SectionType(m.sections[i].Type)
		if kind == elf.SHT_SYMTAB || kind == elf.SHT_DYNSYM && table == nil {
			table = &m.sections[i]
		}
	}
	if table == nil {
		return nil, errors.New("no symbol table")
	}
	rows, err := m.content(table)
	if err != nil {
		return nil, err
	}
	names, err := m.stringTable(table.Link)
	if err != nil {
		return nil, err
	}
	return func(yield func(symbol) bool) {
		for row := rows; len(row) >= elf.Sym64Size; row = row[elf.Sym64Size:] {
			index := int(le.Uint16(row[6:]))
			if index >= len(m.sections) || elf.SectionFlag(m.sections[index].Flags)&elf.SHF_ALLOC == 0 {
				continue
			}
			if !yield(symbol{
				name:    names.at(le.Uint32(row)),
				kind:    elf.ST_TYPE(row[4]),
				address: le.Uint64(row[8:]),
				size:    le.Uint64(row[16:]),
				section: &m.sections[index],
			}) {
				return
			}
		}
	}, nil
}

// bytesOf is the symbol's initial content.
func (m *image) bytesOf(s symbol) ([]byte, error) {
	content, err := m.content(s.section)
	if err != nil {
		return nil, err
	}
	return cut(content, s.address-s.section.Addr, s.size)
}
