package hsa

import (
	"sync"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
)

// untrackedQueues holds the handles of the queues that we leave alone by design.
type untrackedQueues = sync.Map

// interceptable reports whether a queue can be ours to wrap. A cooperative one is shared.
func interceptable(rt *runtimes.Loaded, agent hsabind.Agent, packets, kind uint32) bool {
	const leastPackets = 4
	return rt.Intercepts && rt.PlaceOf(agent) >= 0 && kind != hsabind.QueueTypeCooperative && packets >= leastPackets
}

type createQueueArgs struct {
	Agent         hsabind.Agent
	Packets, Type call.Uint32
	OnError       hsabind.Func
	Data          uintptr
	_             [2]call.Word
	Result        call.Pointer[mem.Address]
}

func (f *Frontend) createQueue(c call.Call, a *createQueueArgs) hsabind.Status {
	rt := f.core.HSA.Load()
	if !interceptable(rt, a.Agent, a.Packets.Get(), a.Type.Get()) || a.Result == 0 {
		status := c.ForwardHSA()
		if status == hsabind.Success {
			f.leaveAlone(*a.Result.Get(), rt.PlaceOf(a.Agent) >= 0)
			f.followQueue(c, *a.Result.Get(), a.Agent)
		}
		return status
	}
	ours := f.watchErrors(handler{a.OnError, a.Data}, rt.PlaceOf(a.Agent))
	a.OnError, a.Data = ours.Function, ours.Data
	status := hsabind.Status(rt.Real("hsa_amd_queue_intercept_create").Apply(c.Words()))
	if status == hsabind.Success {
		f.track(rt, *a.Result.Get(), a.Agent)
		f.followQueue(c, *a.Result.Get(), a.Agent)
	}
	return status
}

type createQueuesArgs struct {
	Agent       hsabind.Agent
	Descriptors call.Pointer[rocm.QueueDescriptor]
	Count       call.Uint32
}

// createQueues lets the runtime judge the descriptors, and then swaps each compute queue for one that can be intercepted.
func (f *Frontend) createQueues(c call.Call, a *createQueuesArgs) hsabind.Status {
	rt, descriptors := f.core.HSA.Load(), a.Descriptors.List(uint64(a.Count.Get()))
	known := 0
	for ; known < len(descriptors) && descriptors[known].Version == rocm.QueueDescriptorVersion; known++ {
		descriptors[known].Queue = 0 // the runtime may refuse the call before it gets to this one
	}
	status := c.ForwardHSA()
	if known < len(descriptors) && status == hsabind.Success {
		f.missLaunches("a queue was made from a descriptor of an unknown version")
	}
	for i := range known {
		d := &descriptors[i]
		switch computes := d.Engine == rocm.QueueEngineCompute; {
		case d.Queue == 0:
		case !computes || !interceptable(rt, a.Agent, d.Packets(), d.Type):
			f.leaveAlone(d.Queue, computes && rt.PlaceOf(a.Agent) >= 0)
		default:
			f.replaceQueue(rt, a.Agent, d)
		}
		f.followQueue(c, d.Queue, a.Agent)
	}
	return status
}

func (f *Frontend) replaceQueue(rt *runtimes.Loaded, agent hsabind.Agent, d *rocm.QueueDescriptor) {
	like, callback := *d, f.watchErrors(handler{d.Callback, d.CallbackData}, rt.PlaceOf(agent))
	like.Callback, like.CallbackData = callback.Function, callback.Data
	ours := rt.InterceptQueueLike(agent, &like)
	if ours == 0 {
		f.missLaunches("a queue could not be intercepted")
		return
	}
	rt.DestroyQueue(d.Queue)
	d.Queue = ours
	f.track(rt, ours, agent)
}

