package compute

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"time"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/survey"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// surveyTime is how long a survey waits for workers, one of which may be held up in a report.
const surveyTime = 2 * time.Second

// question is a survey under way. Each worker answers for its own waves, between two rounds.
type question struct {
	mu       sync.Mutex
	answered map[*worker]bool
	waves    []survey.Wave
	complete chan struct{}
}

// Survey says where the waves of a running dispatch are. Over is asked whether that has ended meanwhile. Only one may call it at a time.
func (d *Dispatch) Survey(over func() bool) []survey.Wave {
	q := &question{answered: map[*worker]bool{}, complete: make(chan struct{}, 1)}
	d.question.Store(q)
	defer d.question.Store(nil)
	for began, complete := time.Now(), false; !complete && !over() && time.Since(began) < surveyTime; {
		select {
		case <-q.complete:
			complete = true
		case <-time.After(time.Millisecond):
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waves
}

// answer adds the worker's waves to a survey. They run on a little for that, so one may fail.
func (w *worker) answer(q *question) error {
	q.mu.Lock()
	answered := q.answered[w]
	q.mu.Unlock()
	if answered {
		return nil
	}
	var waves []survey.Wave
	for _, g := range w.resident {
		g.isNew = false
		for _, wave := range g.waves {
			switch wave.state {
			case waiting:
				waves = append(waves, wave.atBarrier())
			case running:
				if waves = append(waves, wave.observe()); wave.state == failed {
					return wave.err
				}
			default:
			}
		}
	}
	w.reports.mu.Lock()
	workers := len(w.reports.workers)
	w.reports.mu.Unlock()

	q.mu.Lock()
	defer q.mu.Unlock()
	if q.answered[w], q.waves = true, append(q.waves, waves...); len(q.answered) >= workers {
		select {
		case q.complete <- struct{}{}:
		default:
		}
	}
	return nil
}

// atBarrier describes a wave that waits. It is at the instruction after the barrier.
func (w *wave) atBarrier() survey.Wave {
	site := observedWave{w}.Site(w.FirstLane())
	if before := &w.fn.ops[max(w.index-1, 0)]; before.Inst != nil && waitsAtBarrier(before.Inst) {
		site.PC = gpuevent.Address(before.PC)
	}
	return survey.Wave{Site: site, Activity: survey.AtBarrier}
}

// observe interprets a wave until it is clear what its loop does, or until it comes to a barrier or its end.
func (w *wave) observe() survey.Wave {
	const mostSteps = 4096 // unoptimised code takes some hundreds to go round a loop
	watch := &loopWatch{visits: map[visit]int{}}
	here := observedWave{w}.Site(w.FirstLane())
	for steps := 0; steps < mostSteps && w.state == running && !watch.polls(); steps++ {
		o := w.op()
		if o.Inst == nil || o.Inst.Op == op.End || o.Inst.Op == op.BarrierSignal || waitsAtBarrier(o.Inst) {
			break
		}
		// The second half is past the code that leads into the loop.
		outer := len(w.calls) < len(here.Callers) || len(w.calls) == len(here.Callers) && gpuevent.Address(o.PC) < here.PC
		if steps == mostSteps/2 || steps > mostSteps/2 && outer && w.Exec() != 0 {
			here = observedWave{w}.Site(w.FirstLane())
		}
		w.showAccesses(o, watch)
		w.announce(o)
		w.index = o.Next
		o.step(w)
	}
	if watch.polls() {
		watch.polled.Strays = watch.strays
		return watch.polled
	}
	return survey.Wave{Site: here, Activity: survey.Running, Strays: watch.strays}
}

// showAccesses announces an instruction's accesses to one observer alone.
func (w *wave) showAccesses(o *instruction, observer gpuevent.Observer) {
	if spacesOf(o.Inst) == 0 {
		return
	}
	g, listening := w.group, w.group.subscribers
	g.subscribers = subscribers{}
	g.subscribers.add(observer, gpuevent.Accesses)
	accessAnnouncer(o.Inst)(w, o)
	g.subscribers = listening
}

// loopWatch tells a loop that waits from one that works.
type loopWatch struct {
	gpuevent.Ignore
	visits  map[visit]int
	repeats int // loads, since the last access to a new address
	polled  survey.Wave
	certain bool // that is an access of the kind that waiting needs
	strays  bool
}

// visit is the first lane's access, outside scratch.
type visit struct {
	pc, address gpuevent.Address
}

func (l *loopWatch) polls() bool {
	const enoughTrips = 4
	return l.repeats > 0 && l.repeats >= enoughTrips*len(l.visits)
}

func (l *loopWatch) Access(a *gpuevent.Access) {
	w, first := a.Wave.(observedWave).w, bits.TrailingZeros64(a.Lanes)
	if a.Space == gpuevent.Scratch || a.Space == gpuevent.Global && w.group.isArgument(Address(a.Address(first))) {
		return
	}
	for lane := range alu.EachLane(a.Lanes) {
		l.strays = l.strays || len(w.bytesAt(a.Space, a.Address(lane))) == 0
	}
	at := visit{a.Wave.PC(), a.Address(first)}
	if l.visits[at]++; l.visits[at] == 1 {
		l.repeats = 0
		return
	}
	if a.Direction == isa.Store || a.Direction == isa.Update && a.Result.Kind == isa.Absent {
		return
	}
	l.repeats++
	if certain := a.Direction == isa.Update || w.op().Inst.BypassesCache(); certain && !l.certain || l.polled.PC == 0 {
		var value [8]byte
		copy(value[:min(a.Size, 8)], w.bytesAt(a.Space, at.address))
		l.certain, l.polled = certain, survey.Wave{
			Site: a.Wave.Site(first), Activity: survey.Polling, Space: a.Space, Address: at.address, Value: binary.LittleEndian.Uint64(value[:]),
		}
	}
}

// bytesAt returns the LDS or global memory from an address to the end of its bounds.
func (w *wave) bytesAt(space gpuevent.Space, address gpuevent.Address) []byte {
	if space == gpuevent.LDS {
		return bytesOf(w.group.lds)[min(uint64(address), w.LDS.Size):w.LDS.Size]
	}
	return observedWave{w}.Global(address)
}
