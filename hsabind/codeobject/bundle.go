package codeobject

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// bundleMagic starts a clang offload bundle. A count follows, then for each entry its offset
// from the bundle's start, its size, and its ID with the ID's length first; all are 64-bit.
const bundleMagic = "__CLANG_OFFLOAD_BUNDLE__"

const (
	maxBundleEntries = 1024
	maxBundleID      = 1024
)

// readBundle lists the device entries of a bundle of at most limit bytes. Their offsets count
// from its start. It reads only the table, and also returns the bundle's length.
func readBundle(source io.Reader, limit uint64) (entries []Entry, length uint64, err error) {
	reader := bufio.NewReaderSize(source, 1024)
	start := make([]byte, len(bundleMagic)+8)
	if err := readFull(reader, start); err != nil {
		return nil, 0, err
	}
	if string(start[:len(bundleMagic)]) != bundleMagic {
		return nil, 0, errors.New("not an offload bundle")
	}
	count := le.Uint64(start[len(bundleMagic):])
	if count > maxBundleEntries {
		return nil, 0, fmt.Errorf("%d entries, over the limit of %d", count, maxBundleEntries)
	}
	table := uint64(len(start))
	for range count {
		entry, id, err := readBundleEntry(reader)
		if err != nil {
			return nil, 0, err
		}
		if !fits(entry.offset, entry.Size, limit) {
			return nil, 0, fmt.Errorf("entry %q lies past the end", id)
		}
		table += 3*8 + uint64(len(id))
		length = max(length, entry.offset+entry.Size)
		if target, ok := bundleTarget(id); ok && entry.Size > 0 {
			entry.Target = target
			entries = append(entries, entry)
		}
	}
	return entries, max(length, table), nil
}

func readBundleEntry(reader io.Reader) (Entry, string, error) {
	var fields [3 * 8]byte
	if err := readFull(reader, fields[:]); err != nil {
		return Entry{}, "", err
	}
	idLength := le.Uint64(fields[16:])
	if idLength > maxBundleID {
		return Entry{}, "", fmt.Errorf("an ID of %d bytes, over the limit of %d", idLength, maxBundleID)
	}
	id := make([]byte, idLength)
	err := readFull(reader, id)
	return Entry{offset: le.Uint64(fields[:]), Size: le.Uint64(fields[8:])}, string(id), err
}

// bundleTarget reads an ID such as "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+". The number of
// dashes before the target differs between compilers.
func bundleTarget(id string) (Target, bool) {
	_, target, ok := strings.Cut(id, "-amd-amdhsa-")
	return ParseTarget(strings.TrimPrefix(strings.TrimPrefix(target, "unknown-"), "-")), ok
}

func readFull(reader io.Reader, buffer []byte) error {
	_, err := io.ReadFull(reader, buffer)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
