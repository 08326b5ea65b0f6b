package hip

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/streams"
)

// graphs keeps what HIP does not tell of its graphs: the bytes of most copy nodes, and what an executable one holds.
type graphs struct {
	captures atomic.Bool // some stream has begun to

	mu        sync.Mutex
	transfers map[rocm.GraphNode]nodeTransfer
	nodes     map[rocm.Graph][]rocm.GraphNode // that have transfers
	plans     map[rocm.GraphExecutable]*plan
}

// nodeTransfer is a node's copy or fill, and the call that described it.
type nodeTransfer struct {
	mem.Transfer
	graph    rocm.Graph // tells a node from a later one with its address; 0 if that is unknown
	function call.ID
	by       stack.Trace
}

func (t nodeTransfer) fill(step *streams.Step) {
	step.Kind, step.Transfer, step.Function, step.By = streams.Transfer, observe.Transfer{Transfer: t.Transfer}, t.function, t.by
}

// plan is an executable graph, which the program does not change while it launches that.
type plan struct {
	steps    []streams.Step
	stepOf   map[rocm.GraphNode]int
	disabled map[int]bool
	embedded map[int]int // the step of a child graph follows those of its nodes, which start here
}

// overwrite gives some steps the work of another plan's, and reports whether that has the same edges, without which it cannot.
func (p *plan) overwrite(first, end int, from *plan) bool {
	steps := p.steps[first:end]
	sameEdges := func(old, updated streams.Step) bool {
		inner := slices.DeleteFunc(slices.Clone(old.After), func(i int) bool { return i < first })
		return slices.EqualFunc(inner, updated.After, func(i, j int) bool { return i-first == j })
	}
	if !slices.EqualFunc(steps, from.steps, sameEdges) {
		return false
	}
	for i, updated := range from.steps {
		updated.After = steps[i].After
		steps[i] = updated
	}
	return true
}

func (g *graphs) addTransfer(graph rocm.Graph, node rocm.GraphNode, t nodeTransfer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.transfers == nil {
		g.transfers, g.nodes = map[rocm.GraphNode]nodeTransfer{}, map[rocm.Graph][]rocm.GraphNode{}
	}
	if old, known := g.transfers[node]; graph != 0 && (!known || old.graph != graph) {
		g.nodes[graph] = append(g.nodes[graph], node)
	}
	t.graph = graph
	g.transfers[node] = t
}

func (g *graphs) setTransfer(node rocm.GraphNode, t nodeTransfer) {
	old, _ := g.transferOf(0, node)
	g.addTransfer(old.graph, node, t)
}

func (g *graphs) transferOf(graph rocm.Graph, node rocm.GraphNode) (nodeTransfer, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t, ok := g.transfers[node]
	return t, ok && (t.graph == 0 || t.graph == graph)
}

func (g *graphs) dropTransfers(nodes ...rocm.GraphNode) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, node := range nodes {
		delete(g.transfers, node)
	}
}

// dropGraph does not ask HIP for the nodes, since the handle may be bad. Those of an embedded graph stay until their addresses are used again.
func (g *graphs) dropGraph(graph rocm.Graph) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, node := range g.nodes[graph] {
		if g.transfers[node].graph == graph {
			delete(g.transfers, node)
		}
	}
	delete(g.nodes, graph)
}

func (g *graphs) haveTransfers() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.transfers) > 0
}

// setPlan takes nil for an executable graph that is gone, or whose nodes are no longer known.
func (g *graphs) setPlan(executable rocm.GraphExecutable, p *plan) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.plans == nil {
		g.plans = map[rocm.GraphExecutable]*plan{}
	}
	if g.plans[executable] = p; p == nil {
		delete(g.plans, executable)
	}
}

// updatePlan follows an update from a whole graph. The nodes keep their handles, and stay disabled.
func (g *graphs) updatePlan(executable rocm.GraphExecutable, updated *plan) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch p := g.plans[executable]; {
	case p == nil, p.overwrite(0, len(p.steps), updated):
	case len(p.disabled) == 0:
		p.steps, p.stepOf = updated.steps, nil
	default:
		delete(g.plans, executable)
	}
}

// edit changes the plan of a node. It gives the plan up if that lacks the node, or if the change fails.
func (g *graphs) edit(executable rocm.GraphExecutable, node rocm.GraphNode, change func(p *plan, step int) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p := g.plans[executable]; p != nil {
		if i, ok := p.stepOf[node]; !ok || !change(p, i) {
			delete(g.plans, executable)
		}
	}
}

func (g *graphs) update(executable rocm.GraphExecutable, node rocm.GraphNode, change func(*streams.Step)) {
	g.edit(executable, node, func(p *plan, i int) bool {
		change(&p.steps[i])
		return true
	})
}

// stepsOf lists what the launch of an executable graph does.
func (g *graphs) stepsOf(executable rocm.GraphExecutable) []streams.Step {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.plans[executable]
	if p == nil {
		return []streams.Step{{Kind: streams.Unknown}}
	}
	if len(p.disabled) == 0 {
		return p.steps
	}
	steps := slices.Clone(p.steps)
	for i := range p.disabled {
		steps[i].Kind = streams.Nothing
	}
	return steps
}
