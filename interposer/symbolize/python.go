package symbolize

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hsasan/hsasan/interposer/report"
)

// A line of Python is stored in a stack as a number that no return address can be.
const (
	pythonTag       = 1 << 62
	mostPythonLines = 1 << 20
)

type pythonLine struct {
	function, file string
	line           int
}

var pythonLines struct {
	sync.Mutex
	list []pythonLine
	pcs  map[pythonLine]uintptr
}

// PythonPC returns what stands for a line of Python in the stack that Host is given, after all the
// return addresses. It keeps neither string. It returns 0 once a program has made up too many lines.
func PythonPC(function, file string, line int) uintptr {
	known := &pythonLines
	known.Lock()
	defer known.Unlock()
	pc := known.pcs[pythonLine{function, file, line}]
	if pc == 0 && len(known.list) < mostPythonLines {
		if known.pcs == nil {
			known.pcs = map[pythonLine]uintptr{}
		}
		kept := pythonLine{strings.Clone(function), strings.Clone(file), line}
		pc = pythonTag | uintptr(len(known.list))
		known.list, known.pcs[kept] = append(known.list, kept), pc
	}
	return pc
}

// splitPython takes the Python frames off the end of a stack.
func splitPython(pcs []uintptr) (native []uintptr, python report.Stack) {
	pythonLines.Lock()
	defer pythonLines.Unlock()
	first := len(pcs)
	for first > 0 && pcs[first-1]^pythonTag < uintptr(len(pythonLines.list)) {
		first--
	}
	for _, pc := range pcs[first:] {
		line := pythonLines.list[pc^pythonTag]
		python = append(python, report.Frame{Function: line.function, File: line.file, Line: line.line, Origin: report.Python})
	}
	return pcs[:first], python
}

// withPython puts Python's frames in place of the interpreter's own, and of all that called those.
func withPython(native, python report.Stack) report.Stack {
	if len(python) == 0 {
		return native
	}
	first := slices.IndexFunc(native, isInterpreter)
	if first < 0 {
		first = len(native)
	}
	python[0].Replaces = new(native[first:])
	return slices.Concat(native[:first], python)
}

func isInterpreter(f report.Frame) bool {
	name := path.Base(f.Module)
	return slices.ContainsFunc([]string{"python", "libpython", "libffi", "_ctypes.", "_cffi_backend."}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}
