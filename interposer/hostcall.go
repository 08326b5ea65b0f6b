package interposer

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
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
}

// proxyHostcalls points an instrumented kernel at our buffer.
func (s *Sanitizer) proxyHostcalls(k *kernel, kernarg Address) {
	for _, offset := range k.arguments.hostcall {
		argument := hsabind.At[Address](kernarg + offset)
		if ours := s.proxyFor(*argument); ours != 0 {
			*argument = ours
		}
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

// stop ends the listener. A later instrumented launch starts another.
func (all *hostcallProxies) stop() {
	all.mu.Lock()
	ended := all.ended
	all.mu.Unlock()
	if ended == nil {
		return
	}
	all.stopping.Store(true)
	<-ended
	all.mu.Lock()
	defer all.mu.Unlock()
	all.list, all.doorbell, all.ended = nil, 0, nil
	all.stopping.Store(false)
}

func (s *Sanitizer) listen(rt *loadedRuntime, doorbell hsabind.Signal, ended chan struct{}) {
	defer s.Contain("the hostcall listener")
	defer close(ended)
	for !s.hostcalls.stopping.Load() {
		rung := doorbell.Load()
		s.hostcalls.mu.Lock()
		proxies := s.hostcalls.list
		s.hostcalls.mu.Unlock()
		for _, proxy := range proxies {
			for ticket := proxy.ours.Ready.Swap(0); ticket != 0; {
				header, payload := proxy.ours.Packet(ticket)
				ticket = header.Next
				if header.Service == hsabind.HostcallSanitizer {
					s.Emit(s.describeDeviceReport(header.Lanes, payload))
				} else {
					s.relayHostcall(rt, proxy.theirs, header, payload)
				}
				header.Control.And(^uint32(hsabind.HostcallReady))
			}
		}
		rt.AwaitChange(doorbell, rung)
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
	rt.AddToSignal(theirs.Doorbell, 1)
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

// describeDeviceReport reads what __ockl_sanitizer_report sent for the first of a wave's lanes.
func (s *Sanitizer) describeDeviceReport(lanes uint64, payload *hsabind.HostcallPayload) *report.Report {
	words := payload[bits.TrailingZeros64(lanes)%64]
	v := Violation{
		Site:    Site{PC: callBefore(Address(words[1])), Workgroup: [3]uint32{uint32(words[2]), uint32(words[3]), uint32(words[4])}},
		Address: Address(words[0]), Write: words[6]&1 != 0, Size: uint32(words[7]),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.dispatchRunning(v.PC)
	d.reportedItself.Store(true)
	x, y, item := max(uint32(d.workgroup[0]), 1), max(uint32(d.workgroup[1]), 1), uint32(words[5])
	v.WorkItem = [3]uint32{item % x, item / x % y, item / x / y}

	r := s.describeViolation(d, v)
	r.Lane.Others = bits.OnesCount64(lanes) - 1
	if r.Kind == report.WildAccess { // the kernel's own allocator poisoned it, or the program did
		bad, _ := s.Shadow.FirstPoisoned(shadow.Address(v.Address), shadow.Address(v.Address)+shadow.Address(v.Size))
		r.Kind, r.Regions, r.Hints = kindOfPoison(s.Shadow.PoisonAt(bad)), nil, nil
	}
	return r
}

// dispatchRunning returns the kernel that an instruction is most likely running for.
func (s *Sanitizer) dispatchRunning(pc Address) *dispatch {
	var likely *dispatch
	for _, d := range s.work.started() {
		if d.kernel == nil || !d.kernel.object.pages.has(pc) {
			continue
		}
		frames := s.deviceFrames(pc)
		if likely == nil || frames[len(frames)-1].Function == s.describeLaunch(d.launch).Name {
			likely = d
		}
	}
	if likely == nil {
		return &dispatch{asOf: now, workgroup: [3]uint16{1 << 15}}
	}
	return likely
}
