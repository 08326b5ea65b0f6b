package hip

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/streams"
	"github.com/hsasan/hsasan/interposer/report"
)

// These follow a graph from its capture to its launches, at each of which its copies and fills are checked again.

func (f *Frontend) replayHooks() []call.Hook {
	return append(withPerThreadTwins([]call.Hook{
		capture[[2]call.Word](f, "hipStreamBeginCapture"),
		call.Checked("hipGraphLaunch", f.launchGraph),
	}),
		capture[[6]call.Word](f, "hipStreamBeginCaptureToGraph"),
		call.Query("hipGraphClone", f.cloneGraph),
		call.Query("hipGraphAddChildGraphNode", f.addChild),
		call.Query("hipGraphChildGraphNodeSetParams", f.setChild),
		call.Query("hipGraphDestroyNode", f.destroyNode),
		call.Query("hipGraphDestroy", f.destroyGraph),

		instantiator[[3]call.Word](f, "hipGraphInstantiate"),
		instantiator[call.Word](f, "hipGraphInstantiateWithFlags"),
		instantiator[call.Word](f, "hipGraphInstantiateWithParams"),
		call.Query("hipGraphExecUpdate", f.updateExecutable),
		call.Query("hipGraphExecDestroy", f.destroyExecutable),
		call.Query("hipGraphNodeSetEnabled", f.enableNode),
		call.Query("hipGraphExecChildGraphNodeSetParams", f.updateChild),
		call.ForRaces("hipGraphExecKernelNodeSetParams", f.updateKernel),
		call.ForRaces("hipGraphExecEventRecordNodeSetEvent", f.updateEvent),
		call.ForRaces("hipGraphExecEventWaitNodeSetEvent", f.updateEvent),
	)
}

func capture[A any](f *Frontend, name string) call.Hook {
	return call.Query(name, func(c call.Call, _ *A) hsabind.HIPError {
		f.graphs.captures.Store(true)
		return c.ForwardHIP()
	})
}

// capturing costs nothing in a program that has never captured.
func (f *Frontend) capturing(stream rocm.Stream) bool {
	return f.graphs.captures.Load() && f.core.HIP.Capturing(stream)
}

func (f *Frontend) nodeTransfer(c call.Call, t mem.Transfer) nodeTransfer {
	return nodeTransfer{Transfer: t, function: c.ID(), by: c.Stack()}
}

// captureTransfers finds the node that HIP makes of a copy or fill: what the stream then depends on.
func (f *Frontend) captureTransfers(c call.Call, stream rocm.Stream, transfers []observe.Transfer) hsabind.HIPError {
	status, t, query := c.ForwardHIP(), transfers[0], f.core.HIP.Function("hipStreamGetCaptureInfo_v2")
	if status != hsabind.HIPSuccess || len(transfers) > 1 || t.To.Empty() || t.OfSymbol || t.OfValue || query == 0 {
		return status
	}
	var info struct {
		status, id uint64
		graph      rocm.Graph
		last       call.Pointer[rocm.GraphNode]
		count      uint64
	}
	query.Call(uintptr(stream), uintptr(unsafe.Pointer(&info.status)), uintptr(unsafe.Pointer(&info.id)),
		uintptr(unsafe.Pointer(&info.graph)), uintptr(unsafe.Pointer(&info.last)), uintptr(unsafe.Pointer(&info.count)))
	if info.count == 1 && info.last != 0 {
		f.graphs.addTransfer(info.graph, *info.last.Get(), f.nodeTransfer(c, t.Transfer))
	}
	return status
}

type makeArgs[Made, Rest any] struct {
	Result call.Pointer[Made]
	Graph  rocm.Graph
	_      Rest
}

func (f *Frontend) cloneGraph(c call.Call, a *makeArgs[rocm.Graph, call.None]) hsabind.HIPError {
	status := c.ForwardHIP()
	if status == hsabind.HIPSuccess {
		f.inherit(*a.Result.Get(), a.Graph)
	}
	return status
}

type childArgs[Before any] struct {
	Target Before
	Child  rocm.Graph
}

func (f *Frontend) addChild(c call.Call, a *childArgs[adding]) hsabind.HIPError {
	status := c.ForwardHIP()
	if status == hsabind.HIPSuccess {
		f.inherit(f.childOf(*a.Target.Node.Get()), a.Child)
	}
	return status
}

func (f *Frontend) setChild(c call.Call, a *childArgs[setting]) hsabind.HIPError {
	status := c.ForwardHIP()
	if status == hsabind.HIPSuccess {
		f.inherit(f.childOf(a.Target.Node), a.Child)
	}
	return status
}

// inherit gives a graph's transfers to its clone, whose nodes HIP lists in the same order.
func (f *Frontend) inherit(clone, original rocm.Graph) {
	if clone == 0 || original == 0 || clone == original || !f.graphs.haveTransfers() {
		return
	}
	to, from := f.nodesOf(clone), f.nodesOf(original)
	if f.graphs.dropTransfers(to...); len(to) != len(from) {
		return
	}
	for i := range to {
		if t, ok := f.graphs.transferOf(original, from[i]); ok {
			f.graphs.addTransfer(clone, to[i], t)
		} else {
			f.inherit(f.childOf(to[i]), f.childOf(from[i]))
		}
	}
}

