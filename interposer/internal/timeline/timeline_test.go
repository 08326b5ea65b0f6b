package timeline

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/order"
)

var a, b, c = order.Stream{Handle: 8}, order.Stream{Handle: 16}, order.Stream{Handle: 24}

func newTimeline() *Timeline { return &Timeline{Clock: &order.Clock{}, Shared: &call.Shared{}} }

// freeOn returns the time before the free.
func (t *Timeline) freeOn(s order.Stream) order.Tick {
	before := t.Clock.Tick()
	t.Free(s)
	t.Clock.Tick()
	return before
}

func TestAFreeCountsAtOnceUnlessAStreamIsBlocked(t *testing.T) {
	line := newTimeline()
	line.freeOn(a)
	assert.Equal(t, order.Now, line.AsOf(b))
	assert.Zero(t, line.Shared.WatchWaits)
}

func TestBehindAWaitAFreeCountsOnlyForWhatItPrecedes(t *testing.T) {
	line := newTimeline()
	line.Block(a, 0)
	first := line.freeOn(a)
	line.Carried(1, a)
	line.Order(func(g *order.Graph) { g.Record(1, a); g.Wait(c, 1) })
	second := line.freeOn(a)
	assert.Equal(t, []order.Tick{order.Now, first, second}, []order.Tick{line.AsOf(a), line.AsOf(b), line.AsOf(c)})
	assert.Equal(t, []order.Tick{order.Now, first}, []order.Tick{line.AsOfQueue(1), line.AsOfQueue(2)})

	line.Order(func(g *order.Graph) { g.FinishedStream(b) })
	line.FinishedDevice(1)
	assert.Equal(t, first, line.AsOf(b))
	line.FinishedDevice(0)
	assert.Equal(t, order.Now, line.AsOf(b))
	assert.Zero(t, line.Shared.WatchWaits)
}

func TestFreesBehindAWaitTakeBoundedMemory(t *testing.T) {
	line := newTimeline()
	line.Block(a, 0)
	for range 1000 {
		line.freeOn(a)
	}
	line.Order(func(g *order.Graph) { g.Record(1, a); g.Wait(b, 1) })
	last := line.freeOn(a)
	assert.Less(t, len(line.frees[a]), 300)
	assert.LessOrEqual(t, line.AsOf(b), last)
}
