package hostcall

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

func (p *Proxies) useRuntime(call func()) bool {
	p.callingRuntime.Lock()
	defer p.callingRuntime.Unlock()
	if p.exiting.Load() {
		return false
	}
	call()
	return true
}

func (p *Proxies) listen(rt *runtimes.Loaded, doorbell hsabind.Signal, ended chan struct{}) {
	defer p.Verdict.Contain("the hostcall listener")
	defer close(ended)
	listened := hsabind.Try(func() {
		for !p.stopping.Load() {
			rung := doorbell.Load()
			for i := range p.all() {
				p.serve(rt, i)
			}
			if !p.useRuntime(func() { rt.AwaitChange(doorbell, rung) }) {
				sys.Pause(100 * time.Microsecond)
			}
		}
	})
	if !listened && !p.exiting.Load() {
		panic("a hostcall buffer has gone")
	}
}

// serve looks up a request's destination only once it has the request, as a proxy may have been given another.
func (p *Proxies) serve(rt *runtimes.Loaded, i int) {
	ours := p.all()[i].ours
	for ticket := ours.Ready.Swap(0); ticket != 0; {
		header, payload := ours.Packet(ticket)
		ticket = header.Next
		if header.Service == hsabind.HostcallSanitizer {
			p.Receive(header.Lanes, payload)
		} else {
			p.relay(rt, p.all()[i].theirs, header, payload)
		}
		header.Control.And(^uint32(hsabind.HostcallReady))
	}
}

func (p *Proxies) relay(rt *runtimes.Loaded, to mem.Address, header *hsabind.HostcallHeader, payload *hsabind.HostcallPayload) {
	if to == 0 {
		p.Verdict.Fail(cabi.ExitUnsupported, "a kernel asked for hostcall service %d, but was launched with no hostcall buffer.", header.Service)
	}
	theirs := hsabind.At[hsabind.HostcallBuffer](to)
	var ticket hsabind.HostcallTicket
	if !p.await(func() bool { ticket = theirs.Take(); return ticket != 0 }) {
		return
	}
	relayed, relayedPayload := theirs.Packet(ticket)
	relayed.Lanes, relayed.Service, *relayedPayload = header.Lanes, header.Service, *payload
	relayed.Control.Store(hsabind.HostcallReady)
	theirs.Push(&theirs.Ready, ticket)
	if !p.useRuntime(func() { rt.AddToSignal(theirs.Doorbell, 1) }) {
		atomic.AddInt64(&hsabind.At[hsabind.SignalBlock](mem.Address(theirs.Doorbell)).Value, 1) // seen at HIP's next timeout
	}
	if p.await(func() bool { return relayed.Control.Load()&hsabind.HostcallReady == 0 }) {
		*payload = *relayedPayload
		theirs.Release(ticket)
	}
}

// await polls until a condition holds, and gives up when the listener is told to stop.
func (p *Proxies) await(condition func() bool) bool {
	const spins = 200
	for i := 0; !condition(); i++ {
		switch {
		case p.stopping.Load():
			return false
		case i < spins:
			runtime.Gosched()
		default:
			sys.Pause(20 * time.Microsecond)
		}
	}
	return true
}
