package lanewise

import "unsafe"

const lineSize = 64

// CopyLines copies some lines of after, and gives their DifferingBytes from those of before.
func CopyLines(to []byte, differing []uint64, before, after []byte) {
	size := len(differing) * lineSize
	if to, before, after = to[:size], before[:size], after[:size]; useAVX2 && size > 0 {
		copyLinesAVX2(&to[0], &differing[0], &before[0], &after[0], size)
		return
	}
	for i := range differing {
		differing[i] = differingBytesPortable((*[lineSize]byte)(before[i*lineSize:]), (*[lineSize]byte)(after[i*lineSize:]))
	}
	copy(to, after)
}

// Rows are evenly spaced stretches of lines.
type Rows struct{ Lines, Count, Pitch int }

// AddChanges adds the DifferingBytes of each line of some rows to a set. Before and after need only the capacity for them.
func AddChanges(differing []uint64, before, after []byte, rows Rows) {
	for n := range rows.Count {
		for line := range rows.Lines {
			at := n*rows.Pitch + line*lineSize
			differing[n*rows.Lines+line] |= DifferingBytes((*[lineSize]byte)(before[at:at+lineSize]), (*[lineSize]byte)(after[at:at+lineSize]))
		}
	}
}

// The next two write past the CPU's caches, so that what is kept just in case does not push out a kernel's own data.
// Such stores reach other cores by the next locked instruction, as in any hand-over between goroutines.

func canStreamTo[T any](memory []T) bool {
	return useAVX2 && len(memory) > 0 && uintptr(unsafe.Pointer(&memory[0]))%lineSize == 0
}

// StreamChanges is CopyLines for each of some rows, which it puts one after another. It takes them as AddChanges does.
func StreamChanges(to []byte, differing []uint64, before, after []byte, rows Rows) {
	size := rows.Lines * lineSize
	reach := (rows.Count-1)*rows.Pitch + size
	if to, differing, before, after = to[:rows.Count*size], differing[:rows.Count*rows.Lines], before[:reach], after[:reach]; canStreamTo(to) {
		streamChangesAVX2(&to[0], &differing[0], &before[0], &after[0], size, rows.Count, rows.Pitch)
		return
	}
	for n := range rows.Count {
		CopyLines(to[n*size:], differing[n*rows.Lines:][:rows.Lines], before[n*rows.Pitch:], after[n*rows.Pitch:])
	}
}

const lineDwords = lineSize / 4

// InWholeLines lengthens a register's first lanes to that. No wave ends within a line.
func InWholeLines(lanes []uint32) []uint32 { return lanes[:(len(lanes)+lineDwords-1)&^(lineDwords-1)] }

// StreamSums fills some dwords with others, plus a constant.
func StreamSums(to, from []uint32, added uint32) {
	if from = from[:len(to)]; canStreamTo(to) && len(to)%lineDwords == 0 {
		streamSumsAVX2(&to[0], &from[0], 4*len(to), added)
		return
	}
	for i := range to {
		to[i] = from[i] + added
	}
}

//go:noescape
func copyLinesAVX2(to *byte, differing *uint64, before, after *byte, size int)

//go:noescape
func streamChangesAVX2(to *byte, differing *uint64, before, after *byte, size, count, pitch int)

//go:noescape
func streamSumsAVX2(to, from *uint32, size int, added uint32)
