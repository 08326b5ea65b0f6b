package hazard

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/interposer/internal/footprint"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

func newGraph() *Graph {
	return New(func(r *Race) bool { r.Key = r; return true })
}

func slot(n int) mem.Span { return mem.SpanOf(mem.Address(n+1)*mem.PageSize, 64) }

func (g *Graph) add(actor Actor, after ...*Op) *Op {
	var past Past
	for _, earlier := range after {
		past = Join(past, earlier.Past())
	}
	op := &Op{Actor: actor}
	g.Submit(op, past)
	return op
}

func (g *Graph) copying(use footprint.Use, n int, after ...*Op) *Op {
	op := g.add(Runtime, after...)
	g.Describe(op, footprint.Of(use, slot(n)))
	return op
}

func (g *Graph) run(op *Op, use footprint.Use, n int) {
	g.Started(op)
	g.Describe(op, footprint.Of(use, slot(n)))
}

type step struct {
	*Op
	before uint64 // a bit for each step
	use    footprint.Use
	slot   int
}

func (s step) racesWithAny(steps []step) bool {
	for i, earlier := range steps {
		if s.before>>i&1 == 0 && earlier.slot == s.slot && max(earlier.use, s.use).Changes() {
			return true
		}
	}
	return false
}

// Kernels are described at any time after what precedes them, and the host waits now and then.
func TestFindsARaceExactlyIfThereIsOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, racy := newGraph(), false
		var steps []step
		var host uint64
		var found []*Race
		runUpTo := func(past uint64) {
			for i, s := range steps {
				if past>>i&1 != 0 && s.bytes == nil {
					g.run(s.Op, s.use, s.slot)
					found = append(found, g.Judge(false)...)
				}
			}
		}
		for i := range rapid.IntRange(1, 14).Draw(t, "steps") {
			s := step{before: host | 1<<i, slot: rapid.IntRange(0, 4).Draw(t, "slot")}
			s.use = rapid.SampledFrom([]footprint.Use{footprint.Read, footprint.Read, footprint.Write}).Draw(t, "use")
			var after []*Op
			for _, earlier := range steps {
				if rapid.IntRange(0, 2).Draw(t, "waits") == 0 {
					after, s.before = append(after, earlier.Op), s.before|earlier.before
				}
			}
			if rapid.Bool().Draw(t, "kernel") {
				s.Op = g.add(Kernel, after...)
			} else {
				s.Op = g.copying(s.use, s.slot, after...)
			}
			racy = racy || s.racesWithAny(steps)
			steps = append(steps, s)
			switch some := rapid.SampledFrom(steps).Draw(t, "some"); rapid.IntRange(0, 3).Draw(t, "then") {
			case 0:
				runUpTo(some.before)
			case 1:
				runUpTo(some.before)
				g.Finished(some.Past())
				host |= some.before
			}
		}
		runUpTo(^uint64(0))
		g.Finished(g.Everything())
		found = append(found, g.Judge(true)...)
		require.Equal(t, racy, len(found) > 0)
		for _, r := range found {
			require.Zero(t, steps[r.Later.time-1].before>>(r.Earlier.time-1)&1)
		}
		require.True(t, g.Idle())
	})
}

func TestAFlagOrdersWorkThoughItsWriterEndsLast(t *testing.T) {
	for _, flag := range []int{1, 2} {
		g := newGraph()
		waiter := g.add(Kernel)
		g.copying(footprint.Read, 0, waiter)
		raiser := g.add(Kernel, g.copying(footprint.Write, 0))
		g.Started(raiser)
		g.run(waiter, footprint.Poll, 1)
		require.Empty(t, g.Judge(false))
		g.Describe(raiser, footprint.Of(footprint.Flag, slot(flag)))
		require.Len(t, g.Judge(false), flag-1)
	}
}

func TestAFlagOrdersWorkThoughItsFirstUserIsForgotten(t *testing.T) {
	for _, uses := range [][]footprint.Use{{footprint.Poll, footprint.Flag}, {footprint.Flag, footprint.Poll}} {
		g := newGraph()
		for _, use := range uses {
			var op *Op
			if use == footprint.Flag {
				op = g.add(Kernel, g.copying(footprint.Write, 0), g.copying(footprint.Read, 2)) // the write keeps a lane to itself
			} else {
				op = g.add(Kernel)
				g.Waited(op, 0)
			}
			g.run(op, use, 1)
			for i := range mostRemembered {
				op = g.copying(footprint.Read, 3+i, op)
			}
			if use == footprint.Poll {
				g.copying(footprint.Read, 0, op)
			}
		}
		require.Equal(t, uses[0] == footprint.Poll, g.Suspects() > 0)
		g.Finished(g.Everything())
		require.Empty(t, g.Judge(true))
	}
}

func TestTheBuffersOfOneAddressAreKeptApart(t *testing.T) {
	g := newGraph()
	slow := g.add(Kernel)
	free := g.copying(footprint.Life, 0)
	g.Renew(slot(0))
	g.copying(footprint.Write, 0, g.copying(footprint.Life, 0, free))
	g.run(slow, footprint.Write, 0)
	races := g.Judge(false)
	require.Len(t, races, 1)
	require.Same(t, free, races[0].Later.Op)
}

func TestWhatTheHostOnlyMayKnowEndsNoWait(t *testing.T) {
	g := newGraph()
	callback := g.add(Runtime)
	g.Describe(callback, nil)
	g.Waits(callback, FromHost)
	g.Announces(callback)
	g.copying(footprint.Write, 0, callback)
	kernel := g.add(Kernel)
	g.run(kernel, footprint.Write, 0)
	g.Finished(kernel.Past()) // and then the host lets the callback return
	g.Finished(g.Everything())
	require.Empty(t, g.Judge(true))
}

func TestStateIsBoundedWithoutAnyWait(t *testing.T) {
	g := newGraph()
	var tails [2]*Op
	for i := range 20_000 {
		if i%100 == 0 {
			g.copying(footprint.Read, 0) // a stream of its own
		}
		op := g.add(Kernel, slices.DeleteFunc([]*Op{tails[i%2]}, func(op *Op) bool { return op == nil })...)
		g.Renew(slot(i + 1))
		g.run(op, footprint.Write, i+1)
		tails[i%2] = op
	}
	require.Empty(t, g.Judge(true))
	require.LessOrEqual(t, len(g.renewals.list), 4096)
	for _, l := range g.lanes {
		require.LessOrEqual(t, len(l.history), mostRemembered)
	}
}
