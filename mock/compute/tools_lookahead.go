package compute

import (
	"iter"
	"math/bits"
	"slices"
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

func (v observedWave) Following() (here, afterReturn iter.Seq[*isa.Inst]) {
	caller := position{index: -1}
	if n := len(v.w.calls); n > 0 {
		caller = v.w.calls[n-1]
	}
	return v.w.fn.straightFrom(v.w.op().Next), caller.fn.straightFrom(caller.index)
}

func (fn *function) straightFrom(next int) iter.Seq[*isa.Inst] {
	return func(yield func(*isa.Inst) bool) {
		for i, left := next, lookahead; i >= 0 && left > 0 && fn.ops[i].Inst != nil && yield(fn.ops[i].Inst); left-- {
			i = fn.ops[i].Next
		}
	}
}

// WouldSpin runs the wave on, and then puts it back as it was.
func (v observedWave) WouldSpin(value uint32) bool {
	// Unoptimised code takes some hundreds of instructions to go round a loop.
	const enoughTrips, longestTrip = 16, 1024
	w := v.w
	trial := &spinTrial{loaded: map[gpuevent.Address]bool{}}
	defer w.snapshot()()
	w.group.subscribers = subscribers{}
	w.group.subscribers.add(trial, gpuevent.Accesses)
	for left := longestTrip; left > 0 && w.state == running; left-- {
		o := w.op()
		if trial.results = trial.results[:0]; o.Inst == nil || !trial.allows(w, o) {
			return false
		}
		w.index = o.Next
		o.step(w)
		for _, result := range trial.results {
			for lane := range alu.EachLane(w.Exec()) {
				w.SetLane(&result, lane, uint64(value))
			}
		}
		if len(trial.results) > 0 {
			if left, trial.trips = longestTrip, trial.trips+1; trial.trips == enoughTrips {
				return true
			}
		}
	}
	return false
}

var spareFrames = sync.Pool{New: func() any { return new(jit.Frame) }}

// snapshot returns a function that undoes whatever the wave has done to itself since.
func (w *wave) snapshot() (restore func()) {
	g := w.group
	self, frame, calls := *w, spareFrames.Get().(*jit.Frame), slices.Clone(w.calls)
	*frame = *w.Frame
	scratch := slices.Clone(w.scratch.words[:(w.Scratch.Size+3)/4*alu.WaveSize])
	listening, announced := g.subscribers, g.announced
	return func() {
		*w, *w.Frame = self, *frame
		spareFrames.Put(frame)
		copy(w.calls, calls)
		copy(w.scratch.words, scratch)
		g.subscribers, g.announced = listening, announced
	}
}

// spinTrial watches a wave run on for as long as it changes nothing but itself.
type spinTrial struct {
	gpuevent.Ignore
	begun   bool
	space   gpuevent.Space
	address gpuevent.Address // of the first load's first lane

	trips   int
	loaded  map[gpuevent.Address]bool // by the first lane, outside scratch
	refused bool
	results []isa.Operand // of the current instruction, that are loaded from the address
}

func (t *spinTrial) allows(w *wave, o *instruction) bool {
	switch o.Inst.Op {
	case op.Load, op.Store, op.Update:
		if spacesOf(o.Inst) == 0 {
			return false
		}
		accessAnnouncer(o.Inst)(w, o)
		return !t.refused
	case op.SendMessage, op.GWSInit, op.GWSBarrier, op.Append, op.Consume:
		return false
	}
	return true
}

func (t *spinTrial) Access(a *gpuevent.Access) {
	w := a.Wave.(observedWave).w
	if !t.begun {
		t.begun, t.space, t.address = true, a.Space, a.Address(w.FirstLane())
	}
	t.refused = t.refused || a.Direction != isa.Load && a.Space != gpuevent.Scratch
	// A loop that goes on to other addresses is working, and only reloads its bound or a factor.
	const settlingTrips = 4
	if first := a.Address(bits.TrailingZeros64(a.Lanes)); a.Space != gpuevent.Scratch && !t.loaded[first] {
		t.loaded[first], t.refused = true, t.refused || t.trips > settlingTrips
	}
	for lane := range alu.EachLane(a.Lanes) {
		address := a.Address(lane)
		room := [...]uint64{gpuevent.LDS: w.LDS.Size, gpuevent.Scratch: w.Scratch.Size}[a.Space]
		if room -= min(room, uint64(address)); a.Space == gpuevent.Global {
			room = uint64(len(a.Wave.Global(address)))
		}
		t.refused = t.refused || room < uint64(a.Size) // the checker would report it
		if a.Space == t.space && address == t.address && !slices.Contains(t.results, a.Result) {
			t.results = append(t.results, a.Result)
		}
	}
}
