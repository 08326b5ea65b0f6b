// Package fatbin says what is wrong with the wrapper and bundle that a program registers with HIP.
// cbridge/registration_image.c has already found that something is, without starting Go.
package fatbin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"

	"github.com/hsasan/hsasan/internal/cabi"
)

// Memory returns the bytes from an address to the end of its loaded segment or mapping: none, if it is not readable.
type Memory func(address uint64) []byte

// Flaw is a mistake in a wrapper or in the bundle that it points to.
type Flaw struct {
	Problem cabi.Problem // NoProblem, BadWrapper or BadBundle
	Address uint64
	Text    string
}

const (
	cudaMagic = 0x466243b1

	wrapperSize     = 16 // the magic, the version and the bundle's address
	bundleMagic     = "__CLANG_OFFLOAD_BUNDLE__"
	compressedMagic = "CCOB"
	headerSize      = len(bundleMagic) + 8 // and the number of entries
	entrySize       = 3 * 8                // an offset, a size and the length of the ID that follows
)

var le = binary.LittleEndian

// Inspect finds the first flaw. A newer HIP may know other magics and versions, so ask about a
// wrapper that has one only after HIP has refused it.
func Inspect(memory Memory, address uint64) Flaw {
	wrapper := memory(address)
	if len(wrapper) < wrapperSize {
		return Flaw{cabi.BadWrapper, address, "it is not readable"}
	}
	magic, version, bundle := le.Uint32(wrapper), le.Uint32(wrapper[4:]), le.Uint64(wrapper[8:])
	switch {
	case magic == cudaMagic:
		return Flaw{cabi.BadWrapper, address, fmt.Sprintf("its magic is %#x, which is CUDA's, not HIP's %#x", magic, cabi.WrapperMagic)}
	case magic != cabi.WrapperMagic:
		return Flaw{cabi.BadWrapper, address, fmt.Sprintf("its magic is %#x, not HIP's %#x", magic, cabi.WrapperMagic)}
	case version != cabi.WrapperVersion:
		return Flaw{cabi.BadWrapper, address, fmt.Sprintf("it has version %d, not %d", version, cabi.WrapperVersion)}
	}
	if text := bundleFlaw(memory(bundle)); text != "" {
		return Flaw{cabi.BadBundle, bundle, text}
	}
	return Flaw{}
}

func bundleFlaw(bundle []byte) string {
	switch {
	case len(bundle) < headerSize:
		return "it is not readable"
	case bytes.HasPrefix(bundle, []byte(bundleMagic)):
		return tableFlaw(bundle)
	case bytes.HasPrefix(bundle, []byte(compressedMagic)):
		// Only these versions are known to state their size.
		total := map[uint16]uint64{2: uint64(le.Uint32(bundle[8:])), 3: le.Uint64(bundle[8:])}[le.Uint16(bundle[4:])]
		if total > uint64(len(bundle)) {
			return "its compressed data runs past the end of the file's data"
		}
	case !bytes.HasPrefix(bundle, []byte(elf.ELFMAG)):
		return "it has no bundle's magic string"
	}
	return ""
}

func tableFlaw(bundle []byte) string {
	count, table, length := le.Uint64(bundle[len(bundleMagic):]), bundle[headerSize:], uint64(len(bundle))
	if count > cabi.MaxBundleEntries {
		return "it claims an impossible number of entries"
	}
	for range count {
		if len(table) < entrySize || le.Uint64(table[16:]) > uint64(len(table)-entrySize) {
			return "its table runs past the end of the file's data"
		}
		offset, size, idLength := le.Uint64(table), le.Uint64(table[8:]), le.Uint64(table[16:])
		if size > 0 && (offset > length || size > length-offset) {
			return "a code object runs past the end of the file's data"
		}
		table = table[entrySize+idLength:]
	}
	return ""
}
