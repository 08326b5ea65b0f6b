package python

import (
	"fmt"

	"github.com/hsasan/hsasan/hsabind"
)

type offset = hsabind.Address

// layout says where a release of CPython keeps what a stack is read from.
type layout struct {
	minor int

	header       offset // the size of PyObject, whose last word is the type
	asciiSize    offset // of PyASCIIObject
	compactSize  offset // of PyCompactUnicodeObject
	stringKindAt uint   // the first bit of a string's kind in its state

	current   offset // in PyThreadState
	viaCFrame bool   // that points to a _PyCFrame, which has the frame at inCFrame
	inCFrame  offset

	previous, code, instruction offset // in a frame
	owner                       offset // or 0, in a release with no frames of the interpreter's own
	copyIndex                   offset // or 0, unless threads have their own copies of the bytecode

	file, name, lines, firstLine, bytecode, copies offset // in PyCodeObject
}

// layoutOf takes what Py_GetVersion says, and _PyRuntime. It reports false for a release that cannot be read.
func layoutOf(version string, runtime hsabind.Address) (layout, bool) {
	var minor int
	if _, err := fmt.Sscanf(version, "3.%d", &minor); err != nil || minor < 10 {
		return layout{}, false
	}
	l := layout{minor: minor, header: 16, asciiSize: 48, compactSize: 72, stringKindAt: 2}
	switch minor {
	case 10:
		l.current, l.previous, l.code, l.instruction = 24, 24, 32, 96
		l.file, l.name, l.lines, l.firstLine = 104, 112, 120, 40
	case 11:
		l.current, l.viaCFrame, l.inCFrame, l.previous, l.code, l.instruction = 56, true, 8, 48, 32, 56
		l.file, l.name, l.lines, l.firstLine, l.bytecode = 112, 128, 136, 72, 184
	case 12:
		l.asciiSize, l.compactSize = 40, 56
		l.current, l.viaCFrame, l.previous, l.code, l.instruction, l.owner = 56, true, 8, 0, 56, 70
		l.file, l.name, l.lines, l.firstLine, l.bytecode = 112, 128, 136, 68, 192
	default:
		found := false
		hsabind.Try(func() { found = l.readDebugOffsets(runtime) })
		return l, found
	}
	return l, true
}

// readDebugOffsets reads _Py_DebugOffsets, with which _PyRuntime starts since 3.13. Each release moves its parts.
// A later one than is known here is tried as the newest, and gives no frames if its objects then have the wrong types.
func (l *layout) readDebugOffsets(runtime hsabind.Address) bool {
	const word, freeThreadedAt = 8, 16
	if string(hsabind.SliceAt[byte](runtime, word)) != "xdebugpy" {
		return false
	}
	at := func(field offset) offset { return *hsabind.At[offset](runtime + field) }
	var current, frame, code, object offset
	switch l.minor {
	case 13:
		current, frame, code, object = 184, 224, 272, 352
	case 14:
		current, frame, code, object = 208, 248, 312, 400
	default:
		current, frame, code, object = 208, 312, 376, 464
	}
	l.current, l.header = at(current), at(object+word)+word
	l.asciiSize, l.compactSize = l.header+24, l.header+40
	l.previous, l.code, l.instruction, l.owner = at(frame+word), at(frame+2*word), at(frame+3*word), at(frame+5*word)
	l.file, l.name, l.lines, l.firstLine = at(code+word), at(code+3*word), at(code+4*word), at(code+5*word)
	l.bytecode = at(code + 9*word)
	if l.minor >= 14 && at(freeThreadedAt) != 0 {
		l.copyIndex, l.copies, l.stringKindAt = at(frame+7*word), at(code+10*word), 8
	}
	return true
}
