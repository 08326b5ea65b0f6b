package hip

import (
	"bytes"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/streams"
)

// These ask HIP what a graph holds.

// ask calls a function that takes a handle, and answers through a pointer.
func ask[Answer any, Handle ~uintptr](f *Frontend, name string, handle Handle) (answer Answer, ok bool) {
	function := f.core.HIP.Function(name)
	ok = function != 0 && succeeded(function.Call(uintptr(handle), uintptr(unsafe.Pointer(&answer))))
	return answer, ok
}

// askList calls one that lists nodes.
func askList[Handle ~uintptr](f *Frontend, name string, handle Handle) []rocm.GraphNode {
	var count uint64
	function := f.core.HIP.Function(name)
	if !succeeded(function.Call(uintptr(handle), 0, uintptr(unsafe.Pointer(&count)))) || count == 0 {
		return nil
	}
	nodes := make([]rocm.GraphNode, count)
	if !succeeded(function.Call(uintptr(handle), uintptr(unsafe.Pointer(&nodes[0])), uintptr(unsafe.Pointer(&count)))) {
		return nil
	}
	return nodes
}

func (f *Frontend) nodesOf(graph rocm.Graph) []rocm.GraphNode {
	return askList(f, "hipGraphGetNodes", graph)
}

func (f *Frontend) typeOf(node rocm.GraphNode) uint32 {
	nodeType, _ := ask[uint32](f, "hipGraphNodeGetType", node)
	return nodeType
}

// childOf returns 0 for a node that embeds no graph.
func (f *Frontend) childOf(node rocm.GraphNode) (child rocm.Graph) {
	if f.typeOf(node) == rocm.NodeGraph {
		child, _ = ask[rocm.Graph](f, "hipGraphChildGraphNodeGetGraph", node)
	}
	return child
}

// planner makes a plan. Only the check for stream races needs the edges and the kernels.
type planner struct {
	*Frontend
	plan
	kernels map[mem.Address]*codeobject.Kernel // by what HIP knows them by
}

func (f *Frontend) planOf(graph rocm.Graph) *plan {
	p := planner{f, plan{stepOf: map[rocm.GraphNode]int{}, disabled: map[int]bool{}, embedded: map[int]int{}}, map[mem.Address]*codeobject.Kernel{}}
	p.addGraph(graph, nil)
	return &p.plan
}

// addGraph puts a graph's nodes after some steps, each after those that it depends on.
func (p *planner) addGraph(graph rocm.Graph, after []int) {
	nodes, met := p.nodesOf(graph), map[rocm.GraphNode]bool{}
	var add func(rocm.GraphNode)
	add = func(node rocm.GraphNode) {
		if met[node] {
			return
		}
		met[node] = true
		step := streams.Step{After: slices.Clip(after)}
		if p.core.Streams != nil {
			for _, dependency := range askList(p.Frontend, "hipGraphNodeGetDependencies", node) {
				add(dependency)
				if i, ok := p.stepOf[dependency]; ok {
					step.After = append(step.After, i)
				}
			}
		}
		p.describe(graph, node, &step)
		p.stepOf[node], p.steps = len(p.steps), append(p.steps, step)
	}
	for _, node := range nodes {
		add(node)
	}
}

func (p *planner) describe(graph rocm.Graph, node rocm.GraphNode, step *streams.Step) {
	detailed := p.core.Streams != nil
	switch p.typeOf(node) {
	case rocm.NodeKernel:
		if step.Kind = streams.RunKernel; detailed {
			parameters, _ := ask[rocm.KernelNode](p.Frontend, "hipGraphKernelNodeGetParams", node)
			step.Identity = p.identify(&parameters)
		}
	case rocm.NodeCopy, rocm.NodeFill:
		if t, ok := p.graphs.transferOf(graph, node); ok {
			t.fill(step)
		}
	case rocm.NodeHost:
		step.Kind = streams.CallHost
	case rocm.NodeGraph:
		first := len(p.steps)
		p.addGraph(p.childOf(node), step.After)
		for i := first; i < len(p.steps); i++ {
			step.After = append(step.After, i)
		}
		p.embedded[len(p.steps)] = first
	case rocm.NodeAwaitEvent:
		step.Kind = streams.AwaitEvent
		step.Event, _ = ask[order.Event](p.Frontend, "hipGraphEventWaitNodeGetEvent", node)
	case rocm.NodeRecordEvent:
		step.Kind = streams.RecordEvent
		step.Event, _ = ask[order.Event](p.Frontend, "hipGraphEventRecordNodeGetEvent", node)
	case rocm.NodeAllocation:
		if allocation, ok := ask[hsabind.HIPAllocationNode](p.Frontend, "hipGraphMemAllocNodeGetParams", node); ok {
			step.Kind, step.Buffer = streams.Allocate, mem.SpanOf(allocation.Pointer, allocation.Size)
		}
	case rocm.NodeEmpty, rocm.NodeFree, rocm.NodeFromSymbol, rocm.NodeToSymbol:
	default:
		step.Kind = streams.Unknown
	}
}

// kernelOf takes a kernel's stub, or a module's function. It returns nil if its code is not known.
func (p *planner) kernelOf(function mem.Address) *codeobject.Kernel {
	kernel, known := p.kernels[function]
	if !known && function != 0 {
		name := p.core.HIP.Function("hipKernelNameRefByPtr").Call(uintptr(function), 0)
		if name == 0 {
			name = p.core.HIP.Function("hipKernelNameRef").Call(uintptr(function))
		}
		kernel = p.core.Code.Named(unix.BytePtrToString(call.Pointer[byte](name).Get()))
		p.kernels[function] = kernel
	}
	return kernel
}

func (p *planner) identify(node *rocm.KernelNode) streams.Identity {
	identity := streams.Unrecognisable()
	hsabind.Try(func() {
		kernel := p.kernelOf(node.Function)
		if kernel == nil {
			return
		}
		layout, err := kernel.Arguments()
		layout = slices.DeleteFunc(slices.Clone(layout), func(a codeobject.Argument) bool { return a.Kind.Hidden() })
		var arguments []streams.Argument
		for i, argument := range layout {
			if at := argumentOf(node, i, argument); at != 0 {
				arguments = append(arguments, streams.Argument{
					Offset: mem.Address(argument.Offset), Bytes: bytes.Clone(hsabind.SliceAt[byte](at, int(argument.Size))),
				})
			}
		}
		if err == nil && (len(arguments) > 0 || len(layout) == 0) {
			identity = streams.Identity{Name: kernel.Name, Groups: node.Grid, Arguments: arguments}
		}
	})
	return identity
}

// argumentOf returns where a node has an argument, or 0.
func argumentOf(node *rocm.KernelNode, index int, argument codeobject.Argument) mem.Address {
	if node.Arguments != 0 {
		return call.Pointer[mem.Address](node.Arguments).List(uint64(index) + 1)[index]
	}
	extra := call.Pointer[mem.Address](node.Extra).List(4)
	if extra == nil || extra[0] != rocm.ExtraBuffer || extra[2] != rocm.ExtraSize ||
		uint64(argument.Offset)+uint64(argument.Size) > *call.Pointer[uint64](extra[3]).Get() {
		return 0
	}
	return extra[1] + mem.Address(argument.Offset)
}
