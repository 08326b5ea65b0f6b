package python

// These decode a code object's co_linetable. They return 0 for an instruction that has no line.
// Objects/lnotab_notes.txt and InternalDocs/code_objects.md, in CPython, describe the two formats.

// lineIn310 reads pairs of a length in bytes and a change of line.
func lineIn310(table []byte, line, instruction int) int {
	const noLine, instructionSize = -128, 2
	for end := 0; len(table) >= 2; table = table[2:] {
		change := int(int8(table[1]))
		if change != noLine {
			line += change
		}
		if end += int(table[0]); instruction*instructionSize < end {
			if change == noLine {
				return 0
			}
			return line
		}
	}
	return 0
}

// lineSince311 reads entries whose first byte, alone, has its top bit set.
func lineSince311(table []byte, line, instruction int) int {
	const sameLine, noColumn, long, noLine = 10, 13, 14, 15
	end := 0
	for i, first := range table {
		if first&0x80 == 0 {
			continue
		}
		form := int(first >> 3 & 15)
		switch {
		case form == noColumn, form == long:
			line += signedVarint(table[i+1:])
		case form >= sameLine && form < noColumn:
			line += form - sameLine
		}
		if end += int(first&7) + 1; instruction < end {
			if form == noLine {
				return 0
			}
			return line
		}
	}
	return 0
}

// signedVarint reads six bits a byte, the lowest first. The number's lowest bit is its sign.
func signedVarint(data []byte) int {
	const more, longest = 64, 6
	value := 0
	for i, b := range data[:min(len(data), longest)] {
		if value |= int(b&(more-1)) << (6 * i); b&more == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
