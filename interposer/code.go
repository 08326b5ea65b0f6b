package interposer

import (
	"bytes"
	"fmt"
	"slices"
	"sort"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// codeObject is GPU code that is loaded.
type codeObject struct {
	*codeobject.Object
	pages      span
	delta      Address
	executable hsabind.Executable
	name       string
	image      *symbolize.Image // nil when there is no more to be had from it than kernel names
	kernels    map[Address]*kernel
}

// codeObjects is sorted by address.
type codeObjects []*codeObject

// around returns the code object at an address, or else the addresses between its neighbours.
func (all codeObjects) around(a Address) (*codeObject, span) {
	i := sort.Search(len(all), func(i int) bool { return all[i].pages.end > a })
	between := span{0, maxAddress}
	if i < len(all) {
		if all[i].pages.has(a) {
			return all[i], span{}
		}
		between.end = all[i].pages.start
	}
	if i > 0 {
		between.start = all[i-1].pages.end
	}
	return nil, between
}

func (all *codeObjects) unload(h *heap, which func(*codeObject) bool) {
	*all = slices.DeleteFunc(*all, func(o *codeObject) bool {
		if which(o) && o.Instrumented {
			h.clearShadow(o.pages) // its kernels have poisoned the redzones of its globals
		}
		return which(o)
	})
	h.epoch.Add(1)
}

func (s *Sanitizer) freezeExecutable(c *Call) hsabind.Status {
	s.Doorbell()
	status := s.forwardHSA(c)
	if status != hsabind.Success {
		return status
	}
	executable := hsabind.Executable(c.Args[0])
	for _, loaded := range s.runtime.Load().LoadedCodeObjects(executable) {
		object := s.readCodeObject(loaded)
		if object == nil {
			continue
		}
		object.executable = executable
		if object.Instrumented && !s.Shadow.Present() {
			s.Fail(ExitUnsupported, "%s was built with -fsanitize=address, and there is no shadow memory for it.", object.name)
		}
		s.mu.Lock()
		i := sort.Search(len(s.code), func(i int) bool { return s.code[i].pages.start > object.pages.start })
		s.code = slices.Insert(s.code, i, object)
		s.heap.shadowIsRead = s.heap.shadowIsRead || object.Instrumented
		s.heap.epoch.Add(1)
		s.mu.Unlock()
	}
	return status
}

// readCodeObject returns nil for code that we cannot read, such as version 2, which then runs unnamed.
func (s *Sanitizer) readCodeObject(loaded hsabind.LoadedCode) *codeObject {
	const worthKeeping = 1 << 20
	object := &codeObject{
		pages: spanOf(loaded.Base, loaded.Size).pages(), delta: loaded.Delta,
		name: fmt.Sprintf("code object at %#x", loaded.Base), kernels: map[Address]*kernel{},
	}
	if module := s.ModuleAt(uintptr(loaded.File)); module != "" {
		object.name = module + " (GPU code)"
	}
	hsabind.Try(func() {
		file := hsabind.SliceAt[byte](loaded.File, int(loaded.FileSize))
		parsed, err := codeobject.Parse(file)
		if err != nil {
			return
		}
		if parsed.HasDebugInfo || len(file) <= worthKeeping {
			object.image = symbolize.NewImage(object.name, bytes.Clone(file)) // the caller may free the file
		}
		object.Object = parsed
	})
	if object.Object == nil {
		return nil
	}
	return object
}

func (s *Sanitizer) destroyExecutable(c *Call) hsabind.Status {
	s.mu.Lock()
	s.code.unload(&s.heap, func(o *codeObject) bool { return o.executable == hsabind.Executable(c.Args[0]) })
	s.mu.Unlock()
	return s.forwardHSA(c)
}

// deviceStack describes an instruction and the calls that led to it. The caller holds mu.
func (s *Sanitizer) deviceStack(pc Address, returnAddresses []Address) report.Stack {
	stack := s.deviceFrames(pc)
	for _, returnAddress := range returnAddresses {
		stack = append(stack, s.deviceFrames(callBefore(returnAddress))...)
	}
	return stack
}

func callBefore(returnAddress Address) Address { return returnAddress - 4 }

func (s *Sanitizer) deviceFrames(pc Address) report.Stack {
	switch object, _ := s.code.around(pc); {
	case object == nil:
		return report.Stack{{PC: report.Address(pc)}}
	case object.image == nil:
		return report.Stack{{PC: report.Address(pc), Module: object.name, Offset: uint64(pc - object.delta)}}
	default:
		return object.image.Frames(report.Address(pc), uint64(pc-object.delta))
	}
}
