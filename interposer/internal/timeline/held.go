package timeline

import (
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
)

// A kernel that spins on a flag blocks its stream too, which no call shows. These keep what is needed to find that out, when it matters.

// FreedOn notes the stream of a stream-ordered free.
func (t *Timeline) FreedOn(buffer mem.Address, s order.Stream) {
	const mostKept = 1 << 12
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.freedOn == nil || len(t.freedOn) == mostKept {
		t.freedOn = map[mem.Address]order.Stream{}
	}
	t.freedOn[buffer] = s
}

// WasFreedOn reports whether a buffer's last free is known to be on a stream with the same handle.
func (t *Timeline) WasFreedOn(buffer mem.Address, s order.Stream) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	on, known := t.freedOn[buffer]
	return known && on.Handle == s.Handle
}

// SetStuck notes the launch of a kernel that was waited for in vain.
func (t *Timeline) SetStuck(launch order.Tick) { t.stuckAt.Store(uint64(launch)) }

// IsStuck reports whether that was the last one.
func (t *Timeline) IsStuck(launch order.Tick) bool { return t.stuckAt.Load() == uint64(launch) }
