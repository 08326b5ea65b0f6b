package jit

import (
	"sync"

	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// In an update, what memory held, and what it is to hold. That starts as the instruction's value.
const (
	oldValue = x86.AX
	newValue = x86.BX
)

// combiner emits the working out of newValue. It may use resumeAt, as the checks are over by then.
type combiner func(t *translator, r routine)

var combiners = sync.OnceValue(func() map[string]combiner {
	with := func(op x86.Op) combiner {
		return func(t *translator, r routine) { t.Do(op, x86.Size(r.size), newValue, oldValue.Direct()) }
	}
	keepOldIf := func(c x86.Condition) combiner {
		return func(t *translator, r routine) { with(x86.Compare)(t, r); with(x86.MoveIf(c))(t, r) }
	}
	addFloats := func(t *translator, r routine) { t.AddFloats(x86.Size(r.size), newValue, oldValue, 0, 1) }
	return map[string]combiner{
		"swap": func(*translator, routine) {},
		"add":  with(x86.Add), "and": with(x86.And), "or": with(x86.Or), "xor": with(x86.Xor),
		"smin": keepOldIf(x86.Greater), "smax": keepOldIf(x86.Less), "umin": keepOldIf(x86.Above), "umax": keepOldIf(x86.Below),
		"add_f32": addFloats, "add_f64": addFloats,
		"sub": func(t *translator, r routine) {
			t.Not(x86.Size(r.size), newValue)
			t.Do(x86.LoadAddress, x86.Size(r.size), newValue, newValue.At(1).Indexed(oldValue, 1))
		},
		"cmpswap": func(t *translator, r routine) {
			expected := laneOf(r.extra)
			t.Do(x86.Compare, x86.Long, oldValue, expected)
			with(x86.MoveIf(x86.NotEqual))(t, r)
			if r.size == 8 {
				t.Do(x86.Load, x86.Quad, resumeAt, oldValue.Direct())
				t.Shift(x86.Right, x86.Quad, resumeAt, 32)
				t.Do(x86.Compare, x86.Long, resumeAt, expected.Plus(lanesBytes))
				with(x86.MoveIf(x86.NotEqual))(t, r)
			}
		},
	}
})

// laneOf names lane CX of the register that is some past data.
func laneOf(registers int) x86.Operand { return data.At(registers*lanesBytes).Indexed(x86.CX, 4) }

// update applies an atomic operation lane by lane. One that reads, and changes nothing, counts as a poll.
func (t *translator) update(r routine) {
	const address, changed = limit, x86.R15
	size := x86.Size(r.size)
	t.checkBounds(1)
	t.Set(changed, 0)
	t.Do(x86.Load, x86.Quad, pending, scalarAt(isa.EXEC))
	t.eachLane(pending, func() {
		t.Do(x86.LoadAddress, x86.Quad, address, host.At(0).Indexed(x86.AX, 1))
		t.Do(x86.Load, size, oldValue, address.At(0))
		retry, done := t.Here(), t.NewLabel()
		t.loadFromLane(newValue, laneOf(0), r.size, resumeAt)
		combiners()[r.atomic](t, r)
		t.Do(x86.Compare, size, newValue, oldValue.Direct())
		t.JumpIf(x86.Equal, done)
		if r.addressing == unsharedHostOffsets {
			t.Do(x86.Store, size, newValue, address.At(0))
		} else {
			t.Do(x86.LockedSwapIfAX, size, newValue, address.At(0))
			t.JumpIf(x86.NotEqual, retry)
		}
		t.Set(changed, 1)
		t.Bind(done)
		if r.returns {
			t.storeToLane(r, oldValue, laneOf(r.result), r.size)
		}
	})
	t.Do(x86.Test, x86.Long, changed, changed.Direct())
	t.JumpIf(x86.NotEqual, t.outOfLine(func() {
		t.Immediate(x86.And, x86.Quad, frame.At(pollsOffset), 0)
		t.JumpTo(returnTo)
	}))
	if r.returns {
		t.poll()
	}
	t.JumpTo(returnTo)
}
