package work

import (
	"sync"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
)

// stepper implements check_every_kernel for one queue. A barrier after each kernel holds the queue,
// and the kernel's completion, until the observer has seen it. The launching thread does not wait,
// since the kernel may depend on what that thread does next. A nil stepper does nothing.
type stepper struct {
	config *Config
	rt     *runtimes.Loaded
	done   hsabind.Signal // counts the finished kernels
	ended  chan struct{}

	mu      sync.Mutex
	wake    *sync.Cond
	steps   []step
	stopped bool
	spent   []hsabind.Signal // gates that the GPU may still be reading
}

type step struct {
	dispatch *Dispatch
	gate     hsabind.Signal
}

func newStepper(rt *runtimes.Loaded, config *Config) *stepper {
	p := &stepper{config: config, rt: rt, done: rt.NewSignal(counterStart, hsabind.SignalWakesHost), ended: make(chan struct{})}
	if p.done == 0 {
		return nil
	}
	p.wake = sync.NewCond(&p.mu)
	go p.run()
	return p
}

func (p *stepper) running() bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.stopped
}

// step redirects a kernel's completion, and returns the barrier that must follow it.
func (p *stepper) step(d *Dispatch, packet *hsabind.Packet) (hsabind.Packet, bool) {
	if p == nil {
		return hsabind.Packet{}, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return hsabind.Packet{}, false
	}
	barrier := hsabind.BarrierPacket{
		Header:     (hsabind.PacketBarrierAnd | hsabind.PacketBarrierBit).WithSystemRelease(),
		Completion: packet.Completion,
	}
	if barrier.Dependencies[0] = p.rt.NewSignal(1, hsabind.SignalPolled); barrier.Dependencies[0] == 0 {
		return hsabind.Packet{}, false
	}
	packet.Completion = p.done
	p.steps = append(p.steps, step{d, barrier.Dependencies[0]})
	p.wake.Signal()
	return *(*hsabind.Packet)(unsafe.Pointer(&barrier)), true
}

func (p *stepper) next() (step, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.steps) == 0 && !p.stopped {
		p.wake.Wait()
	}
	if len(p.steps) == 0 {
		return step{}, false
	}
	first := p.steps[0]
	p.steps = p.steps[1:]
	return first, true
}

func (p *stepper) run() {
	defer p.config.Contain("check_every_kernel")
	defer close(p.ended)
	for before := int64(counterStart); ; before-- {
		current, ok := p.next()
		if !ok {
			return
		}
		for p.done.Load() >= before && p.running() {
			p.rt.AwaitChange(p.done, before)
		}
		if p.done.Load() < before {
			for _, gate := range p.spent {
				p.rt.DestroySignal(gate)
			}
			p.spent = p.spent[:0]
			p.config.Observer.Stepped(current.dispatch)
		}
		p.rt.AddToSignal(current.gate, -1)
		p.spent = append(p.spent, current.gate)
		p.config.Doorbell()
	}
}

// stop opens every gate, and lets later kernels run unchecked.
func (p *stepper) stop() {
	if p == nil {
		return
	}
	p.mu.Lock()
	p.stopped = true
	p.wake.Signal()
	p.mu.Unlock()
	<-p.ended
}

// signals lists what is left to destroy once the stepper has stopped.
func (p *stepper) signals() []hsabind.Signal {
	if p == nil {
		return nil
	}
	return append(p.spent, p.done)
}
