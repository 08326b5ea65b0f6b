package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/debuginfo"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Padding lists the parts of a dispatch's LDS that surely belong to no variable.
func Padding(d *work.Dispatch) (gaps []mem.Span) {
	k, ok := kernelOf(d)
	if !ok || !k.hasDebugInfo() {
		return nil
	}
	variables := k.debug.AllShared(k.segment())
	for i, v := range variables {
		end := uint64(k.staticLDS())
		if i+1 < len(variables) {
			end = variables[i+1].Offset
		}
		if v.End() < end {
			gaps = append(gaps, mem.Between(mem.Address(v.End()), mem.Address(end)))
		}
	}
	return gaps
}

// ArrayType returns that of the array with a name at an instruction, or nothing.
func ArrayType(d *work.Dispatch, pc gpuevent.Address, name string) string {
	if k, ok := kernelOf(d); ok && k.hasDebugInfo() {
		if t := k.debug.Named(k.inFile(mem.Address(pc)), name); t != nil {
			return t.Name
		}
	}
	return ""
}

// Arrays lists those in the LDS and the private memory of a work-item, in words.
func Arrays(d *work.Dispatch, site gpuevent.Site) string {
	if k, ok := kernelOf(d); ok {
		return listed(arrays(slices.Concat(k.shared(), k.private(&site))))
	}
	return ""
}

func (k *kernel) segment() debuginfo.Segment {
	return debuginfo.Segment{Kernel: k.entry(), Size: k.staticLDS(), Dynamic: k.LDSSize > k.staticLDS()}
}

func (k *kernel) shared() []debuginfo.Variable {
	if !k.hasDebugInfo() {
		return nil
	}
	return k.debug.Shared(k.segment())
}

// private lists the variables of the frames at a site, the innermost first.
// It lists none if the frames do not fit the stack, as no index is then to blame.
func (k *kernel) private(site *gpuevent.Site) (variables []debuginfo.Variable) {
	if site == nil || !k.hasDebugInfo() {
		return nil
	}
	addresses := []uint64{k.inFile(mem.Address(site.PC))}
	for _, caller := range site.Callers {
		addresses = append(addresses, k.inFile(code.CallBefore(mem.Address(caller))))
	}
	const deepest = 64
	if len(addresses) > deepest {
		return nil
	}
	base := uint64(0)
	for _, address := range slices.Backward(addresses) {
		size, ok := uint64(0), true
		if len(addresses) > 1 { // a kernel that calls nothing has no stack pointer
			size, ok = k.frameSize(address)
		}
		if !ok {
			break
		}
		frame := slices.Concat(k.debug.Private(address))
		for i := range frame {
			frame[i].Offset += base
		}
		variables, base = append(frame, variables...), base+size
	}
	if base > uint64(k.ScratchSize) || slices.ContainsFunc(variables, func(v debuginfo.Variable) bool { return v.End() > uint64(k.ScratchSize) }) {
		return nil
	}
	return variables
}

func (k *kernel) variablesIn(space gpuevent.Space, f *diagnose.Finding) ([]debuginfo.Variable, report.Storage) {
	if space == gpuevent.LDS {
		return k.shared(), report.InShared
	}
	return k.private(siteIn(f, k.Dispatch)), report.InPrivate
}

func isOverflow(f *diagnose.Finding) bool {
	return f.Kind == report.LDSBufferOverflow || f.Kind == report.ScratchOverflow
}

