package main

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
)

// deferredRelocations is the struct of relocate.c.
type deferredRelocations struct {
	Table, Count               uint64
	ReadOnlyStart, ReadOnlyEnd uint64
}

// deferRelocations hides the relocations of Go's data from the dynamic linker, and leaves them to
// relocate.c. They dirty some two hundred pages, which is most of what the library would cost a
// process that never uses a GPU.
func (l *library) deferRelocations() error {
	variable, err := l.variable("hsasan_deferred_relocations")
	if err != nil {
		return err
	}
	var deferred deferredRelocations
	if _, err := binary.Decode(variable, binary.LittleEndian, &deferred); err != nil || deferred.Count > 0 {
		return err
	}
	if l.Section(".relr.dyn") != nil {
		return errors.New("its relocations are packed; link with -z nopack-relative-relocs")
	}
	table := l.section(".rela.dyn")
	relocations := make([]elf.Rela64, len(table)/binary.Size(elf.Rela64{}))
	if _, err := binary.Decode(table, binary.LittleEndian, relocations); err != nil {
		return err
	}
	later := slices.DeleteFunc(slices.Clone(relocations), func(r elf.Rela64) bool { return !l.canWait(r) })
	if len(later) == 0 {
		return errors.New("no relocations in Go's sections: was it linked with defer.ld?")
	}
	if _, err := binary.Encode(table, binary.LittleEndian, append(later, slices.DeleteFunc(relocations, l.canWait)...)); err != nil {
		return err
	}

	deferred.Table, deferred.Count = l.Section(".rela.dyn").Addr, uint64(len(later))
	for _, segment := range l.Progs {
		if segment.Type == elf.PT_GNU_RELRO {
			const page = 4096 // the dynamic linker rounds both ends down
			deferred.ReadOnlyStart, deferred.ReadOnlyEnd = segment.Vaddr&^(page-1), (segment.Vaddr+segment.Memsz)&^(page-1)
		}
	}
	l.skipRelocations(deferred.Count)
	_, err = binary.Encode(variable, binary.LittleEndian, deferred)
	return err
}

func (l *library) canWait(r elf.Rela64) bool {
	return elf.R_X86_64(r.Info) == elf.R_X86_64_RELATIVE &&
		slices.ContainsFunc([]string{".go_relro", ".go_data", ".noptrdata", ".go.module"}, func(name string) bool {
			s := l.Section(name)
			return s != nil && r.Off-s.Addr < s.Size
		})
}

// skipRelocations makes the dynamic linker start that far into the table.
func (l *library) skipRelocations(count uint64) {
	size := count * uint64(binary.Size(elf.Rela64{}))
	changes := map[elf.DynTag]uint64{elf.DT_RELA: size, elf.DT_RELASZ: -size, elf.DT_RELACOUNT: -count}
	for entry := range slices.Chunk(l.section(".dynamic"), binary.Size(elf.Dyn64{})) {
		tag, value := elf.DynTag(binary.LittleEndian.Uint64(entry)), entry[8:]
		binary.LittleEndian.PutUint64(value, binary.LittleEndian.Uint64(value)+changes[tag])
	}
}
