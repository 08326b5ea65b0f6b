package lanewise

// CopyLines copies some lines of after, and gives their DifferingBytes from those of before.
func CopyLines(to []byte, differing []uint64, before, after []byte) {
	const lineSize = 64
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

//go:noescape
func copyLinesAVX2(to *byte, differing *uint64, before, after *byte, size int)
