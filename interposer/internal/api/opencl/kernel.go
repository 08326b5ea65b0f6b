package opencl

import (
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/report"
)

// arguments is the memory objects that a kernel has been given, by index.
type arguments struct {
	name    string
	objects map[int]*object
}

func (f *Frontend) kernelHooks() []call.Hook {
	return []call.Hook{
		queueCreator[[4]call.Word](f, "clCreateCommandQueue"),
		queueCreator[[4]call.Word](f, "clCreateCommandQueueWithProperties"),
		call.Query("clCreateKernel", func(c call.Call, _ *[3]call.Word) kernel { return f.addKernel(kernel(c.Forward()), 0) }),
		call.Query("clCloneKernel", func(c call.Call, a *cloneArgs) kernel { return f.addKernel(kernel(c.Forward()), a.Original) }),
		call.Query("clCreateKernelsInProgram", f.createKernels),
		call.Checked("clSetKernelArg", f.setArgument),
		call.Query("clSetKernelArgSVMPointer", func(c call.Call, a *argumentArgs) status { return f.store(c, a, nil) }),
		call.Checked("clEnqueueNDRangeKernel", f.enqueueRange),
		call.Checked("clEnqueueTask", func(c call.Call, a *taskArgs) status { return f.enqueue(c, a.Queue, a.Kernel, [3]uint64{1, 1, 1}, nil) }),
		call.Query("clSetUserEventStatus", f.setEventStatus),
	}
}

type cloneArgs struct {
	Original kernel
	_        call.Word
}

// addKernel replaces what we knew of an earlier kernel with the same handle.
func (f *Frontend) addKernel(handle, original kernel) kernel {
	if handle == 0 {
		return 0
	}
	var size uint64
	ask := f.function("clGetKernelInfo")
	ask.Call(uintptr(handle), kernelName, 0, 0, uintptr(unsafe.Pointer(&size)))
	name := make([]byte, size+1)
	ask.Call(uintptr(handle), kernelName, uintptr(size), uintptr(unsafe.Pointer(&name[0])), 0)

	added := &arguments{unix.ByteSliceToString(name), map[int]*object{}}
	f.mu.Lock()
	defer f.mu.Unlock()
	if copied := f.kernels[original]; copied != nil {
		maps.Copy(added.objects, copied.objects)
	}
	f.kernels[handle] = added
	return handle
}

type createKernelsArgs struct {
	_       [2]call.Word
	Kernels call.Pointer[kernel]
	Count   call.Pointer[uint32]
}

func (f *Frontend) createKernels(c call.Call, a *createKernelsArgs) status {
	if a.Count == 0 {
		a.Count = call.Pointer[uint32](call.PointerTo(&c.Notes().Result))
	}
	result := status(c.Forward())
	if result == success {
		for _, handle := range a.Kernels.List(uint64(*a.Count.Get())) {
			f.addKernel(handle, 0)
		}
	}
	return result
}

type argumentArgs struct {
	Kernel kernel
	Index  call.Uint32
	Size   uint64 // or the pointer, for shared virtual memory
}

type setArgumentArgs struct {
	argumentArgs
	Value call.Pointer[memory]
}

func (f *Frontend) setArgument(c call.Call, a *setArgumentArgs) status {
	if a.Value == 0 || a.Size != uint64(unsafe.Sizeof(memory(0))) {
		return f.store(c, &a.argumentArgs, nil)
	}
	handle := *a.Value.Get()
	f.mu.Lock()
	o := f.objects[handle]
	gone := o != nil && o.gone()
	f.mu.Unlock()
	if o != nil && !f.takesObject(a.Kernel, a.Index.Get()) { // a number or a sampler may equal a handle
		o, gone = nil, false
	}
	if gone {
		if o = nil; f.usesReleased(c, handle, nil) {
			return invalidMemory
		}
	}
	return f.store(c, &a.argumentArgs, o)
}

