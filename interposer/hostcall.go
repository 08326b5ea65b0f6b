package interposer

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
)

// Kernels built with -fsanitize=address report through a hostcall on which stock HIP aborts. They
// therefore get a hostcall buffer of ours. We take the reports, and pass the other requests on to
// HIP's buffer as a wave would. Watching HIP's own buffer instead would race with its listener.

type hostcallProxy struct {
	ours   *hsabind.HostcallBuffer
	theirs Address // 0 if the launcher offers no hostcalls
}

type hostcallProxies struct {
	mu       sync.Mutex
	list     []hostcallProxy
	doorbell hsabind.Signal
	stopping atomic.Bool
	ended    chan struct{}

	// At exit kernels may outlast the runtime, so the listener goes on without calling it.
	exiting        atomic.Bool
	callingRuntime sync.Mutex

	reportedPage atomic.Uintptr           // of the last report that was printed
	unlisted     atomic.Pointer[dispatch] // the last instrumented kernel on a queue that is not intercepted
}

// proxyHostcalls points an instrumented kernel at our buffer.
func (s *Sanitizer) proxyHostcalls(k *kernel, kernarg Address) {
	for _, offset := range k.arguments.hostcall {
		argument := hsabind.At[atomic.Uintptr](kernarg + offset)
		argument.Store(uintptr(s.proxyFor(Address(argument.Load()))))
		argument.Load() // flushes the write, where arguments are in device memory
	}
}

func (s *Sanitizer) proxyFor(theirs Address) Address {
	all, rt := &s.hostcalls, s.runtime.Load()
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, proxy := range all.list {
		// A graph launches with the same arguments again.
		if ours := hsabind.AddressOf(proxy.ours); theirs == proxy.theirs || theirs == ours {
			return ours
		}
	}
	packets := uint64(1 << 13) // one for each wave that the largest GPU can hold
	if theirs != 0 {
		packets = hsabind.At[hsabind.HostcallBuffer](theirs).IndexMask + 1
	}
	if all.doorbell == 0 {
		all.doorbell, all.ended = rt.NewSignal(1, hsabind.SignalWakesHost), make(chan struct{})
		go s.listen(rt, all.doorbell, all.ended)
	}
	ours := newHostcallBuffer(rt, packets, all.doorbell)
	all.list = append(all.list, hostcallProxy{ours, theirs})
	return hsabind.AddressOf(ours)
}

func newHostcallBuffer(rt *loadedRuntime, packets uint64, doorbell hsabind.Signal) *hsabind.HostcallBuffer {
	headers := uint64(unsafe.Sizeof(hsabind.HostcallBuffer{}))
	payloads := roundUp(headers+packets*uint64(unsafe.Sizeof(hsabind.HostcallHeader{})), pageSize)
	base := rt.hostBuffer(payloads + packets*uint64(unsafe.Sizeof(hsabind.HostcallPayload{})))
	if base == 0 || doorbell == 0 {
		panic("no memory for the reports of instrumented kernels")
	}
	buffer := hsabind.At[hsabind.HostcallBuffer](base)
	*buffer = hsabind.HostcallBuffer{
		Headers: base + Address(headers), Payloads: base + Address(payloads), Doorbell: doorbell, IndexMask: packets - 1,
	}
	for i := range packets {
		buffer.Release(i)
	}
	return buffer
}

// leaveRuntime returns once the listener will make no more calls of the runtime.
func (all *hostcallProxies) leaveRuntime(rt *loadedRuntime) {
	if all.exiting.Swap(true) {
		return
	}
	all.mu.Lock()
	doorbell := all.doorbell
	all.mu.Unlock()
	if doorbell != 0 {
		rt.AddToSignal(doorbell, 1)
	}
	all.useRuntime(nil)
}

func (all *hostcallProxies) useRuntime(call func()) bool {
	all.callingRuntime.Lock()
	defer all.callingRuntime.Unlock()
	if all.exiting.Load() {
		return false
	}
	call()
	return true
}

// stop follows leaveRuntime, and ends the listener. A later instrumented launch starts another.
func (all *hostcallProxies) stop() {
	all.mu.Lock()
	ended := all.ended
	all.mu.Unlock()
	if ended != nil {
		all.stopping.Store(true)
		<-ended
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.list, all.doorbell, all.ended = nil, 0, nil
	all.stopping.Store(false)
	all.exiting.Store(false)
}

func (s *Sanitizer) listen(rt *loadedRuntime, doorbell hsabind.Signal, ended chan struct{}) {
	defer s.Contain("the hostcall listener")
	defer close(ended)
	all := &s.hostcalls
	listened := hsabind.Try(func() {
		for !all.stopping.Load() {
			rung := doorbell.Load()
			all.mu.Lock()
			proxies := all.list
			all.mu.Unlock()
			for _, proxy := range proxies {
				s.serveHostcalls(rt, proxy)
			}
			if !all.useRuntime(func() { rt.AwaitChange(doorbell, rung) }) {
				pause(100 * time.Microsecond)
			}
		}
	})
	if !listened && !all.exiting.Load() {
		panic("a hostcall buffer has gone")
	}
}

func (s *Sanitizer) serveHostcalls(rt *loadedRuntime, proxy hostcallProxy) {
	for ticket := proxy.ours.Ready.Swap(0); ticket != 0; {
		header, payload := proxy.ours.Packet(ticket)
		ticket = header.Next
		if header.Service == hsabind.HostcallSanitizer {
			s.receiveDeviceReport(header.Lanes, payload)
		} else {
			s.relayHostcall(rt, proxy.theirs, header, payload)
		}
		header.Control.And(^uint32(hsabind.HostcallReady))
	}
}

func (s *Sanitizer) relayHostcall(rt *loadedRuntime, to Address, header *hsabind.HostcallHeader, payload *hsabind.HostcallPayload) {
	if to == 0 {
		s.Fail(ExitUnsupported, "a kernel asked for hostcall service %d, but was launched with no hostcall buffer.", header.Service)
	}
	theirs := hsabind.At[hsabind.HostcallBuffer](to)
	var ticket hsabind.HostcallTicket
	if !s.hostcalls.await(func() bool { ticket = theirs.Take(); return ticket != 0 }) {
		return
	}
	relayed, relayedPayload := theirs.Packet(ticket)
	relayed.Lanes, relayed.Service, *relayedPayload = header.Lanes, header.Service, *payload
	relayed.Control.Store(hsabind.HostcallReady)
	theirs.Push(&theirs.Ready, ticket)
	if !s.hostcalls.useRuntime(func() { rt.AddToSignal(theirs.Doorbell, 1) }) {
		atomic.AddInt64(&hsabind.At[hsabind.SignalBlock](Address(theirs.Doorbell)).Value, 1) // seen at HIP's next timeout
	}
	if s.hostcalls.await(func() bool { return relayed.Control.Load()&hsabind.HostcallReady == 0 }) {
		*payload = *relayedPayload
		theirs.Release(ticket)
	}
}

// await polls until a condition holds, and gives up when the listener is told to stop.
func (all *hostcallProxies) await(condition func() bool) bool {
	const spins = 200
	for i := 0; !condition(); i++ {
		switch {
		case all.stopping.Load():
			return false
		case i < spins:
			runtime.Gosched()
		default:
			pause(20 * time.Microsecond)
		}
	}
	return true
}
