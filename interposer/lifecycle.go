package interposer

import (
	"slices"
	"sync"
	"time"

	"github.com/hsasan/hsasan/hsabind"
)

// loadedRuntime is the HSA runtime, from its first hsa_init to its last hsa_shut_down.
type loadedRuntime struct {
	*hsabind.Runtime
	topology
	reals [maxHooks]hsabind.Func // where each HSA hook forwards to

	asTool     bool // ROCr loaded us, and will say when it unloads
	intercepts bool // queues can be intercepted
	throttles  bool // and must be kept from filling up
}

// lifecycle counts hsa_init against hsa_shut_down, for a runtime that did not load us as a tool.
type lifecycle struct {
	sync.Mutex
	references int
}

// onLoad is called by ROCr late in the first hsa_init. Its exports dispatch through the table, so
// with our entries in it we also see the callers that use dlsym.
func (s *Sanitizer) onLoad(c *Call) (accepted uint32) {
	table := hsabind.At[hsabind.APITable](c.address(0))
	slots, err := table.Slots()
	if err != nil {
		s.noticeOnce("this HSA runtime is not one that hsasan knows: %v. Calls made through dlsym go unchecked, "+
			"and kernels are not tracked.", err)
	}
	saved := map[string]hsabind.Func{}
	for name, slot := range slots {
		saved[name] = *slot
	}
	s.load(saved, func(rt *loadedRuntime) {
		rt.asTool, rt.intercepts, rt.throttles = true, err == nil, err == nil && !table.InterceptKeepsOrder()
	})
	for id, hook := range s.hooks {
		if slot := slots[hook.Name]; slot != nil && *slot != 0 {
			s.Shared.Saved[id], *slot = *slot, s.Shared.Entries[id]
		}
	}
	return 1
}

func (s *Sanitizer) load(saved map[string]hsabind.Func, configure func(*loadedRuntime)) {
	rt := &loadedRuntime{Runtime: hsabind.Bind(s.Shared.Runtime, saved)}
	configure(rt)
	for id, hook := range s.hooks {
		if hook.Library() == LibraryHSA && hook.Gate != GateTouch {
			rt.reals[id] = rt.Real(hook.Name)
		}
	}
	rt.topology = newTopology(rt.Agents(), rt.ReachesAllHostMemory())
	s.noteMissingXNACK(rt)
	s.canaries.eager.Store(!rt.intercepts)
	rt.OnSystemEvent(s.entry("system_event"))
	s.runtime.Store(rt)
}

// onUnload is called by ROCr early in the last hsa_shut_down, after which it resets its table.
func (s *Sanitizer) onUnload(c *Call) {
	s.unload(c)
	clear(s.Shared.Saved[:])
}

func (s *Sanitizer) unload(c *Call) {
	s.lastChecks(c)
	s.hostcalls.stop()
	s.mu.Lock()
	s.collectLeaks(&s.pastLeaks)
	s.runtime.Store(nil)
	s.drainQuarantine()
	for chunk := range s.heap.all() {
		s.heap.remove(chunk)
	}
	s.code.unload(&s.heap, func(*codeObject) bool { return true })
	s.slabs, s.work, s.pins, s.handlers = slabs{}, work{}, pins{}, nil
	s.publishPins()
	s.mu.Unlock()
	s.canaries.forgetRuntime()
}

// lastChecks does what needs a working runtime, and stops our goroutines from using it.
func (s *Sanitizer) lastChecks(c *Call) {
	if s.runtime.Load() == nil {
		return
	}
	s.mu.Lock()
	queues := slices.Clone(s.work.queues)
	s.mu.Unlock()
	for _, q := range queues {
		q.stepper.stop()
	}
	s.hostcalls.leaveRuntime(s.runtime.Load())
	s.verifyAllCanaries(c)
}

func (s *Sanitizer) initialise(c *Call) hsabind.Status {
	status := s.forwardHSA(c)
	if status != hsabind.Success {
		s.noticeOnce("hsa_init failed with status %#x; \"hsasan doctor\" may say why.", uint32(status))
		return status
	}
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if s.runtime.Load() == nil && s.Shared.Runtime != 0 {
		s.noticeOnce("the HSA runtime did not load hsasan as a tool. Calls made through dlsym go unchecked, " +
			"and kernels are not tracked.")
		s.load(nil, func(*loadedRuntime) {})
		s.lifecycle.references = 0
	}
	s.lifecycle.references++
	return status
}

func (s *Sanitizer) shutDown(c *Call) hsabind.Status {
	s.lifecycle.Lock()
	s.lifecycle.references--
	if rt := s.runtime.Load(); rt != nil && !rt.asTool && s.lifecycle.references == 0 {
		s.unload(c)
	}
	s.lifecycle.Unlock()
	return s.forwardHSA(c)
}

// exiting runs before the destructors of the runtimes.
// Kernels that the program did not wait for get a while to show their bugs.
func (s *Sanitizer) exiting(c *Call) {
	const patience = 2 * time.Second
	s.await(patience, func() bool { return len(s.work.started()) == 0 })
	s.lastChecks(c)
}

// exited runs after every destructor, so what is still allocated has leaked.
func (s *Sanitizer) exited(*Call) {
	if s.options.TransferStats {
		s.printTransferStats()
	}
	if s.options.Verbosity > 0 && s.DriverCalls != nil {
		s.sink.Notice("the runtime made %d driver calls", s.DriverCalls())
	}
	s.reporting.Lock()
	defer s.reporting.Unlock()
	if s.options.DetectLeaks && s.sink.Leaks(s.describeLeaks()) {
		s.failRun()
	}
	s.sink.Close()
	if s.options.AbortOnError && s.sink.Reported() {
		s.Abort()
	}
}
