package lanewise

// DifferingLines is DifferingBytes for each of some lines.
func DifferingLines(differing []uint64, a, b []byte) {
	const lineSize = 64
	size := len(differing) * lineSize
	if a, b = a[:size], b[:size]; useAVX2 && size > 0 {
		differingLinesAVX2(&differing[0], &a[0], &b[0], size)
		return
	}
	for i := range differing {
		differing[i] = differingBytesPortable((*[lineSize]byte)(a[i*lineSize:]), (*[lineSize]byte)(b[i*lineSize:]))
	}
}

//go:noescape
func differingLinesAVX2(differing *uint64, a, b *byte, size int)
