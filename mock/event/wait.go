package event

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/kfd"
)

// Wakeup is a futex word that turns from zero to one when a wait is over. The waiting thread
// owns it and sleeps on it, so that it can block outside Go.
type Wakeup struct{ word atomic.Uint32 }

// Rung reports whether the wait is over.
func (w *Wakeup) Rung() bool { return w.word.Load() != 0 }

func (w *Wakeup) ring() {
	const futexWakePrivate = 129
	if w.word.Swap(1) == 0 {
		_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(w)), futexWakePrivate, 1)
	}
}

// wait is one thread's wait for several events.
type wait struct {
	wakeup  *Wakeup
	data    []kfd.EventData
	watches []watch // one for each of data
	missing int     // how many more must fire
	delay   *time.Timer
}

// ROCr 6.4's handler thread can forget the age that it was told, and then asks without end, at the cost of a core
// that kernels need. So old news is given at once only a few times, and then after a delay.
const (
	promptTellings = 8
	oldNewsDelay   = time.Millisecond
)

type watch struct {
	wait  *wait
	event *event
	fired bool
}

func (w *wait) satisfied() bool { return w.missing <= 0 }

func (w *watch) fire() {
	if !w.fired {
		w.fired = true
		w.wait.missing--
	}
}

// Begin starts a wait for one or all of the events in data. Unless it fails, End must follow,
// once wakeup has rung or the caller has had enough.
func (t *Table) Begin(data []kfd.EventData, all bool, wakeup *Wakeup) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := &wait{wakeup: wakeup, data: data, watches: make([]watch, len(data)), missing: min(1, len(data))}
	if all {
		w.missing = len(data)
	}
	for i := range data {
		if w.watches[i] = (watch{wait: w, event: t.find(data[i].EventID)}); w.watches[i].event == nil {
			return unix.EINVAL
		}
	}
	isOldNews := len(data) > 0
	for i := range data {
		isOldNews = !w.watches[i].start(&data[i]) && isOldNews
	}
	if t.waits == nil {
		t.waits = map[*Wakeup]*wait{}
	}
	t.waits[wakeup] = w
	if w.satisfied() && isOldNews && !all {
		w.delay = time.AfterFunc(oldNewsDelay, func() { t.ringIfWaiting(w) })
	} else if w.satisfied() {
		wakeup.word.Store(1)
	}
	return nil
}

func (t *Table) ringIfWaiting(w *wait) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waits[w.wakeup] == w {
		w.wakeup.ring()
	}
}

// start reports whether the event has anything to say that has not been said often.
func (w *watch) start(data *kfd.EventData) (isNews bool) {
	e := w.event
	// A caller that says which age it last saw misses no event, even if another waiter reset it.
	seen := *data.LastEventAge()
	if e.signalled || e.kind == kfd.EventSignal && seen != 0 && seen != e.age {
		w.fire()
		e.retold++
		isNews = e.signalled || e.retold <= promptTellings
	}
	e.signalled = e.signalled && !e.autoReset
	e.watches = append(e.watches, w)
	return isNews
}

// End finishes a wait, and fills in the data of the events that fired.
func (t *Table) End(wakeup *Wakeup) kfd.WaitResult {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.waits[wakeup]
	if delete(t.waits, wakeup); w.delay != nil {
		w.delay.Stop()
	}
	result := kfd.WaitResultTimeout
	if w.satisfied() {
		result = kfd.WaitResultComplete
	}
	for i := range w.watches {
		watch, data := &w.watches[i], &w.data[i]
		e := watch.event
		e.unwatch(watch)
		switch {
		case !e.live:
			result = kfd.WaitResultFail
		case watch.fired && e.kind == kfd.EventMemory:
			data.MemoryExceptionData = e.fault
		case watch.fired && e.kind == kfd.EventSignal && *data.LastEventAge() != 0:
			*data.LastEventAge() = e.age
		}
	}
	return result
}
