// Package code keeps the GPU code that is loaded: its kernels, their arguments, and its global variables.
package code

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/internal/debuginfo"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
	"github.com/hsasan/hsasan/shadow"
)

// Object is a code object that is loaded.
type Object struct {
	*codeobject.Object
	Pages      mem.Span
	Name       string
	Delta      mem.Address // is added to its ELF addresses
	Executable hsabind.Executable
	Image      *symbolize.Image // nil when there is no more to be had from it than kernel names
	Debug      *debuginfo.File  // nil then too

	mu      sync.Mutex
	kernels map[mem.Address]*Kernel
}

// Read returns nil for code that we cannot read, such as version 2, which then runs unnamed.
// Module is the file that the code came out of, if that is known.
func Read(executable hsabind.Executable, loaded hsabind.LoadedCode, module string) *Object {
	const worthKeeping = 1 << 20
	o := &Object{
		Pages: mem.SpanOf(loaded.Base, loaded.Size).Pages(), Delta: loaded.Delta, Executable: executable,
		Name: fmt.Sprintf("code object at %#x", loaded.Base),
	}
	if module != "" {
		o.Name = module + " (GPU code)"
	}
	hsabind.Try(func() { // the file may be unmapped already
		file := hsabind.SliceAt[byte](loaded.File, int(loaded.FileSize))
		parsed, err := codeobject.Parse(file)
		if err != nil {
			return
		}
		if parsed.HasDebugInfo || len(file) <= worthKeeping {
			kept := bytes.Clone(file) // the caller may free the file
			o.Image, o.Debug = symbolize.NewImage(o.Name, kept), debuginfo.New(kept)
		}
		o.Object = parsed
	})
	if o.Object == nil {
		return nil
	}
	return o
}

// Set is the code objects of a process. It is safe for concurrent use, and its readers take no lock.
type Set struct {
	Shadow shadow.Memory

	changing sync.Mutex
	objects  atomic.Pointer[[]*Object] // sorted by address
	epoch    atomic.Uint64
}

// Epoch changes when code is loaded or unloaded.
func (s *Set) Epoch() uint64 { return s.epoch.Load() }

func (s *Set) list() []*Object {
	if list := s.objects.Load(); list != nil {
		return *list
	}
	return nil
}

func (s *Set) change(edit func([]*Object) []*Object) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.objects.Store(new(edit(slices.Clone(s.list()))))
	s.epoch.Add(1)
}

// Add notes that an object was loaded.
func (s *Set) Add(o *Object) {
	s.change(func(all []*Object) []*Object {
		return slices.Insert(all, sort.Search(len(all), func(i int) bool { return all[i].Pages.Start > o.Pages.Start }), o)
	})
}

// Remove forgets objects that are about to be unloaded.
func (s *Set) Remove(which func(*Object) bool) {
	s.change(func(all []*Object) []*Object {
		return slices.DeleteFunc(all, func(o *Object) bool {
			if which(o) && o.Instrumented { // its kernels have poisoned the redzones of its globals
				s.Shadow.Clear(shadow.Address(o.Pages.Start), shadow.Address(o.Pages.End))
			}
			return which(o)
		})
	})
}

// Around returns the object at an address, or else the addresses between its neighbours.
func (s *Set) Around(a mem.Address) (*Object, mem.Span) {
	all, between := s.list(), mem.Everything()
	i := sort.Search(len(all), func(i int) bool { return all[i].Pages.End > a })
	if i < len(all) {
		if all[i].Pages.Has(a) {
			return all[i], mem.Span{}
		}
		between.End = all[i].Pages.Start
	}
	if i > 0 {
		between.Start = all[i-1].Pages.End
	}
	return nil, between
}

// At returns the object at an address, or nil.
func (s *Set) At(a mem.Address) *Object {
	o, _ := s.Around(a)
	return o
}

// Named returns a kernel by its symbol, or nil. Of those in several objects, any will do.
func (s *Set) Named(name string) *codeobject.Kernel {
	for _, o := range s.list() {
		if i := slices.IndexFunc(o.Kernels, func(k codeobject.Kernel) bool { return k.Name == name }); i >= 0 {
			return &o.Kernels[i]
		}
	}
	return nil
}

// CallBefore is the instruction that a return address follows.
func CallBefore(returnAddress mem.Address) mem.Address { return returnAddress - 4 }

// Frames symbolizes an instruction.
func (s *Set) Frames(pc mem.Address) report.Stack {
	switch o := s.At(pc); {
	case o == nil:
		return report.Stack{{PC: report.Address(pc)}}
	case o.Image == nil:
		return report.Stack{{PC: report.Address(pc), Module: o.Name, Offset: uint64(pc - o.Delta)}}
	default:
		return o.Image.Frames(report.Address(pc), uint64(pc-o.Delta))
	}
}

// Clear forgets every object, as the runtime is going.
func (s *Set) Clear() { s.Remove(func(*Object) bool { return true }) }
