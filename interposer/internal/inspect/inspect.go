// Package inspect adds to a report what can be read from its kernel: the launch, the arguments,
// the variables that addresses are in, and the code.
package inspect

import (
	"bytes"
	"encoding/binary"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/debuginfo"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Report completes the description of a finding.
func Report(f *diagnose.Finding, r *report.Report, h *heap.Heap, sourceLine func(report.Frame) string) {
	var arguments []argument
	var subscripted string
	if frame, _ := r.Stack.UserFrame(); isOverflow(f) {
		subscripted, _ = SubscriptAt(sourceLine(frame), frame.Column)
	}
	if k, ok := kernelOf(f.By.Dispatch); ok {
		arguments = k.arguments(h)
		r.Dispatch = k.describe(arguments)
		if frame, _ := r.Stack.UserFrame(); f.By.Site != nil && frame.Line == 0 {
			r.Instructions = k.around(mem.Address(f.By.Site.PC))
		}
		r.Hints = append(r.Hints, k.segmentHints(f)...)
	}
	for i := range f.Regions {
		region := &f.Regions[i]
		if k, ok := kernelOf(region.Dispatch); ok && region.Moved {
			var candidates []debuginfo.Variable
			if r.Regions[i].Variable, candidates = k.movedVariable(region, subscripted); len(candidates) > 0 {
				r.Hints = append(r.Hints, "The variable is one of "+listed(candidates)+".")
			}
		} else if ok {
			r.Regions[i].Variable = k.segmentVariable(region, f, subscripted)
		} else if k, ok := kernelOf(f.By.Dispatch); ok && f.By.Site != nil {
			r.Regions[i].Variable = k.element(region, arguments, f.Access)
		}
	}
}

// kernel is a dispatch of code that we know.
type kernel struct {
	*work.Dispatch
	object     *code.Object
	debug      *debuginfo.File // nil if the object was not kept
	descriptor [64]byte        // zero if it cannot be read
}

func kernelOf(d *work.Dispatch) (*kernel, bool) {
	if d == nil || d.Kernel == nil {
		return nil, false
	}
	k := &kernel{Dispatch: d, object: d.Kernel.Object, debug: d.Kernel.Object.Debug}
	copy(k.descriptor[:], k.read(mem.SpanOf(k.object.Delta+mem.Address(d.Kernel.Descriptor), uint64(len(k.descriptor)))))
	return k, true
}

// read returns as many of the object's bytes as it can. The CPU may be unable to reach the loaded ones.
func (k *kernel) read(r mem.Span) (content []byte) {
	if k.debug != nil {
		content = k.debug.Bytes(k.inFile(r.Start))
		return content[:min(uint64(len(content)), r.Size())]
	}
	if k.object.Pages.Has(r.Start) {
		hsabind.Try(func() { content = bytes.Clone(hsabind.SliceAt[byte](r.Start, int(r.Within(k.object.Pages).Size()))) })
	}
	return content
}

func (k *kernel) inFile(a mem.Address) uint64 { return uint64(a - k.object.Delta) }

func (k *kernel) hasDebugInfo() bool { return k.debug != nil && k.object.HasDebugInfo }

// These read the kernel descriptor.

func (k *kernel) staticLDS() uint32 { return binary.LittleEndian.Uint32(k.descriptor[0:]) }

func (k *kernel) entry() uint64 {
	return uint64(k.Kernel.Descriptor) + binary.LittleEndian.Uint64(k.descriptor[16:])
}

func (k *kernel) waveSize() int {
	const usesWave32 = 1 << 10
	if binary.LittleEndian.Uint16(k.descriptor[56:])&usesWave32 != 0 {
		return 32
	}
	return 64
}

func (k *kernel) describe(arguments []argument) *report.Dispatch {
	described := &report.Dispatch{}
	for i, width := range k.Workgroup {
		described.Workgroup[i] = max(uint32(width), 1)
		described.Grid[i] = (max(k.Grid[i], 1)-1)/described.Workgroup[i] + 1
	}
	if k.descriptor != [len(k.descriptor)]byte{} {
		described.DynamicLDS = k.LDSSize - min(k.LDSSize, k.staticLDS())
	}
	for _, a := range arguments {
		described.Arguments = append(described.Arguments, a.Argument)
	}
	return described
}

// element says which one an address is, of the argument or the variable that a region of global memory belongs to.
func (k *kernel) element(region *diagnose.Region, arguments []argument, access *report.Access) *report.Variable {
	v := &report.Variable{Offset: int64(region.Address - region.Start), Size: region.Size()}
	if region.Symbol != "" && k.hasDebugInfo() {
		if t := k.debug.Global(k.entry(), region.Symbol); t != nil {
			return locate(debuginfo.Variable{Name: demangled(region.Symbol), Type: t}, report.InGlobal, v.Offset)
		}
	}
	if a := nearestArgument(region, arguments); a != nil {
		v.Name, v.Storage, v.Offset, v.Size = a.Name, report.InArgument, int64(region.Address-a.pointer), uint64(region.End-a.pointer)
		if a.element != nil && a.element.Size > 0 {
			v.Type, v.ElementSize = a.element.Name, a.element.Size
			return v
		}
	}
	if access == nil || access.Size == 0 {
		return nil
	}
	v.ElementSize = access.Size
	return v
}

// nearestArgument returns the last that points into a region below the address, or else the first, or nil.
func nearestArgument(region *diagnose.Region, arguments []argument) (nearest *argument) {
	for i, a := range arguments {
		// Any pointer above the address counts as further than all below it.
		distance := func(a *argument) mem.Address {
			if a.pointer > region.Address {
				return mem.MaxSize + a.pointer
			}
			return region.Address - a.pointer
		}
		if region.Has(a.pointer) && (nearest == nil || distance(&a) < distance(nearest)) {
			nearest = &arguments[i]
		}
	}
	return nearest
}

// siteIn returns where the finding's kernel used its private memory, or nil. An uninitialised value's load comes after its use.
func siteIn(f *diagnose.Finding, d *work.Dispatch) (site *gpuevent.Site) {
	if f.By.Dispatch == d {
		site = f.By.Site
	}
	for _, previous := range f.Previous {
		if previous.By.Dispatch == d {
			site = previous.By.Site
		}
	}
	return site
}