// segmentVariable returns the variable at an offset in LDS or scratch. For an overflow, that
// is the one which the source subscripts, if that is known, or else the last array before it.
func (k *kernel) segmentVariable(region *diagnose.Region, f *diagnose.Finding, subscripted string) *report.Variable {
	offset := uint64(region.Address)
	variables, storage := k.variablesIn(region.Space, f)
	i := slices.IndexFunc(variables, func(v debuginfo.Variable) bool { return v.Offset <= offset && offset < v.End() })
	if variables := arrays(variables); i < 0 && subscripted != "" {
		if named := slices.IndexFunc(variables, func(v debuginfo.Variable) bool { return v.Name == subscripted }); named >= 0 {
			return locate(variables[named], storage, int64(offset))
		}
	}
	switch static := uint64(k.staticLDS()); {
	case i >= 0:
		return locate(variables[i], storage, int64(offset))
	case region.Space == gpuevent.LDS && uint64(k.LDSSize) > static && offset >= static:
		return k.inDynamicLDS(offset-static, f.Access)
	case !isOverflow(f):
		return nil
	}
	return lastBefore(arrays(variables), storage, offset)
}

// lastBefore returns the array that ends nearest below an offset, unless that is so far that it says nothing.
func lastBefore(arrays []debuginfo.Variable, storage report.Storage, offset uint64) *report.Variable {
	var last *debuginfo.Variable
	for i, v := range arrays {
		if v.Offset <= offset && (last == nil || v.Offset > last.Offset) {
			last = &arrays[i]
		}
	}
	if last == nil || len(arrays) > 1 && offset-last.End() > last.Type.Size {
		return nil
	}
	located := locate(*last, storage, int64(offset))
	located.Nearest = len(arrays) > 1
	return located
}

// inDynamicLDS has no name to give: debug information leaves out what is extern.
func (k *kernel) inDynamicLDS(offset uint64, access *report.Access) *report.Variable {
	if access == nil || access.Size == 0 || k.descriptor == [len(k.descriptor)]byte{} {
		return nil
	}
	return &report.Variable{Storage: report.InDynamicShared, Offset: int64(offset), Size: uint64(k.LDSSize - k.staticLDS()), ElementSize: access.Size}
}

func locate(v debuginfo.Variable, storage report.Storage, address int64) *report.Variable {
	located := &report.Variable{Name: v.Name, Storage: storage, Type: v.Type.Name, Offset: address - int64(v.Offset), Size: v.Type.Size}
	if v.Type.Kind == debuginfo.Array && v.Type.Size > 0 && !slices.Contains(v.Type.Lengths, 0) {
		located.Type, located.ElementSize, located.Lengths = v.Type.Element.Name, v.Type.Element.Size, v.Type.Lengths
	}
	return located
}

// arrays keeps the variables that an index can run out of.
func arrays(variables []debuginfo.Variable) []debuginfo.Variable {
	var hasArray func(debuginfo.Variable) bool
	hasArray = func(v debuginfo.Variable) bool {
		return v.Type.Kind == debuginfo.Array || slices.ContainsFunc(v.Type.Members, hasArray)
	}
	return slices.DeleteFunc(slices.Clone(variables), func(v debuginfo.Variable) bool { return !hasArray(v) })
}

func listed(variables []debuginfo.Variable) string {
	const most = 8
	var names []string
	for _, v := range variables {
		if name := fmt.Sprintf("'%s' (%s)", v.Name, v.Type.Name); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > most {
		names = append(names[:most], "and more")
	}
	return strings.Join(names, ", ")
}

// segmentHints names the arrays that an overflow may be of, where the address does not tell.
func (k *kernel) segmentHints(f *diagnose.Finding) []string {
	space := gpuevent.LDS
	if f.Kind == report.ScratchOverflow {
		space = gpuevent.Scratch
	}
	if !isOverflow(f) || k.Kernel.Instrumented() && space == gpuevent.LDS {
		return nil
	}
	variables, _ := k.variablesIn(space, f)
	switch variables = arrays(variables); {
	case len(variables) > 1:
		return []string{"The arrays there are " + listed(variables) + ". To check each by itself, build with " + diagnose.ArrayBoundsFlags + "."}
	case len(variables) == 1 && len(f.Regions) == 0:
		return []string{"The array there is " + listed(variables) + "."}
	}
	return nil
}
