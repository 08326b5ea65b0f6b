package codeobject

import (
	"bytes"
	"fmt"
	"io"
)

// maxEntries is the most code objects that one file may list.
const maxEntries = 1 << 20

// scanner finds bundles and bare code objects in parts of a file. Linkers join those of all the
// source files into one section, with padding between them and no index.
type scanner struct {
	file    io.ReaderAt
	entries []Entry
	buffer  []byte
}

// scan adds everything in [start, end) that begins with one of the magic strings.
func (s *scanner) scan(start, end uint64, magics ...string) error {
	for {
		position, magic, err := s.find(start, end, magics)
		if err != nil || magic == "" {
			return err
		}
		var found []Entry
		switch magic {
		case bundleMagic:
			found, start, err = s.plainBundle(position, end)
		case compressedMagic:
			found, start, err = s.compressedBundle(position, end)
		default:
			found, start = s.bareObject(position, end)
		}
		if err != nil {
			return fmt.Errorf("offload bundle at %#x: %w", position, err)
		}
		if len(s.entries)+len(found) > maxEntries {
			return fmt.Errorf("more than %d code objects", maxEntries)
		}
		for _, entry := range found {
			entry.Bundle = position
			s.entries = append(s.entries, entry)
		}
	}
}

// find returns the first magic string in [start, end) and its position, or "" if there is none.
func (s *scanner) find(start, end uint64, magics []string) (uint64, string, error) {
	const chunkSize, overlap = 16 << 10, uint64(len(bundleMagic))
	if s.buffer == nil {
		s.buffer = make([]byte, chunkSize+overlap)
	}
	for ; start < end; start += chunkSize {
		chunk := s.buffer[:min(chunkSize+overlap, end-start)]
		if err := readFull(window(s.file, start, end-start), chunk); err != nil {
			return 0, "", err
		}
		first, found := chunkSize, ""
		for _, magic := range magics {
			if i := bytes.Index(chunk, []byte(magic)); i >= 0 && i < first {
				first, found = i, magic
			}
		}
		if found != "" {
			return start + uint64(first), found, nil
		}
	}
	return 0, "", nil
}

func (s *scanner) plainBundle(start, end uint64) (entries []Entry, next uint64, err error) {
	entries, length, err := readBundle(window(s.file, start, end-start), end-start)
	for i := range entries {
		entries[i].offset += start
	}
	return entries, start + length, err
}

func (s *scanner) compressedBundle(start, end uint64) (entries []Entry, next uint64, err error) {
	compressed, err := readStream(s.file, start, end)
	if err != nil {
		return nil, 0, err
	}
	plain, err := compressed.open(s.file)
	if err != nil {
		return nil, 0, err
	}
	defer plain.Close()
	entries, _, err = readBundle(plain, compressed.plainSize)
	for i := range entries {
		entries[i].compressed = compressed
	}
	return entries, compressed.start + compressed.length, err
}

// bareObject takes a code object to end with its section table, as LLVM's linker writes it.
// It is looking in arbitrary data, so what does not fit is passed over.
func (s *scanner) bareObject(start, end uint64) (entries []Entry, next uint64) {
	var raw [elfHeaderSize]byte
	next = start + uint64(len(elfMagic))
	if readFull(window(s.file, start, end-start), raw[:]) != nil {
		return nil, next
	}
	h, err := readHeader(raw[:])
	table := uint64(h.Shnum) * sectionHeaderSize
	if err != nil || h.Shoff < elfHeaderSize || !fits(h.Shoff, table, end-start) {
		return nil, next
	}
	size := h.Shoff + table
	return []Entry{{Target: h.target(), Size: size, offset: start, bare: true}}, start + size
}

func window(file io.ReaderAt, start, size uint64) *io.SectionReader {
	return io.NewSectionReader(file, int64(start), int64(size))
}
