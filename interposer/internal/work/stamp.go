package work

import (
	"maps"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
)

// A device that checks kernels finds a packet's dispatch by a stamp in the packet's reserved word.

// stamp needs the lock.
func (t *Tracker) stamp(d *Dispatch, packet *hsabind.Packet) {
	const slack = 1024
	if packet.Header.Type() != hsabind.PacketKernelDispatch {
		return // a vendor's packet has no word to spare
	}
	if t.stamped == nil {
		t.stamped = map[order.Tick]*Dispatch{}
	}
	if len(t.stamped) > 2*t.stampsKept+slack { // some were never started: they were empty, or their queue went first
		maps.DeleteFunc(t.stamped, func(_ order.Tick, d *Dispatch) bool { return d.retired })
		t.stampsKept = len(t.stamped)
	}
	packet.Reserved, t.stamped[d.At] = uint64(d.At), d
}

// Running returns the dispatch of a packet that the device is about to run. It returns nil for
// code that was never loaded as a code object: ROCr's copy kernels, which were checked as copies.
func (t *Tracker) Running(gpu mem.Place, packet *hsabind.Packet) *Dispatch {
	t.mu.Lock()
	d := t.stamped[order.Tick(packet.Reserved)]
	delete(t.stamped, order.Tick(packet.Reserved))
	t.mu.Unlock()
	if d != nil {
		return d
	}
	// Its queue is not intercepted, so we cannot tell what had been freed at the launch.
	if d = t.newDispatch(gpu, packet); d.Kernel == nil {
		return nil
	}
	return d
}
