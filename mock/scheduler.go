package mock

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A doorbell is a plain store, which cannot be trapped cheaply, so queues are polled.
//
// A runner goes round the queues and carries out their packets itself, so a short kernel costs
// no hand-over. When it runs dry it spins briefly, unless another is at work, and then ends.
// The watcher sleeps, longer the longer nothing happens. It starts a runner for any queue
// that has packets and nobody on it, so a long kernel holds up its own queue only.
const (
	spinTime           = 200 * time.Microsecond
	minSleep, maxSleep = time.Millisecond, 128 * time.Millisecond
)

type scheduler struct {
	recoverFatally func()
	canSpin        bool

	mu       sync.Mutex               // for changing the list, and starting and ending the watcher
	list     atomic.Pointer[[]*queue] // replaced, never changed
	watching bool

	runners   atomic.Int32
	working   atomic.Int32 // the runners that are carrying out a packet
	spinning  atomic.Bool  // a runner is looking for packets
	busy      atomic.Bool  // a packet has finished since the watcher last looked
	longSleep atomic.Bool  // the watcher is in a long sleep
	alarm     chan struct{}
}

func (s *scheduler) init(recoverFatally func()) {
	s.recoverFatally, s.canSpin, s.alarm = recoverFatally, runtime.NumCPU() > 1, make(chan struct{}, 1)
	s.list.Store(new([]*queue))
}

func (s *scheduler) queues() []*queue { return *s.list.Load() }

func (s *scheduler) add(q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list.Store(new(append(slices.Clone(s.queues()), q)))
	if !s.watching {
		s.watching = true
		go s.watch()
	}
	s.wakeWatcher()
}

func (s *scheduler) remove(q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list.Store(new(slices.DeleteFunc(slices.Clone(s.queues()), func(other *queue) bool { return other == q })))
}

// expectPackets makes sure that packets just submitted, or about to be, are seen soon.
func (s *scheduler) expectPackets() {
	if s.polling() {
		return
	}
	if s.canSpin && s.runners.Load() == 0 || s.anyWaiting() {
		s.startRunner(true)
	}
	s.wakeWatcher()
}

// serveWaiting starts on packets that are waiting already.
func (s *scheduler) serveWaiting() {
	if !s.polling() && s.anyWaiting() {
		s.startRunner(false)
	}
}

// polling reports whether some runner will look at the queues without being asked.
func (s *scheduler) polling() bool { return s.spinning.Load() || s.runners.Load() > s.working.Load() }

func (s *scheduler) anyWaiting() bool { return slices.ContainsFunc(s.queues(), (*queue).waiting) }

func (s *scheduler) wakeWatcher() {
	if s.longSleep.Load() && s.longSleep.Swap(false) {
		select {
		case s.alarm <- struct{}{}:
		default:
		}
	}
}

func (s *scheduler) startRunner(expectWork bool) {
	s.runners.Add(1)
	go s.run(expectWork)
}

func (s *scheduler) run(expectWork bool) {
	defer s.recoverFatally()
	debug.SetPanicOnFault(true) // the program may unmap pages that it has pinned
	for {
		if s.pass() {
			expectWork = true
		} else if !expectWork || !s.spin() {
			s.runners.Add(-1)
			if !s.anyReady() { // a launch may have counted on us in the last moment
				return
			}
			s.runners.Add(1)
		}
	}
}

func (s *scheduler) anyReady() bool { return slices.ContainsFunc(s.queues(), (*queue).ready) }

// pass gives every queue a turn, and reports whether any made progress.
func (s *scheduler) pass() (progress bool) {
	for _, q := range s.queues() {
		started := false
		if q.turn(func() { started = true; s.aboutToWork() }) {
			progress = true
		}
		if started {
			s.working.Add(-1)
		}
	}
	return progress
}

func (s *scheduler) aboutToWork() {
	s.working.Add(1)
	if !s.busy.Load() {
		s.busy.Store(true)
	}
	s.wakeWatcher()
}

// spin reports whether a queue became ready within spinTime.
func (s *scheduler) spin() bool {
	if !s.canSpin || s.runners.Load() > 1 || s.spinning.Swap(true) {
		return false
	}
	found := false
	for start := time.Now(); !found && time.Since(start) < spinTime; {
		found = s.anyReady()
	}
	s.spinning.Store(false)
	return found
}

func (s *scheduler) watch() {
	defer s.recoverFatally()
	timer := time.NewTimer(minSleep)
	defer timer.Stop()
	for lastBusy := time.Now(); s.keepWatching(); {
		select {
		case <-timer.C:
		case <-s.alarm:
			lastBusy = time.Now()
		}
		if s.busy.Swap(false) {
			lastBusy = time.Now()
		}
		s.serveWaiting()
		for _, q := range s.queues() {
			q.reportProgress()
		}
		sleep := min(max(time.Since(lastBusy)/8, minSleep), maxSleep)
		s.longSleep.Store(sleep > minSleep)
		timer.Reset(sleep)
	}
}

func (s *scheduler) keepWatching() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watching = len(s.queues()) > 0
	return s.watching
}