func (f *Frontend) acquireCountedQueue(c call.Call, _ *[7]call.Word) hsabind.Status {
	status := c.ForwardHSA()
	if status == hsabind.Success {
		f.missLaunches("the queues of hsa_amd_counted_queue_acquire cannot be intercepted")
	}
	return status
}

type profileArgs struct {
	Queue mem.Address
	_     call.Word
}

// profileQueue shows us every queue of HIP's, however it was made.
func (f *Frontend) profileQueue(c call.Call, a *profileArgs) hsabind.Status {
	status := c.ForwardHSA()
	if status == hsabind.Success && f.core.Work.Queue(a.Queue) == nil {
		f.metUntracked(a.Queue)
	}
	return status
}

func (f *Frontend) metUntracked(queue mem.Address) {
	if _, byDesign := f.untracked.Load(queue); !byDesign && f.core.HSA.Load().Intercepts {
		f.missLaunches("a queue was made in a way that hsasan does not know")
	}
}

func (f *Frontend) track(rt *runtimes.Loaded, queue mem.Address, agent hsabind.Agent) {
	stepped := f.core.Options.CheckEveryKernel && !f.core.ExactKernels
	if !f.core.Work.AddQueue(rt, queue, rt.PlaceOf(agent), stepped) ||
		rt.InterceptPackets(queue, f.core.Table.Entry("queue_packets")) != hsabind.Success {
		f.missLaunches("a queue could not be intercepted")
	}
}

func (f *Frontend) leaveAlone(queue mem.Address, runsKernels bool) {
	if f.untracked.Store(queue, true); runsKernels {
		f.core.Observers.Untracked()
	}
}

// missLaunches fails safe, and says so, when kernels can run without our seeing them.
func (f *Frontend) missLaunches(cause string) {
	effect := "Their writes past a buffer are found only at its free or at exit, and reports do not name them."
	if f.core.ExactKernels {
		effect = "They are still checked, but reports lack their launch stacks, and their use of memory after hipFreeAsync is missed."
	}
	f.core.Verdict.NoticeOnce("%s, so some kernels are not tracked. %s A newer ROCm or another tool may be the cause.", cause, effect)
	f.core.Observers.Untracked()
}

func (f *Frontend) destroyQueue(c call.Call, a *pointerArgs) hsabind.Status {
	if k := f.core.Streams; k != nil {
		k.DropQueue(a.Pointer)
	}
	if q := f.core.Work.Queue(a.Pointer); q != nil {
		return f.core.Work.RemoveQueue(q, c.ForwardHSA)
	}
	return c.ForwardHSA()
}

type packetsArgs struct {
	Packets      call.Pointer[hsabind.Packet]
	Count, Index uint64
	Queue        mem.Address
	Write        hsabind.Func // takes the first two arguments
}

// interceptPackets sees packets on their way to the GPU. Old runtimes allow one call of the writer.
func (f *Frontend) interceptPackets(c call.Call, a *packetsArgs) {
	packets := a.Packets.List(a.Count)
	if q := f.core.Work.Queue(a.Queue); q != nil && packets != nil {
		f.noteStream(c, a.Queue)
		for i := range packets {
			if rocm.IsUnknownVendor(&packets[i]) {
				f.missLaunches("a queue was given a vendor packet of an unknown format")
			}
		}
		ordered := f.orderPackets(c, a.Queue, packets)
		packets = f.core.Work.Intercept(c, q, packets, a.Index)
		if ordered.End(true); len(packets) == 0 {
			return
		}
		a.Packets, a.Count = call.PointerTo(&packets[0]), uint64(len(packets)) // the queue keeps them alive
	}
	a.Write.Apply(c.Words()[:2])
	f.core.Doorbell()
}

// noteStream learns from a call of HIP's which hardware queue its stream uses.
func (f *Frontend) noteStream(c call.Call, queue mem.Address) {
	if c.Nested() && c.Outer().Notes().Ordered {
		f.core.Timeline.Carried(queue, c.Outer().Notes().Timeline)
	}
}
