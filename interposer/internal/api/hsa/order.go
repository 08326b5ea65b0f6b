package hsa

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/streams"
)

// These tell the check for stream races how a program orders its work with HSA. What HIP does there is left out.

func (f *Frontend) orderHooks() []call.Hook {
	return []call.Hook{
		call.ForRaces("hsa_signal_load_relaxed", f.loadSignal),
		call.ForRaces("hsa_signal_load_scacquire", f.loadSignal),
		call.ForRaces("hsa_signal_group_wait_any_relaxed", f.waitForGroup),
		call.ForRaces("hsa_signal_group_wait_any_scacquire", f.waitForGroup),
		call.ForRaces("hsa_amd_signal_wait_any", f.waitForList),
		call.ForRaces("hsa_amd_signal_wait_all", f.waitForList),
		call.ForRaces("hsa_amd_signal_async_handler", func(c call.Call, a *signalArgs[[4]call.Word]) uintptr {
			f.core.Streams.Handled(a.Signal, false)
			return c.Forward()
		}),
		call.ForRaces("hsa_amd_signal_value_pointer", func(c call.Call, a *signalArgs[call.Word]) uintptr {
			f.core.Streams.Handled(a.Signal, true)
			return c.Forward()
		}),
	}
}

type signalArgs[Rest any] struct {
	Signal hsabind.Signal
	_      Rest
}

func (f *Frontend) waited(c call.Call, a *signalArgs[[4]call.Word]) {
	if k := f.core.Streams; k != nil {
		k.Observed(a.Signal, int64(c.Result()))
	}
	f.core.Observers.Waited(c)
}

func (f *Frontend) loadSignal(c call.Call, signal *hsabind.Signal) uintptr {
	value := c.Forward()
	f.core.Streams.Observed(*signal, int64(value))
	return value
}

type groupArgs struct {
	_      [4]call.Word
	Signal call.Pointer[hsabind.Signal]
	Value  call.Pointer[int64]
}

func (f *Frontend) waitForGroup(c call.Call, a *groupArgs) uintptr {
	status := c.ForwardHSA()
	if status == hsabind.Success && a.Signal != 0 && a.Value != 0 {
		f.core.Streams.Observed(*a.Signal.Get(), *a.Value.Get())
	}
	return uintptr(status)
}

type listArgs struct {
	Count   call.Uint32
	Signals call.Pointer[hsabind.Signal]
	_       [5]call.Word
}

func (f *Frontend) waitForList(c call.Call, a *listArgs) uintptr {
	result := c.Forward()
	hsabind.Try(func() {
		for _, signal := range a.Signals.List(uint64(a.Count.Get())) {
			if signal != 0 {
				f.core.Streams.Observed(signal, signal.Load())
			}
		}
	})
	return result
}

func (f *Frontend) followQueue(c call.Call, queue mem.Address, agent hsabind.Agent) {
	if k := f.core.Streams; k != nil && queue != 0 && f.core.HSA.Load().PlaceOf(agent) >= 0 && c.Owner() != stack.HIP {
		k.AddQueue(queue, f.core.Work.Queue(queue) != nil)
	}
}

func (f *Frontend) orderPackets(c call.Call, queue mem.Address, packets []hsabind.Packet) *streams.Submission {
	if f.core.Streams == nil || c.Nested() {
		return nil
	}
	return f.core.Streams.Packets(c, queue, packets)
}

func (f *Frontend) orderCopies(c call.Call, dependencies []hsabind.Signal, copies ...asyncCopy) *streams.Submission {
	if f.core.Streams == nil || c.Owner() == stack.HIP {
		return nil
	}
	list := make([]streams.Copy, len(copies))
	for i, one := range copies {
		list[i] = streams.Copy{Transfer: one.Transfer, Done: one.done, Polls: one.waits && len(dependencies) == 0}
	}
	return f.core.Streams.Copies(c, dependencies, list)
}
