package opencl

import (
	"cmp"
	"maps"
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/report"
)

// object is a memory object, or an allocation of shared virtual memory.
type object struct {
	handle       memory
	what         string
	size, offset uint64 // the offset is in its parent
	parent       *object
	// Bounded says that it is a buffer whose surroundings a kernel can reach through no other kind of pointer.
	bounded bool
	created stack.Trace

	// These change, under the front end's lock.
	references int // that the program holds
	children   int // live objects that were made from it, through which the program can get it again
	ended      stack.Trace
}

func (o *object) gone() bool { return o.references == 0 && o.children == 0 }

// region shows offsets, as a memory object has no address.
func (o *object) region(offset uint64) diagnose.Region {
	return diagnose.Region{
		Span: mem.SpanOf(0, o.size), Address: mem.Address(offset), Memory: diagnose.Memory{Text: o.what}, Allocated: o.created, Freed: o.ended,
	}
}

func (f *Frontend) memoryHooks() []call.Hook {
	return []call.Hook{
		creator[[5]call.Word](f, "clCreateBuffer"),
		creator[[6]call.Word](f, "clCreateBufferWithProperties"),
		call.Checked("clCreateSubBuffer", f.createSubBuffer),
		creator[[6]call.Word](f, "clCreateImage"),
		creator[[7]call.Word](f, "clCreateImageWithProperties"),
		creator[[8]call.Word](f, "clCreateImage2D"),
		creator[[10]call.Word](f, "clCreateImage3D"),
		creator[[6]call.Word](f, "clCreatePipe"),
		creator[[4]call.Word](f, "clCreateFromGLBuffer"),
		creator[[4]call.Word](f, "clCreateFromGLRenderbuffer"),
		creator[[6]call.Word](f, "clCreateFromGLTexture"),
		creator[[6]call.Word](f, "clCreateFromGLTexture2D"),
		creator[[6]call.Word](f, "clCreateFromGLTexture3D"),
		call.Checked("clRetainMemObject", f.retain),
		call.Checked("clReleaseMemObject", f.release),
		call.Checked("clSVMAlloc", f.allocateShared),
		call.Event("clSVMFree", call.GateChecked, f.freeShared),
		call.Query("clEnqueueSVMFree", f.enqueueFreeShared),
	}
}

func creator[Arguments any](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, _ *Arguments) memory { return f.create(c) })
}

type subBufferArgs struct {
	Parent memory
	_      [3]call.Word
	Status call.Pointer[status]
}

func (f *Frontend) createSubBuffer(c call.Call, a *subBufferArgs) memory {
	if f.usesReleased(c, a.Parent, nil) {
		refuse(a.Status)
		return 0
	}
	return f.create(c)
}

func refuse(result call.Pointer[status]) {
	if result != 0 {
		*result.Get() = invalidMemory
	}
}

