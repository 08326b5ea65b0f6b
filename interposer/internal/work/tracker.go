// Package work follows what the GPUs have been given to do: queues, kernels and copies, and how far each has got.
package work

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/timeline"
)

// Observer hears of kernels. Package observe says when.
type Observer interface {
	Submitted(call.Call, *Dispatch)
	Finished(*Dispatch)
	Stepped(*Dispatch)
}

// Config is what a tracker needs.
type Config struct {
	Clock    *order.Clock
	Heap     *heap.Heap
	Code     *code.Set
	Shared   *call.Shared
	Timeline *timeline.Timeline
	Observer Observer
	Doorbell func()
	Contain  func(activity string) // deferred by each goroutine

	// Stamps says that the device asks, with Running, which dispatch a packet is.
	Stamps bool
	// Deferred says that HIP submits from threads of its own, so that we see work some time after the calls that followed it.
	Deferred bool
}

// Tracker is the work under way. It is safe for concurrent use.
type Tracker struct {
	config     Config
	gatekeeper Gatekeeper // may be nil
	errands    atomic.Int32
	annotators []Annotator

	mu sync.Mutex
	state
	read struct{ launches, bytes uint64 } // of arguments; some HIPs shut the runtime down before this is printed
}

const recentLaunches = 64

type state struct {
	queues     []*Queue
	copies     []Copy
	copiesKept int
	recent     [recentLaunches]Launch // a ring
	launches   uint64
	stamped    map[order.Tick]*Dispatch // until the device starts them
	stampsKept int
}

// Copy is an asynchronous copy that has been submitted.
type Copy struct {
	mem.Transfer
	Completion Completion
	Waits      bool // for other signals
	Function   string
	By         stack.Trace
}

// New returns a tracker with no work.
func New(config Config) *Tracker { return &Tracker{config: config} }

// Deferred is that of the Config.
func (t *Tracker) Deferred() bool { return t.config.Deferred }

// Clear forgets everything, as the runtime is going.
func (t *Tracker) Clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state = state{}
}

// ArgumentReads counts the launches, and the bytes of their arguments that were read, in one piece for each.
func (t *Tracker) ArgumentReads() (launches, bytes uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.read.launches, t.read.bytes
}

// AddCopy precedes a copy's submission, as the copy may fault before that call returns.
func (t *Tracker) AddCopy(added Copy) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.copies) > 2*t.copiesKept {
		t.copies = slices.DeleteFunc(t.copies, func(c Copy) bool { return c.Completion.finished() })
		t.copiesKept = len(t.copies)
	}
	t.copies = append(t.copies, added)
}

// WithdrawCopy undoes AddCopy for a copy that the runtime refused.
func (t *Tracker) WithdrawCopy(bytes mem.Transfer, completion Completion) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.copies, func(c Copy) bool { return c.Transfer == bytes && c.Completion == completion }); i >= 0 {
		t.copies = slices.Delete(t.copies, i, i+1)
	}
}

// Retire forgets the kernels that have finished, and returns a time before which every launched one has.
func (t *Tracker) Retire() order.Tick {
	t.mu.Lock()
	defer t.mu.Unlock()
	oldest := t.config.Clock.Last() + 1
	for _, q := range t.queues {
		if t.retire(q); len(q.pending) > 0 {
			oldest = min(oldest, q.pending[0].At)
		}
	}
	return oldest
}

// Idle retires too, and reports whether no kernel is under way or about to be.
func (t *Tracker) Idle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle := !t.config.Deferred
	for _, q := range t.queues {
		t.retire(q)
		idle = idle && len(q.pending) == 0 && q.written() <= q.seen
	}
	return idle
}

// NoteBacklogs precedes a free or a reuse that takes effect in launch order. Packets that
// a full queue has not yet shown us were launched before it.
func (t *Tracker) NoteBacklogs() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, q := range t.queues {
		if written := q.written(); written > q.seen {
			if q.seen >= q.backlogEnd {
				q.backlogAsOf = t.config.Clock.Last()
			}
			q.backlogEnd = written
		}
	}
}

// Started lists the unfinished kernels that are not waiting for another.
func (t *Tracker) Started() (started []*Dispatch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, q := range t.queues {
		first := len(started)
		for _, d := range q.pending {
			if d.completion.finished() {
				continue
			}
			if d.ordered && len(started) > first {
				break
			}
			started = append(started, d)
		}
	}
	return started
}

// LaunchedSince lists the recent launches from a given time on, oldest first.
func (t *Tracker) LaunchedSince(since order.Tick) (launches []Launch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := t.launches - min(t.launches, recentLaunches); i < t.launches; i++ {
		if l := t.recent[i%recentLaunches]; l.At >= since {
			launches = AddLaunch(launches, l)
		}
	}
	return launches
}

// Copying lists the unfinished copies that touch r.
func (t *Tracker) Copying(r mem.Span) (copies []Copy) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.copies {
		if c.Touches(r) && !c.Completion.finished() {
			copies = append(copies, c)
		}
	}
	return copies
}

// ProvablyUsing lists the kernels and copies that use r and cannot have finished.
func (t *Tracker) ProvablyUsing(r mem.Span) (launches []Launch, copies []Copy) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for d := range t.unfinished() {
		if d.uses(r) && d.completion.running() {
			launches = append(launches, d.Launch)
		}
	}
	for _, c := range t.copies {
		if c.Touches(r) && c.Completion.running() {
			copies = append(copies, c)
		}
	}
	return launches, copies
}

// AnyUnfinished reports whether a kernel that has not finished meets a condition, which must take no lock.
func (t *Tracker) AnyUnfinished(condition func(*Dispatch) bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for d := range t.unfinished() {
		if condition(d) {
			return true
		}
	}
	return false
}

// DoneBefore reports whether every kernel launched before a time has finished, and every copy that touches r.
func (t *Tracker) DoneBefore(at order.Tick, r mem.Span) bool {
	return !t.config.Deferred && !t.AnyUnfinished(func(d *Dispatch) bool { return d.At < at }) && t.Copying(r) == nil
}

// CopiesMayStall reports whether a copy of ours could end up behind one that waits for the program.
func (t *Tracker) CopiesMayStall() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.copies, func(c Copy) bool { return c.Waits && c.Completion.running() })
}

func (t *Tracker) unfinished() iter.Seq[*Dispatch] {
	return func(yield func(*Dispatch) bool) {
		for _, q := range t.queues {
			for _, d := range q.pending {
				if !d.completion.finished() && !yield(d) {
					return
				}
			}
		}
	}
}

func (t *Tracker) retire(q *Queue) {
	q.releases.retire()
	finished := 0
	for ; finished < len(q.pending) && q.pending[finished].completion.finished(); finished++ {
		q.pending[finished].retired = true
		t.config.Observer.Finished(q.pending[finished])
	}
	q.pending = slices.Delete(q.pending, 0, finished)
}
