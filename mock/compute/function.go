package compute

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// function is the code that is reachable from one address by direct branches, in address order.
type function struct {
	entry           Address
	waveSize        int
	start           int // entry's index
	ops             []instruction
	leavesMemory    bool
	hasNarrowStores bool // is known only if tools watch it
	watch           jit.Watch
	source          []sourcePiece
	generation      atomic.Uint64     // the latest of the engine's in which source was found unchanged
	foreseen        atomic.Int64      // how many waves its latest dispatch has, up to maxForeseen
	translations    [2][2]translation // by gait; for the default mode, and for that which flushes singles
}

// instruction is one instruction of a function.
type instruction struct {
	jit.Instruction // with no Inst where there is none; handler then says why
	handler         atomic.Pointer[handler]
	announce        announcer
	access          *isa.Access // of its events
	index           int
	pauses          bool // the workgroup's other waves get a turn after it
}

func (o *instruction) pc() Address { return Address(o.PC) }

// handler executes an instruction. The wave's position is already at the next one.
type handler func(w *wave, o *instruction)

// step executes the instruction. Handlers are made on first use, as most code in a big kernel never runs.
func (o *instruction) step(w *wave) {
	h := o.handler.Load()
	if h == nil {
		h = new(handlerFor(o.Inst))
		if *h == nil {
			*h = unsupported(o.Inst.String())
		}
		if notify, execute := w.group.engine.interpreting, *h; notify != nil {
			*h = func(w *wave, o *instruction) { notify(o.Inst); execute(w, o) }
		}
		*h = w.group.engine.tuning.Profile.timed(*h)
		o.handler.Store(h)
	}
	(*h)(w, o)
}

// handlerFor returns nil for an instruction that the mock lacks.
func handlerFor(in *isa.Inst) handler {
	if h := controlHandler(in); h != nil {
		return h
	}
	if h := unaddressedLDSHandler(in); h != nil {
		return h
	}
	if access, ok := in.Access(); ok {
		return memoryHandler(in, access)
	}
	f := alu.Compile(in)
	if in.Encoding == isa.DS {
		f = alu.CompileShuffle(in)
	}
	if f == nil {
		return nil
	}
	return func(w *wave, _ *instruction) { f(&w.Registers) }
}

func unsupported(text string) handler {
	return func(w *wave, o *instruction) { w.fail(&UnsupportedError{w.site(o, w.FirstLane()), text}) }
}

// Unsupported lists, once each, the instructions in a function's code that the mock cannot run.
func Unsupported(arch isa.Arch, code []byte) []string {
	names := map[string]bool{}
	for len(code) >= 4 {
		in, err := isa.Decode(arch, code)
		if err != nil {
			names[err.Error()], in.Size = true, 4
		} else if handlerFor(&in) == nil {
			names[in.Name] = true
		}
		code = code[in.Size:]
	}
	return slices.Sorted(maps.Keys(names))
}
