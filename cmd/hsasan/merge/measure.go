package merge

import "bytes"

// measure finds where the object or list at the start of data ends, and counts the items of its lists.
// It stops early past the most that is allowed, and at the end of a line that is cut short.
func measure(data []byte, most int) (size, items int) {
	const maxDepth = 10_000 // encoding/json refuses more
	var open []byte
	for size < len(data) {
		c := data[size]
		size++
		switch c {
		case '"':
			length, closed := stringLength(data[size:])
			if size += length; !closed {
				return size, items
			}
		case '{', '[':
			open = append(open, c)
		case '}', ']':
			open = open[:max(0, len(open)-1)]
		case '\n':
			if data[0] == '{' && bytes.HasPrefix(data[size:], lineStart) {
				return size, items
			}
		}
		if c == '[' || c == ',' && bytes.HasSuffix(open, []byte("[")) {
			items++
		}
		if len(open) == 0 || len(open) > maxDepth || items > most {
			break
		}
	}
	return size, items
}

// stringLength measures the rest of a string, with its closing quote.
func stringLength(data []byte) (length int, closed bool) {
	for escaped := false; length < len(data) && data[length] != '\n'; length++ {
		if data[length] == '"' && !escaped {
			return length + 1, true
		}
		escaped = !escaped && data[length] == '\\'
	}
	return length, false
}
