// Package python reads the Python stack of the calling thread, in CPython 3.10 and later.
//
// The thread has often released the GIL, so nothing here takes a lock of the interpreter's, calls into its objects or writes
// to them. A thread's frames stay as they are while it is in a call of ours, and they keep their code objects alive.
// Every read may fault, and every object's type is checked, so a release that is laid out otherwise just gives no frames.
package python

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// Symbols are the exports of CPython that are used.
type Symbols struct {
	Version, ThisThread          hsabind.Func    // Py_GetVersion, PyGILState_GetThisThreadState
	Runtime, CodeType, BytesType hsabind.Address // _PyRuntime, PyCode_Type, PyBytes_Type
	StringType                   hsabind.Address // PyUnicode_Type
}

// Interpreter is the process's CPython. It is safe for concurrent use.
type Interpreter struct {
	symbols Symbols
	layout
}

// Find returns nil if the process has no CPython, or one that cannot be read. The function gives an export's address, or 0.
func Find(export func(name string) hsabind.Address) *Interpreter {
	s := Symbols{
		Version: hsabind.Func(export("Py_GetVersion")), ThisThread: hsabind.Func(export("PyGILState_GetThisThreadState")),
		Runtime: export("_PyRuntime"), CodeType: export("PyCode_Type"), BytesType: export("PyBytes_Type"), StringType: export("PyUnicode_Type"),
	}
	if s.Version == 0 || s.ThisThread == 0 {
		return nil
	}
	l, ok := layoutOf(unix.BytePtrToString(hsabind.At[byte](hsabind.Address(s.Version.Call()))), s.Runtime)
	if !ok {
		return nil
	}
	return &Interpreter{s, l}
}

// mostFrames bounds the walk.
const mostFrames = 48

// Extend returns a native stack with the thread's Python frames after it, as symbolize.Host takes them.
// It leaves its argument's array alone. The interpreter may be nil.
func (p *Interpreter) Extend(pcs []uintptr) []uintptr {
	if p == nil || len(pcs) == 0 {
		return pcs
	}
	thread := hsabind.Address(p.symbols.ThisThread.Call())
	if thread == 0 {
		return pcs
	}
	all := append(make([]uintptr, 0, len(pcs)+mostFrames), pcs...)
	hsabind.Try(func() {
		frame := pointerAt(thread + p.current)
		if p.viaCFrame {
			frame = pointerAt(frame + p.inCFrame)
		}
		for range mostFrames {
			if frame == 0 {
				return
			}
			if pc := p.describe(frame); pc != 0 {
				all = append(all, pc)
			}
			frame = pointerAt(frame + p.previous)
		}
	})
	return all
}

func pointerAt(a hsabind.Address) hsabind.Address { return *hsabind.At[hsabind.Address](a) }

func (p *Interpreter) is(object, objectType hsabind.Address) bool {
	return object != 0 && pointerAt(object+p.header-8) == objectType
}

// describe returns 0 for a frame that is no line of Python.
func (p *Interpreter) describe(frame hsabind.Address) uintptr {
	const tagBits, ownedByInterpreter = 3, 3
	code := pointerAt(frame+p.code) &^ tagBits
	if p.owner != 0 && *hsabind.At[byte](frame + p.owner) >= ownedByInterpreter || !p.is(code, p.symbols.CodeType) {
		return 0
	}
	table, first := p.bytes(pointerAt(code+p.lines)), int(*hsabind.At[int32](code + p.firstLine))
	var line int
	if p.minor == 10 {
		line = lineIn310(table, first, int(*hsabind.At[int32](frame + p.instruction)))
	} else {
		line = lineSince311(table, first, int(pointerAt(frame+p.instruction)-p.bytecodeOf(frame, code))/2)
	}
	file := p.text(pointerAt(code + p.file))
	if line <= 0 || file == "" {
		return 0
	}
	return symbolize.PythonPC(p.text(pointerAt(code+p.name)), file, line)
}

func (p *Interpreter) bytecodeOf(frame, code hsabind.Address) hsabind.Address {
	if p.copyIndex == 0 {
		return code + p.bytecode
	}
	index := hsabind.Address(*hsabind.At[uint32](frame + p.copyIndex))
	return pointerAt(pointerAt(code+p.copies) + 8*(1+index)) // a length comes before the copies
}

func (p *Interpreter) bytes(object hsabind.Address) []byte {
	const longest = 64 << 20
	if !p.is(object, p.symbols.BytesType) {
		return nil
	}
	return hsabind.SliceAt[byte](object+p.header+16, int(min(pointerAt(object+p.header), longest)))
}

// text may return a view of the interpreter's memory.
func (p *Interpreter) text(object hsabind.Address) string {
	const longest, compact, ascii = 4096, 1 << 3, 1 << 4
	if !p.is(object, p.symbols.StringType) {
		return ""
	}
	length, state := int(min(pointerAt(object+p.header), longest)), *hsabind.At[uint32](object + p.header + 16)>>p.stringKindAt
	switch width := state & 7; {
	case state&compact == 0:
		return ""
	case state&ascii != 0:
		return unsafe.String(hsabind.At[byte](object+p.asciiSize), length)
	case width == 1:
		return decode(hsabind.SliceAt[uint8](object+p.compactSize, length))
	case width == 2:
		return decode(hsabind.SliceAt[uint16](object+p.compactSize, length))
	default:
		return decode(hsabind.SliceAt[int32](object+p.compactSize, length))
	}
}

func decode[Unit uint8 | uint16 | int32](units []Unit) string {
	runes := make([]rune, len(units))
	for i, unit := range units {
		runes[i] = rune(unit)
	}
	return string(runes)
}
