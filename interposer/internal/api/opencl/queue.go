package opencl

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// The runtime gives each queue a thread, which submits its commands in order some time after they were enqueued.
// Queues share hardware queues, where any thread may be the one that shows us a packet. But each has its own buffer for
// kernel arguments, so a packet belongs to the oldest launch that is left in the queue whose buffer it points to.

// launch is a kernel that has been enqueued.
type launch struct {
	kernel  string
	grid    [3]uint64
	by      stack.Trace
	objects map[int]*object // nil if it may be taken for another launch
}

// backlog is the launches of a queue that have not reached the GPU.
type backlog struct {
	launches  []*launch
	enqueuing []*launch // whose calls have not returned
}

// pool is a buffer that was allocated while a queue was being made.
type pool struct {
	chunk heap.Ref
	of    *backlog
}

func queueCreator[Arguments any](f *Frontend, name string) call.Hook {
	return call.Query(name, func(c call.Call, _ *Arguments) queue {
		f.creatingQueue.Lock()
		defer f.creatingQueue.Unlock()
		added := &backlog{}
		f.newQueue.Store(added)
		handle := queue(c.Forward())
		f.newQueue.Store(nil)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.queues[handle] = added
		return handle
	})
}

// Allocated implements observe.Allocations. What other threads allocate meanwhile does no harm, as it holds no arguments of OpenCL's.
func (f *Frontend) Allocated(_ call.Call, chunk heap.Chunk) {
	if b := f.newQueue.Load(); b != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.pools[chunk.Ref.ID] = pool{chunk.Ref, b}
	}
}

// submit forwards the call that enqueues a launch.
func (f *Frontend) submit(c call.Call, on queue, l *launch) status {
	const longest = 1 << 18
	f.mu.Lock()
	b := f.queues[on]
	if b == nil {
		b = &backlog{}
	}
	if len(b.launches) == longest {
		b.launches, f.skipsCommands = b.launches[1:], true
	}
	b.launches, b.enqueuing = append(b.launches, l), append(b.enqueuing, l)
	if len(b.enqueuing) > 1 { // the runtime may take them in another order
		for _, racing := range b.enqueuing {
			racing.objects = nil
		}
	}
	f.mu.Unlock()

	result := status(c.Forward())

	f.mu.Lock()
	defer f.mu.Unlock()
	isThis := func(other *launch) bool { return other == l }
	b.enqueuing = slices.DeleteFunc(b.enqueuing, isThis)
	if result != success || slices.Contains(l.grid[:], 0) {
		b.launches = slices.DeleteFunc(b.launches, isThis)
	}
	return result
}

type eventArgs struct {
	_      call.Word
	Status call.Uint32
}

func (f *Frontend) setEventStatus(c call.Call, a *eventArgs) status {
	if int32(a.Status.Get()) < 0 { // which cancels the commands that wait for it
		f.mu.Lock()
		f.skipsCommands = true
		f.mu.Unlock()
	}
	return status(c.Forward())
}

// Annotate is a work.Annotator, which gives a kernel the stack that enqueued it, and the bounds of its buffers.
func (f *Frontend) Annotate(_ call.Call, d *work.Dispatch) {
	if f.real.Load() == nil || d.Kernel == nil || d.Kernel.IsHIPs() {
		return
	}
	holder, _ := f.core.Heap.At(d.Kernarg)
	l, objects := f.take(holder.Ref, d)
	if l == nil {
		return
	}
	d.By = l.by
	if len(d.Pointers) >= len(objects) {
		d.Windows = f.windows(objects, d.Pointers)
	}
}

// take returns a packet's launch, and the object behind each of its pointer arguments. Any may be nil.
func (f *Frontend) take(kernargs heap.Ref, d *work.Dispatch) (*launch, []*object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.pools[kernargs.ID].of
	if b == nil || f.pools[kernargs.ID].chunk != kernargs {
		return nil, nil
	}
	grid := [3]uint64{uint64(d.Grid[0]), uint64(d.Grid[1]), uint64(d.Grid[2])}
	i := slices.IndexFunc(b.launches, func(l *launch) bool { return l.kernel == d.Kernel.Name && l.grid == grid })
	if i < 0 {
		return nil, nil
	}
	l := b.launches[i]
	if i == 0 {
		b.launches = b.launches[1:]
	} else {
		b.launches = slices.Delete(b.launches, i, i+1)
	}
	if f.skipsCommands {
		return l, nil
	}
	var objects []*object
	for _, index := range f.pointerIndexes(d.Kernel) {
		objects = append(objects, l.objects[index])
	}
	return l, objects
}

// pointerIndexes says which of a kernel's arguments are pointers, in the order of work.Dispatch.Pointers.
func (f *Frontend) pointerIndexes(k *code.Kernel) []int {
	const most = 1 << 12
	indexes, known := f.indexes[k]
	if !known {
		arguments, _ := k.Arguments()
		for i, argument := range arguments {
			if argument.Kind == codeobject.GlobalBuffer {
				indexes = append(indexes, i)
			}
		}
		if len(f.indexes) == most {
			clear(f.indexes)
		}
		f.indexes[k] = indexes
	}
	return indexes
}

// windows leaves out memory that the kernel also has a pointer into whose bounds we do not know.
func (f *Frontend) windows(objects []*object, pointers []mem.Address) (windows []work.Window) {
	var unbounded []mem.Address
	for i, o := range objects {
		if o == nil || !o.bounded || pointers[i] == 0 {
			unbounded = append(unbounded, pointers[i])
			continue
		}
		w := work.Window{Span: mem.SpanOf(pointers[i], o.size), Memory: o.what, Allocated: o.created}
		if w.Reach = w.Pages(); o.parent != nil {
			w.Reach = mem.SpanOf(w.Start-mem.Address(o.offset), o.parent.size).Pages()
		}
		windows = append(windows, w)
	}
	// Where each argument is a whole chunk, the chunks say it all, and more about what lies between them.
	if !slices.ContainsFunc(windows, f.isPart) {
		return nil
	}
	return slices.DeleteFunc(windows, func(w work.Window) bool { return slices.ContainsFunc(unbounded, w.Reach.Has) })
}

func (f *Frontend) isPart(w work.Window) bool {
	chunk, ok := f.core.Heap.At(w.Start)
	return !ok || chunk.User != w.Span
}
