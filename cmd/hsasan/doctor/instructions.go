package doctor

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/symbolize"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

func (e *examination) checkInstructions() {
	target := e.mockTarget()
	if len(e.gpus) > 0 || len(codeobject.Runnable(e.program.entries(), target)) == 0 {
		return
	}
	before := len(e.Findings)
	for _, f := range e.program.files {
		if instructions, functions := lacking(codeobject.Runnable(f.entries, target), isa.Arch(target.Arch)); len(instructions) > 0 {
			e.add(Warning, "the mock lacks instructions that %s uses: %s", f.path, few(instructions)).
				details("in " + few(functions)).
				advise("a run stops only if it reaches one; check those kernels on a real GPU, or build a variant without them")
		}
	}
	if len(e.Findings) == before {
		e.add(OK, "the mock has every instruction of that code")
	}
}

// lacking lists the instructions that the mock cannot run, and the functions that hold them.
// Libraries have tens of millions of instructions, so it decodes on every core.
func lacking(entries []codeobject.Entry, arch isa.Arch) (instructions, functions []string) {
	found := make([]map[string][]string, len(entries))
	var workers sync.WaitGroup
	for worker, count := 0, runtime.GOMAXPROCS(0); worker < count; worker++ {
		workers.Go(func() {
			for i := worker; i < len(entries); i += count {
				found[i] = lackingByFunction(entries[i], arch)
			}
		})
	}
	workers.Wait()
	for _, byFunction := range found {
		functions = slices.AppendSeq(functions, maps.Keys(byFunction))
		for _, names := range byFunction {
			instructions = append(instructions, names...)
		}
	}
	return distinct(instructions), distinct(functions)
}

func lackingByFunction(entry codeobject.Entry, arch isa.Arch) map[string][]string {
	found := map[string][]string{}
	_ = entry.View(func(data []byte) error { // listCode has reported what is unreadable
		functions, err := codeobject.Functions(data)
		for _, function := range functions {
			if names := compute.Unsupported(arch, function.Code); len(names) > 0 {
				name, _, _ := strings.Cut(symbolize.Demangle(function.Name), "(")
				name = cmp.Or(name, function.Name)
				found[name] = append(found[name], names...)
			}
		}
		return err
	})
	return found
}