func (f *Frontend) takesObject(handle kernel, index uint32) bool {
	var qualifier uint32
	f.function("clGetKernelArgInfo").Call(uintptr(handle), uintptr(index), argumentQualifier, 4, uintptr(unsafe.Pointer(&qualifier)), 0)
	return qualifier == qualifierGlobal || qualifier == qualifierConstant
}

// store forwards a call that sets an argument to an object, or with nil to anything else.
func (f *Frontend) store(c call.Call, a *argumentArgs, o *object) status {
	result := status(c.Forward())
	f.mu.Lock()
	defer f.mu.Unlock()
	if k := f.kernels[a.Kernel]; k != nil {
		if delete(k.objects, int(a.Index.Get())); o != nil && result == success {
			k.objects[int(a.Index.Get())] = o
		}
	}
	return result
}

type taskArgs struct {
	Queue  queue
	Kernel kernel
	_      events
}

type rangeArgs struct {
	Queue         queue
	Kernel        kernel
	Dimensions    call.Uint32
	_             call.Word
	Global, Local call.Pointer[uint64]
	_             events
}

func (f *Frontend) enqueueRange(c call.Call, a *rangeArgs) status {
	grid, dimensions := [3]uint64{1, 1, 1}, uint64(min(a.Dimensions.Get(), 3))
	copy(grid[:], a.Global.List(dimensions))
	return f.enqueue(c, a.Queue, a.Kernel, grid, a.Local.List(dimensions))
}

func (f *Frontend) enqueue(c call.Call, on queue, handle kernel, grid [3]uint64, local []uint64) status {
	l := &launch{grid: grid, by: c.Stack()}
	if index, released := f.describe(l, handle); released != nil {
		finding := bounds.In(c, report.HeapUseAfterFree, mem.Address(released.handle))
		finding.Detail = fmt.Sprintf("argument %d is a released memory object", index)
		finding.Suspects, finding.SuspectsTitle = []diagnose.Suspect{{Function: l.kernel}}, "the kernel"
		finding.Regions = []diagnose.Region{released.region(0)}
		finding.Hints = []string{"clSetKernelArg does not retain a memory object. Keep it until the kernel has been enqueued."}
		if f.core.Verdict.Report(finding) {
			return invalidMemory
		}
	}
	result := f.submit(c, on, l)
	if result.isMistake() {
		f.refusals.Refused(c, mem.Address(handle), result.String(), func() (string, string) { return l.kernel, f.brokenLimit(on, handle, grid, local) })
	}
	return result
}

// describe gives a launch its kernel's name and arguments. It returns the first of those that is released, as a copy.
func (f *Frontend) describe(l *launch, handle kernel) (index int, released *object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	k := f.kernels[handle]
	if k == nil {
		return 0, nil
	}
	l.kernel, l.objects = k.name, maps.Clone(k.objects)
	for i, o := range k.objects {
		if o.gone() && (released == nil || i < index) {
			index, released = i, new(*o)
		}
	}
	return index, released
}

// brokenLimit may be empty.
func (f *Frontend) brokenLimit(on queue, handle kernel, grid [3]uint64, local []uint64) string {
	var device uintptr
	var most uint64
	f.function("clGetCommandQueueInfo").Call(uintptr(on), queueDevice, unsafe.Sizeof(device), uintptr(unsafe.Pointer(&device)), 0)
	f.function("clGetKernelWorkGroupInfo").Call(uintptr(handle), device, kernelWorkGroupSize, unsafe.Sizeof(most), uintptr(unsafe.Pointer(&most)), 0)
	items := uint64(1)
	for _, size := range local {
		items = mem.Multiply(items, size)
	}
	if most > 0 && items > most {
		return fmt.Sprintf("Its work-group has %d work-items, and the kernel's limit is %d.", items, most)
	}
	if slices.Contains(local, 0) {
		return "Its work-group is empty: each size must be at least 1."
	}
	for i, size := range local {
		if grid[i]%size != 0 {
			return fmt.Sprintf("Its global size in dimension %d, %d, is no multiple of the local size, %d.", i, grid[i], size)
		}
	}
	return ""
}
