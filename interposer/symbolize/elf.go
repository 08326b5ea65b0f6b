package symbolize

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"strings"
)

// maxInflatedBytes bounds the memory that one compressed section may take.
const maxInflatedBytes = 1 << 30

type elfFile struct {
	*elf.File
	data []byte
}

// parseELF returns nil for anything but a 64-bit little-endian ELF file.
func parseELF(data []byte) (parsed *elfFile) {
	attempt(func() {
		file, err := elf.NewFile(bytes.NewReader(data))
		if err == nil && file.Class == elf.ELFCLASS64 && file.Data == elf.ELFDATA2LSB {
			parsed = &elfFile{file, data}
		}
	})
	return parsed
}

// content copies only what is compressed, so that a huge library costs only the pages that are read.
// Relocations are left alone: in a linked file the linker has applied those of debug sections.
func (f *elfFile) content(section *elf.Section) []byte {
	switch size := uint64(len(f.data)); {
	case section == nil || section.Type == elf.SHT_NOBITS:
		return nil
	case section.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(section.Name, ".zdebug"):
		return inflate(section)
	case section.Offset > size || section.FileSize > size-section.Offset:
		return nil
	}
	return f.data[section.Offset:][:section.FileSize]
}

func inflate(section *elf.Section) []byte {
	reader := section.Open() // which sets the size of a .zdebug section
	if section.Size > maxInflatedBytes {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(reader, int64(section.Size)))
	if err != nil {
		return nil
	}
	return data
}

func (f *elfFile) debugSection(name string) *elf.Section {
	if section := f.Section(".debug_" + name); section != nil {
		return section
	}
	return f.Section(".zdebug_" + name)
}

// address returns the virtual address of a byte of code in the file.
func (f *elfFile) address(offset uint64) (uint64, bool) {
	for _, segment := range f.Progs {
		if segment.Type == elf.PT_LOAD && offset-segment.Off < segment.Filesz {
			return segment.Vaddr + offset - segment.Off, true
		}
	}
	return 0, false
}

// symbolTable is searched in place: a report needs a few symbols of perhaps a million.
type symbolTable struct{ entries, names []byte }

func (f *elfFile) symbols() symbolTable {
	for _, kind := range []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM} {
		if section := f.SectionByType(kind); section != nil && int(section.Link) < len(f.Sections) {
			return symbolTable{f.content(section), f.content(f.Sections[section.Link])}
		}
	}
	return symbolTable{}
}

// find names the function that holds address. The nearest symbol before it will not do: in a
// stripped library that is some other, exported, function.
func (t symbolTable) find(address uint64) string {
	var found string
	for entries := t.entries; len(entries) >= elf.Sym64Size; entries = entries[elf.Sym64Size:] {
		name, info := binary.LittleEndian.Uint32(entries), entries[4]
		start, size := binary.LittleEndian.Uint64(entries[8:]), binary.LittleEndian.Uint64(entries[16:])
		if address-start >= size || elf.ST_TYPE(info) != elf.STT_FUNC || int(name) >= len(t.names) {
			continue
		}
		found, _, _ = strings.Cut(cString(t.names[name:]), "@")
		if elf.ST_BIND(info) == elf.STB_GLOBAL {
			break
		}
	}
	return found
}

func cString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}