// create asks the runtime about the new object, which is the same for every way of making one.
func (f *Frontend) create(c call.Call) memory {
	handle := memory(c.Forward())
	if handle == 0 {
		return 0
	}
	ask := func(what uintptr) (answer uint64) {
		f.function("clGetMemObjectInfo").Call(uintptr(handle), what, unsafe.Sizeof(answer), uintptr(unsafe.Pointer(&answer)), 0)
		return answer
	}
	o := &object{handle: handle, size: ask(memorySize), offset: ask(memoryOffset), references: 1, created: c.Context()}
	parent := memory(ask(memoryParent))
	switch {
	case ask(memoryType) != typeBuffer:
		o.what = "an OpenCL image or pipe"
	case parent != 0:
		o.what, o.bounded = "an OpenCL sub-buffer", true
	case ask(memoryFlags)&flagUseHostMemory != 0:
		_, allocated := f.core.Heap.At(mem.Address(ask(memoryHostPointer)))
		rt := f.core.HSA.Load()
		o.what, o.bounded = "host memory that an OpenCL buffer uses", !allocated && rt != nil && !rt.XNACK
	default:
		o.what, o.bounded = "an OpenCL buffer", true
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if o.parent = f.objects[parent]; o.parent != nil {
		o.parent.children++
	}
	if parent != 0 {
		o.bounded = o.bounded && o.parent != nil && o.parent.bounded
	}
	f.objects[handle] = o
	return handle
}

func (f *Frontend) retain(c call.Call, handle *memory) status {
	if f.usesReleased(c, *handle, nil) {
		return invalidMemory
	}
	result := status(c.Forward())
	f.mu.Lock()
	defer f.mu.Unlock()
	if o := f.objects[*handle]; o != nil && result == success && !o.gone() {
		o.references++
	}
	return result
}

// release counts first, since the runtime may give the handle to another thread as soon as it has it back.
func (f *Frontend) release(c call.Call, handle *memory) status {
	if again := f.dropReference(*handle, c.Context()); again != nil {
		finding := bounds.In(c, report.DoubleFree, mem.Address(*handle))
		finding.Regions = []diagnose.Region{again.region(0)}
		if f.core.Verdict.Report(finding) {
			return invalidMemory
		}
	}
	return status(c.Forward())
}

// dropReference returns a copy of the object if the program had no reference to it left.
func (f *Frontend) dropReference(handle memory, by stack.Trace) (again *object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	o := f.objects[handle]
	switch {
	case o == nil, o.gone() && f.foreignObjects:
		return nil
	case o.references == 0:
		return new(*o)
	}
	if o.references--; o.references == 0 {
		o.ended = by
	}
	for ; o != nil && o.gone(); o = o.parent {
		f.remember(o)
		if o.parent != nil {
			o.parent.children--
		}
	}
	return nil
}

// remember keeps a released object until its handle is used again, or it is among the oldest.
func (f *Frontend) remember(o *object) {
	const most = 1 << 14
	if f.released = append(f.released, o); len(f.released) > most {
		if oldest := f.released[0]; f.objects[oldest.handle] == oldest {
			delete(f.objects, oldest.handle)
		}
		f.released = f.released[1:]
	}
}

// find returns a copy of an object, or nil.
func (f *Frontend) find(handle memory) *object {
	f.mu.Lock()
	defer f.mu.Unlock()
	if o := f.objects[handle]; o != nil && (!o.gone() || !f.foreignObjects) {
		return new(*o)
	}
	return nil
}

// usesReleased reports a call that is given a released object, and says whether to leave the call out. The access may be nil.
func (f *Frontend) usesReleased(c call.Call, handle memory, access *report.Access) bool {
	o := f.find(handle)
	if o == nil || !o.gone() {
		return false
	}
	finding := bounds.In(c, report.HeapUseAfterFree, mem.Address(handle))
	finding.Detail, finding.Access, finding.Regions = c.Name()+" was given a released memory object", access, []diagnose.Region{o.region(0)}
	return f.core.Verdict.Report(finding)
}

type sharedArgs struct {
	_    [2]call.Word
	Size uint64
	_    call.Word
}

func (f *Frontend) allocateShared(c call.Call, a *sharedArgs) mem.Address {
	start := mem.Address(c.Forward())
	if start != 0 {
		o := &object{what: "OpenCL's shared virtual memory", size: a.Size, references: 1, created: c.Context()}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.shared[start] = o
	}
	return start
}

type freeSharedArgs struct {
	_     call.Word
	Start mem.Address
}

// freeShared judges a pointer by its chunk, since the runtime would hand one that it does not know to the C library's free.
func (f *Frontend) freeShared(c call.Call, a *freeSharedArgs) {
	if chunk, ok := f.core.Heap.At(a.Start); !f.forgetShared(a.Start) && ok && (!chunk.Backed() || a.Start != chunk.User.Start) {
		if f.core.Verdict.Report(f.core.Bounds.Misfree(c, &chunk, a.Start)) {
			return
		}
	}
	c.Forward()
}

type enqueueFreeArgs struct {
	_        call.Word
	Count    call.Uint32
	Pointers call.Pointer[mem.Address]
	Callback call.Word // which then does the freeing
	_        [4]call.Word
}

func (f *Frontend) enqueueFreeShared(c call.Call, a *enqueueFreeArgs) status {
	if a.Callback == 0 {
		for _, start := range a.Pointers.List(uint64(a.Count.Get())) {
			f.forgetShared(start)
		}
	}
	return status(c.Forward())
}

func (f *Frontend) forgetShared(start mem.Address) (known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, known = f.shared[start]
	delete(f.shared, start)
	return known
}

// Exited implements observe.Exit, and reports what the program has not released.
func (f *Frontend) Exited() {
	if !f.core.Options.DetectLeaks {
		return
	}
	type site struct {
		stack stack.ID
		what  string
	}
	leaks := map[site]report.Leak{}
	f.mu.Lock()
	for _, o := range slices.AppendSeq(slices.Collect(maps.Values(f.objects)), maps.Values(f.shared)) {
		if at := (site{o.created.Stack, o.what}); o.references > 0 {
			leaks[at] = report.Leak{Bytes: leaks[at].Bytes + o.size, Count: leaks[at].Count + 1, Memory: o.what}
		}
	}
	f.mu.Unlock()

	var list []report.Leak
	for _, at := range slices.SortedFunc(maps.Keys(leaks), func(a, b site) int { return cmp.Or(cmp.Compare(a.stack, b.stack), cmp.Compare(a.what, b.what)) }) {
		leak := leaks[at]
		leak.Allocated = f.core.Verdict.Symbols.Host(at.stack)
		list = append(list, leak)
	}
	f.core.Verdict.Leaks(list)
}
