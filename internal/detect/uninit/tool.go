package uninit

import (
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// Tool follows undefined values through one dispatch.
type Tool struct {
	memory *Memory
	launch Launch
	report func(Finding)
	judged sync.Map // of the useKeys that have been reported or dismissed
	spent  spentLoads
	defers atomic.Bool
}

type useKey struct{ use, load Address }

// NewTool is to be called when the dispatch starts, and memory has been advanced to its launch.
func NewTool(memory *Memory, launch Launch, report func(Finding)) *Tool {
	return &Tool{memory: memory, launch: launch, report: report}
}

// Subscriptions implements gpuevent.Tool.
func (*Tool) Subscriptions() gpuevent.Events { return gpuevent.Accesses | gpuevent.AllowsQuiet }

var observers = sync.Pool{New: func() any { return &observer{plans: map[*isa.Inst]plan{}} }}

// Begin implements gpuevent.Tool.
func (t *Tool) Begin(g *gpuevent.Workgroup) gpuevent.Observer {
	o := observers.Get().(*observer)
	o.tool, o.group = t, g
	o.global.bind(t, g.MayBeQuiet)
	o.lds.reset(g, t.memory.pattern)
	for len(o.waves) < g.Waves {
		o.waves = append(o.waves, &wave{observer: o})
	}
	for _, w := range o.waves[:g.Waves] {
		w.scratch.reset(g.ScratchSize, alu.WaveSize, t.memory.pattern)
	}
	return o
}

// observer follows one workgroup, and is then reused.
type observer struct {
	gpuevent.Ignore
	tool   *Tool
	group  *gpuevent.Workgroup
	global globalSpace
	lds    ldsSpace
	waves  []*wave
	held   []heldStore
	traced int // how many waves are

	// These are for journals.
	operations []recorded
	view       View
	sketch     gpuevent.Pattern
	delivery   delivery
	stale      []stalePage

	plans   map[*isa.Inst]plan
	probe   *alu.Registers // for trying an instruction out
	results [2]laneResults
	transit laneTaints // what a load into LDS has read
}

// End implements gpuevent.Observer.
func (o *observer) End() {
	const mostPlans = 1 << 16 // they keep unloaded code alive
	o.scrubStale()
	o.judgeStores()
	for _, w := range o.waves[:o.group.Waves] {
		w.end()
	}
	if len(o.plans) > mostPlans {
		clear(o.plans)
	}
	clear(o.operations)
	o.tool, o.group, o.traced, o.operations, o.view = nil, nil, 0, o.operations[:0], nil
	observers.Put(o)
}

// Next implements gpuevent.Observer.
func (o *observer) Next() { o.lds.complete, o.global.polled = 0, o.global.polled[:0] }

// Step implements gpuevent.Observer.
func (o *observer) Step(v gpuevent.Wave) {
	w := o.waves[v.Number()]
	w.Wave, w.state = v, v.State()
	if w.finishLoad(); w.tainted == 0 {
		w.trace(v, false)
		return
	}
	in := v.Inst()
	step := o.plans[in]
	if step == nil {
		step = planFor(in)
		o.plans[in] = step
	}
	step(w)
}
