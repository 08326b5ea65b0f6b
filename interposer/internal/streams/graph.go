package streams

import (
	"bytes"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/hazard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// StepKind is what a node of a graph does.
type StepKind uint8

// The kinds of step.
const (
	Nothing StepKind = iota
	Unknown          // it may write anything, and wait for anything
	RunKernel
	Transfer
	CallHost // or talk to another process
	AwaitEvent
	RecordEvent
	Allocate
)

// Step is a node of an executable graph. Only the fields of its kind are set.
type Step struct {
	Kind  StepKind
	After []int // earlier steps

	Identity
	Transfer observe.Transfer
	Function call.ID
	By       stack.Trace // that described the transfer
	Event    order.Event
	Buffer   mem.Span
}

// MayBlock reports whether the step may wait for what the program has yet to do.
func (s Step) MayBlock() bool { return s.Kind == Unknown || s.Kind == CallHost || s.Kind == AwaitEvent }

// Unrecognisable is the identity that no packet has.
func Unrecognisable() Identity { return Identity{Name: "?"} }

// Identity tells a kernel's packet from the others of its graph, which HIP submits in an order of its own. The zero one fits any.
type Identity struct {
	Name      string // as in the code object
	Groups    [3]uint32
	Arguments []Argument
}

// Argument is some bytes of a kernel's arguments.
type Argument struct {
	Offset mem.Address
	Bytes  []byte
}

func (id *Identity) matches(d *work.Dispatch) (same bool) {
	if id.Name == "" {
		return true
	}
	if d.Kernel == nil || d.Kernel.Name != id.Name {
		return false
	}
	for i, width := range d.Workgroup {
		if id.Groups[i] != 0 && uint64(d.Grid[i]) != uint64(id.Groups[i])*uint64(width) {
			return false
		}
	}
	hsabind.Try(func() {
		for _, argument := range id.Arguments {
			if !bytes.Equal(argument.Bytes, hsabind.SliceAt[byte](d.Kernarg+argument.Offset, len(argument.Bytes))) {
				return
			}
		}
		same = true
	})
	return same
}

// Replay comes before the launch of a graph. Its steps are ordered by its edges alone, however HIP spreads them over streams.
func (k *Check) Replay(c call.Call, id order.Stream, steps []Step) *Submission {
	by := c.Stack()
	k.lockWithRoom()
	defer k.unlock()
	s, launching := k.begin(c), k.streamFor(id)
	start, tails := launching.next(), make([]hazard.Past, len(steps))
	end := start
	for i := range steps {
		step := &steps[i]
		on := stream{place: launching.place, device: &device{}, tail: start}
		on.graph = by
		for _, earlier := range step.After {
			on.tail = hazard.Join(tails[earlier], on.tail)
		}
		switch step.Kind {
		case Unknown:
			k.obscure(k.enqueue(&on, &operation{}), true)
		case RunKernel:
			s.kernels = append(s.kernels, expected{k.enqueue(&on, &operation{what: kernel}), step.Identity})
		case Transfer:
			t := k.footprintOf(&step.Transfer)
			t.operation = k.enqueue(&on, &operation{what: transfer, function: step.Function, by: step.By})
			k.expectTransfer(s, t, false)
		case CallHost:
			k.handOver(&on, hazard.FromHost, true)
		case AwaitEvent:
			k.await(&on, step.Event)
		case RecordEvent:
			k.record(step.Event, &on)
		case Allocate:
			k.graph.Renew(step.Buffer)
		}
		tails[i], end = on.tail, hazard.Join(on.tail, end)
	}
	launching.advance(end)
	return s
}
