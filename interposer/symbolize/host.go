package symbolize

import (
	"os"
	"slices"
	"sync"

	"github.com/hsasan/hsasan/interposer/report"
)

// process is what is known of this process's code.
var process struct {
	sync.Mutex
	mappings []mapping
	modules  map[string]*module // by device, inode and path
}

// Host describes return addresses of this process. As in ASan, a frame's PC is one less: inside the call.
// The results of PythonPC may follow them.
func Host(pcs []uintptr) report.Stack {
	native, python := splitPython(pcs)
	return withPython(nativeFrames(native), python)
}

func nativeFrames(pcs []uintptr) report.Stack {
	process.Lock()
	defer process.Unlock()
	// A process with many buffers has tens of thousands of mappings, and a leak report many stacks.
	if !mappingsAreCurrent(pcs) {
		process.mappings = readMappings()
	}
	var stack report.Stack
	for _, pc := range pcs {
		if pc == 0 {
			continue
		}
		address := uint64(pc - 1)
		if m := mappingOf(address); m != nil {
			stack = append(stack, moduleOf(m).frames(m, address)...)
		} else {
			stack = append(stack, report.Frame{PC: report.Address(address)})
		}
	}
	return stack
}

func mappingOf(address uint64) *mapping {
	if i := slices.IndexFunc(process.mappings, func(m mapping) bool { return m.contains(address) }); i >= 0 {
		return &process.mappings[i]
	}
	return nil
}

// mappingsAreCurrent reports whether no dlopen or dlclose has changed what is at these addresses.
func mappingsAreCurrent(pcs []uintptr) bool {
	var checked []*mapping
	for _, pc := range pcs {
		m := mappingOf(uint64(pc - 1))
		if m == nil {
			return false
		}
		if slices.Contains(checked, m) {
			continue
		}
		if path, err := os.Readlink(m.link()); err != nil || path != m.path || moduleOf(m).wasReplaced() {
			return false
		}
		checked = append(checked, m)
	}
	return true
}

func moduleOf(m *mapping) *module {
	if process.modules == nil {
		process.modules = make(map[string]*module)
	}
	key := m.file + " " + m.path
	if process.modules[key] == nil {
		process.modules[key] = openModule(m)
	}
	return process.modules[key]
}
