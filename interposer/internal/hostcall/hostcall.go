// Package hostcall stands between instrumented kernels and the hostcall buffer that they were launched with.
//
// Kernels built with -fsanitize=address report through a hostcall on which stock HIP aborts. They
// therefore get a hostcall buffer of ours. We take the reports, and pass the other requests on to
// HIP's buffer as a wave would. Watching HIP's own buffer instead would race with its listener.
package hostcall

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/verdict"
)

type proxy struct {
	ours   *hsabind.HostcallBuffer
	theirs mem.Address // 0 if the launcher offers no hostcalls
	spare  bool        // theirs has been freed, so ours can serve another
}

// Proxies is our hostcall buffers, and the goroutine that serves them. It is safe for concurrent use.
type Proxies struct {
	Verdict *verdict.Verdict
	// Receive takes what __ockl_sanitizer_report sent, while the wave waits.
	Receive func(lanes uint64, payload *hsabind.HostcallPayload)

	mu       sync.Mutex
	list     atomic.Pointer[[]proxy] // is replaced, under mu
	doorbell hsabind.Signal
	ended    chan struct{}
	stopping atomic.Bool

	// At exit kernels may outlast the runtime, so the listener goes on without calling it.
	exiting        atomic.Bool
	callingRuntime sync.Mutex
}

func (p *Proxies) all() []proxy {
	if list := p.list.Load(); list != nil {
		return *list
	}
	return nil
}

// Redirect points a kernel's hostcall argument at our buffer.
func (p *Proxies) Redirect(rt *runtimes.Loaded, at mem.Address) {
	argument := hsabind.At[atomic.Uintptr](at)
	argument.Store(uintptr(p.proxyFor(rt, mem.Address(argument.Load()))))
	argument.Load() // flushes the write, where arguments are in device memory
}

func (p *Proxies) proxyFor(rt *runtimes.Loaded, theirs mem.Address) mem.Address {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, known := range p.all() {
		// A graph launches with the same arguments again.
		if ours := hsabind.AddressOf(known.ours); theirs == known.theirs && !known.spare || theirs == ours {
			return ours
		}
	}
	packets := uint64(1 << 13) // one for each wave that the largest GPU can hold
	if theirs != 0 {
		packets = hsabind.At[hsabind.HostcallBuffer](theirs).IndexMask + 1
	}
	if p.doorbell == 0 {
		p.doorbell, p.ended = rt.NewSignal(1, hsabind.SignalWakesHost), make(chan struct{})
		go p.listen(rt, p.doorbell, p.ended)
	}
	list := slices.Clone(p.all())
	i := slices.IndexFunc(list, func(known proxy) bool { return known.spare && known.ours.IndexMask == packets-1 })
	if i < 0 {
		i, list = len(list), append(list, proxy{ours: newBuffer(rt, packets, p.doorbell)})
	}
	list[i].theirs, list[i].spare = theirs, false
	p.list.Store(&list)
	return hsabind.AddressOf(list[i].ours)
}

// Release hears of memory that is being freed, which may be a launcher's hostcall buffer.
func (p *Proxies) Release(r mem.Span) {
	freed := func(known proxy) bool { return r.Has(known.theirs) }
	if !slices.ContainsFunc(p.all(), freed) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	list := slices.Clone(p.all())
	for i := range list {
		if freed(list[i]) {
			list[i].theirs, list[i].spare = 0, true
		}
	}
	p.list.Store(&list)
}

func newBuffer(rt *runtimes.Loaded, packets uint64, doorbell hsabind.Signal) *hsabind.HostcallBuffer {
	headers := uint64(unsafe.Sizeof(hsabind.HostcallBuffer{}))
	payloads := mem.RoundUp(headers+packets*uint64(unsafe.Sizeof(hsabind.HostcallHeader{})), mem.PageSize)
	base := rt.HostBuffer(payloads + packets*uint64(unsafe.Sizeof(hsabind.HostcallPayload{})))
	if base == 0 || doorbell == 0 {
		panic("no memory for the reports of instrumented kernels")
	}
	buffer := hsabind.At[hsabind.HostcallBuffer](base)
	*buffer = hsabind.HostcallBuffer{
		Headers: base + mem.Address(headers), Payloads: base + mem.Address(payloads), Doorbell: doorbell, IndexMask: packets - 1,
	}
	for i := range packets {
		buffer.Release(i)
	}
	return buffer
}

// LeaveRuntime returns once the listener will make no more calls of the runtime.
func (p *Proxies) LeaveRuntime(rt *runtimes.Loaded) {
	if p.exiting.Swap(true) {
		return
	}
	p.mu.Lock()
	doorbell := p.doorbell
	p.mu.Unlock()
	if doorbell != 0 {
		rt.AddToSignal(doorbell, 1)
	}
	p.useRuntime(nil)
}

// Stop follows LeaveRuntime, and ends the listener. A later instrumented launch starts another.
func (p *Proxies) Stop() {
	p.mu.Lock()
	ended := p.ended
	p.mu.Unlock()
	if ended != nil {
		p.stopping.Store(true)
		<-ended
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.list.Store(nil)
	p.doorbell, p.ended = 0, nil
	p.stopping.Store(false)
	p.exiting.Store(false)
}
