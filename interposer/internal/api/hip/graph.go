package hip

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/streams"
)

// A graph's copies and fills are checked when a node gets its parameters, which is where HIP refuses bad ones,
// and again at each launch (replay.go).

// The functions that describe a node differ only in the arguments that come before the description.
type (
	adding struct {
		Node  call.Pointer[rocm.GraphNode]
		Graph rocm.Graph
		_     [2]call.Word
	}
	setting  struct{ Node rocm.GraphNode }
	updating struct {
		Executable rocm.GraphExecutable
		Node       rocm.GraphNode
	}
)

// target is those arguments. It keeps a description that HIP has accepted.
type target interface{ keep(*graphs, nodeTransfer) }

func (a adding) keep(g *graphs, t nodeTransfer)  { g.addTransfer(a.Graph, *a.Node.Get(), t) }
func (a setting) keep(g *graphs, t nodeTransfer) { g.setTransfer(a.Node, t) }
func (a updating) keep(g *graphs, t nodeTransfer) {
	g.update(a.Executable, a.Node, func(step *streams.Step) { t.fill(step) })
}

type nodeArgs[Before target, A shape] struct {
	Target Before
	Shape  A
}

func node[Before target, A shape](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *nodeArgs[Before, A]) hsabind.HIPError {
		return f.describeNode(c, a.Target, a.Shape.transfer())
	})
}

func (f *Frontend) describeNode(c call.Call, to target, t mem.Transfer) hsabind.HIPError {
	if !f.allow(c, &observe.Transfer{Transfer: t}, true) {
		return hsabind.HIPErrorInvalidValue
	}
	status := c.ForwardHIP()
	if status == hsabind.HIPSuccess {
		to.keep(&f.graphs, f.nodeTransfer(c, t))
	}
	return status
}

// inContext is a shape, and then the context that the driver API takes.
type inContext[A shape] struct {
	Shape A
	_     call.Word
}

func (a inContext[A]) transfer() mem.Transfer { return a.Shape.transfer() }

type fillNode struct {
	Fill call.Pointer[hsabind.HIPFillNode]
}

func (a fillNode) transfer() mem.Transfer { return fillOf(a.Fill.Get()) }

func fillOf(p *hsabind.HIPFillNode) mem.Transfer {
	if p == nil || !slices.Contains([]uint32{1, 2, 4}, p.ElementSize) {
		return mem.Transfer{} // which HIP refuses
	}
	return mem.Transfer{To: mem.Rectangle(p.Destination, p.Pitch, mem.Multiply(p.Width, uint64(p.ElementSize)), p.Rows)}
}

func driverFillNode[Before target](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *nodeArgs[Before, inContext[fillNode]]) hsabind.HIPError {
		fill := a.Shape.Shape.Fill.Get()
		if p := call.Pointer[rocm.DriverFillNode](a.Shape.Shape.Fill).Get(); p != nil && f.core.HIP.Release() < 7 {
			fill = &hsabind.HIPFillNode{Destination: p.Destination, ElementSize: p.ElementSize, Rows: p.Rows, Pitch: p.Pitch, Width: p.Width}
		}
		return f.describeNode(c, a.Target, fillOf(fill))
	})
}

// anyNode points to a rocm.Node of the type that its first field says.
type anyNode struct{ Node call.Pointer[uint32] }

func parameters[P any](a anyNode, nodeType uint32) *P {
	if a.Node == 0 || *a.Node.Get() != nodeType {
		return nil
	}
	return &call.Pointer[rocm.Node[P]](a.Node).Get().Parameters
}

func (a anyNode) transfer() mem.Transfer {
	if p := parameters[rocm.CopyNode](a, rocm.NodeCopy); p != nil {
		return cuboidCopy(p.Copy.Destination, p.Copy.Source, p.Copy.Extent)
	}
	return fillOf(parameters[hsabind.HIPFillNode](a, rocm.NodeFill))
}

func (f *Frontend) addNode(c call.Call, a *nodeArgs[adding, anyNode]) hsabind.HIPError {
	status := f.describeNode(c, a.Target, a.Shape.transfer())
	return f.sizeAllocation(status, parameters[hsabind.HIPAllocationNode](a.Shape, rocm.NodeAllocation))
}

func (f *Frontend) updateNode(c call.Call, a *nodeArgs[updating, anyNode]) hsabind.HIPError {
	if t := a.Shape.transfer(); !t.To.Empty() {
		return f.describeNode(c, a.Target, t)
	}
	f.graphs.update(a.Target.Executable, a.Target.Node, func(step *streams.Step) { *step = streams.Step{Kind: streams.Unknown, After: step.After} })
	return c.ForwardHIP()
}

type allocationNodeArgs struct {
	_    adding
	Node call.Pointer[hsabind.HIPAllocationNode]
}

func (f *Frontend) addAllocationNode(c call.Call, a *allocationNodeArgs) hsabind.HIPError {
	return f.sizeAllocation(c.ForwardHIP(), a.Node.Get())
}

func (f *Frontend) sizeAllocation(status hsabind.HIPError, added *hsabind.HIPAllocationNode) hsabind.HIPError {
	if status == hsabind.HIPSuccess && added != nil {
		f.core.Heap.SizeGraphAllocation(mem.SpanOf(added.Pointer, added.Size))
	}
	return status
}