func (f *Frontend) destroyNode(c call.Call, node *rocm.GraphNode) hsabind.HIPError {
	f.graphs.dropTransfers(*node)
	return c.ForwardHIP()
}

func (f *Frontend) destroyGraph(c call.Call, graph *rocm.Graph) hsabind.HIPError {
	f.graphs.dropGraph(*graph)
	return c.ForwardHIP()
}

func instantiator[Rest any](f *Frontend, name string) call.Hook {
	return call.Query(name, func(c call.Call, a *makeArgs[rocm.GraphExecutable, Rest]) hsabind.HIPError {
		status := c.ForwardHIP()
		if status == hsabind.HIPSuccess {
			f.graphs.setPlan(*a.Result.Get(), f.planOf(a.Graph))
		}
		return status
	})
}

type updateArgs struct {
	Executable rocm.GraphExecutable
	Graph      rocm.Graph
	_          [2]call.Word
}

// updateExecutable may have changed some nodes though it fails.
func (f *Frontend) updateExecutable(c call.Call, a *updateArgs) hsabind.HIPError {
	status := c.ForwardHIP()
	if status == hsabind.HIPSuccess {
		f.graphs.updatePlan(a.Executable, f.planOf(a.Graph))
	} else {
		f.graphs.setPlan(a.Executable, nil)
	}
	return status
}

func (f *Frontend) updateChild(c call.Call, a *childArgs[updating]) hsabind.HIPError {
	status := c.ForwardHIP()
	if status != hsabind.HIPSuccess {
		f.graphs.setPlan(a.Target.Executable, nil)
		return status
	}
	child := f.planOf(a.Child)
	f.graphs.edit(a.Target.Executable, a.Target.Node, func(p *plan, step int) bool {
		first, ok := p.embedded[step]
		return ok && p.overwrite(first, step, child)
	})
	return status
}

func (f *Frontend) destroyExecutable(c call.Call, executable *rocm.GraphExecutable) hsabind.HIPError {
	f.graphs.setPlan(*executable, nil)
	return c.ForwardHIP()
}

type stepArgs[Value any] struct {
	updating
	Value Value
}

func (f *Frontend) enableNode(c call.Call, a *stepArgs[call.Uint32]) hsabind.HIPError {
	status := c.ForwardHIP()
	if status == hsabind.HIPSuccess {
		f.graphs.edit(a.Executable, a.Node, func(p *plan, step int) bool {
			if p.disabled[step] = true; a.Value.Get() != 0 {
				delete(p.disabled, step)
			}
			return true
		})
	}
	return status
}

func (f *Frontend) updateKernel(c call.Call, a *stepArgs[call.Pointer[rocm.KernelNode]]) uintptr {
	result := c.Forward()
	if succeeded(result) {
		identity := (&planner{Frontend: f, kernels: map[mem.Address]*codeobject.Kernel{}}).identify(a.Value.Get())
		f.graphs.update(a.Executable, a.Node, func(step *streams.Step) { step.Identity = identity })
	}
	return result
}

func (f *Frontend) updateEvent(c call.Call, a *stepArgs[order.Event]) uintptr {
	result := c.Forward()
	if succeeded(result) {
		f.graphs.update(a.Executable, a.Node, func(step *streams.Step) { step.Event = a.Value })
	}
	return result
}

type launchGraphArgs struct {
	Executable rocm.GraphExecutable
	Stream     rocm.Stream
}

func (f *Frontend) launchGraph(c call.Call, a *launchGraphArgs) hsabind.HIPError {
	var steps []streams.Step
	if !f.capturing(resolve(c, a.Stream)) {
		steps = f.graphs.stepsOf(a.Executable)
	}
	for i := range steps {
		if steps[i].Kind == streams.Transfer && !f.allowAgain(c, &steps[i], a.Stream) {
			return hsabind.HIPErrorInvalidValue
		}
	}
	if slices.ContainsFunc(steps, streams.Step.MayBlock) {
		f.block(c, a.Stream)
		c.Notes().Ordered = false // HIP spreads a graph over streams of its own
	}
	var ordered *streams.Submission
	if k := f.core.Streams; k != nil && len(steps) > 0 {
		ordered = k.Replay(c, f.identify(c, a.Stream), steps)
	}
	status := forwardIn(c, ordered)
	f.refusals.Work(c, status)
	return status
}

// allowAgain finds the buffers that have been freed since a node was described.
func (f *Frontend) allowAgain(c call.Call, step *streams.Step, stream rocm.Stream) bool {
	t := onStream(c, step.Transfer.Transfer, stream)
	finding := f.judge(c, &t, true)
	if finding == nil || finding.Kind != report.HeapUseAfterFree {
		return true
	}
	finding.Suspects = []diagnose.Suspect{{Function: c.NameOf(step.Function), By: step.By}}
	finding.SuspectsTitle = "the graph's node was described by"
	return f.core.Allow(&t, finding)
}
