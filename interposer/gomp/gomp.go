// Package gomp gives the variables of GCC's OpenMP target constructs device buffers of their own.
//
// libgomp packs all that one construct maps into one buffer, where an overrun lands in the next
// variable unseen. A variable that an enclosing data region has mapped stays where it is,
// so a region around the construct for each variable separates them and changes nothing else.
package gomp

import "slices"

// BufferAlignment is the alignment that device buffers must have for Separable's entries to need no slack.
const BufferAlignment = 16

// Kind is a map kind of GCC's gomp-constants.h, with the logarithm of the alignment in its upper byte.
type Kind uint16

// Map is one entry of a construct's list.
type Map struct {
	Address, Size uintptr
	Kind          Kind
}

const (
	toFrom            = 0x03
	pointer           = 0x04
	pointerSet        = 0x05
	firstPrivate      = 0x0c
	firstPrivateInt   = 0x0d
	useDevicePointer  = 0x0e
	zeroLengthSection = 0x0f
	alwaysTo          = 0x11
	alwaysToFrom      = 0x13
	structure         = 0x1c
	alwaysPointer     = 0x1d
	attach            = 0x50
	implicit          = 0x60

	pointerSize = 8
	// Each pair of entries is compared, so a longer list is left as it is.
	maxMaps = 1024
)

func (k Kind) isData() bool {
	code := uint8(k)
	return code <= toFrom || code&^toFrom == implicit || code >= alwaysTo && code <= alwaysToFrom
}

// extent returns how many bytes at its address an entry maps, and false for a kind that is not known.
func (m Map) extent() (uintptr, bool) {
	switch code := uint8(m.Kind); {
	case m.Kind.isData(), code == pointerSet:
		return m.Size, true
	case code == pointer, code == alwaysPointer:
		return pointerSize, true // their size is a bias
	default:
		return 0, slices.Contains([]uint8{firstPrivate, firstPrivateInt, useDevicePointer, zeroLengthSection, structure, attach}, code)
	}
}

// Separable returns the entries that can each be mapped by a region of their own, before the rest.
// It leaves out what libgomp must see together: members of a structure, and entries that overlap.
func Separable(maps []Map) []Map {
	if len(maps) > maxMaps || slices.ContainsFunc(maps, func(m Map) bool { _, known := m.extent(); return !known }) {
		return nil
	}
	var separable []Map
	for i := 0; i < len(maps); i++ {
		switch m := maps[i]; {
		case uint8(m.Kind) == structure:
			i += int(min(m.Size, maxMaps)) // its size is the number of members that follow
		case m.Kind.isData() && m.Address != 0 && m.Size != 0 && !overlapsAnother(maps, i):
			if uint64(1)<<(m.Kind>>8) <= BufferAlignment {
				m.Kind &= 0xff // libgomp would add slack for aligning, which hides small overruns
			}
			separable = append(separable, m)
		}
	}
	return separable
}

func overlapsAnother(maps []Map, index int) bool {
	m := maps[index]
	for i, other := range maps {
		size, _ := other.extent()
		if i != index && size != 0 && other.Address < m.Address+m.Size && m.Address < other.Address+size {
			return true
		}
	}
	return false
}

// WithoutSlack returns the size of the variable that libgomp is mapping, if it is for that that it asks
// the runtime for size bytes. It adds room to align a buffer that is aligned already.
func WithoutSlack(size, variable uint64) uint64 {
	const slack = 7
	if variable != 0 && size == variable+slack {
		return variable
	}
	return size
}
