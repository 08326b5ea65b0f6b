package jit

import (
	"sync"

	"github.com/hsasan/hsasan/mock/compute/jit/x86"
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
		"inc": func(t *translator, r routine) {
			with(x86.Compare)(t, r)
			t.Set(resumeAt, 0)
			t.Do(x86.LoadAddress, x86.Size(r.size), newValue, oldValue.At(1))
			t.Do(x86.MoveIf(x86.BelowOrEqual), x86.Size(r.size), newValue, resumeAt.Direct())
		},
		"dec": func(t *translator, r routine) { // from zero it wraps, to above any limit
			t.Do(x86.LoadAddress, x86.Size(r.size), resumeAt, oldValue.At(-1))
			t.Do(x86.Compare, x86.Size(r.size), resumeAt, newValue.Direct())
			t.Do(x86.MoveIf(x86.Below), x86.Size(r.size), newValue, resumeAt.Direct())
		},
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
	if t.checkBounds(r.size); r.scattered {
		t.journalScattered(r)
	}
	if r.atomic == "add" && r.size == 4 && !r.returns && r.addressing == unsharedHostOffsets {
		t.addInEveryLane()
	}
	t.Set(changed, 0)
	t.Do(x86.Load, x86.Quad, pending, accessLanes())
	t.eachLane(pending, func() {
		if r.atomic == "add" {
			t.addToMemory(r, changed)
			return
		}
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
	t.Do(x86.Test, x86.Quad, changed, changed.Direct())
	t.JumpIf(x86.NotEqual, t.outOfLine(func() {
		t.Immediate(x86.And, x86.Quad, frame.At(pollsOffset), 0)
		t.finish()
	}))
	if r.returns {
		t.poll()
	}
	t.finish()
}

// addInEveryLane is a short cut for a histogram in LDS. It goes on with what follows it unless the whole wave adds something.
func (t *translator) addInEveryLane() {
	biased, other := frame.At(shuffledOffset), t.NewLabel()
	t.compareMask(accessLanes(), allLanes)
	t.JumpIf(x86.NotEqual, other)
	t.Immediate(x86.Compare, x86.Long, data.At(0), 0)
	t.JumpIf(x86.Equal, other)
	t.straight(func(b *builder) {
		added := b.broadcastRegister(bias)
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			b.store(biased.Plus(offset), b.add(b.load(offsets.At(offset)), added))
		}
	})
	for lane := range t.WaveSize {
		t.Do(x86.Load, x86.Long, x86.AX, biased.Plus(4*lane))
		t.Do(x86.Load, x86.Long, newValue, data.At(4*lane))
		t.Do(x86.Add.Reversed(), x86.Long, newValue, host.At(0).Indexed(x86.AX, 1))
	}
	t.StoreImmediate(x86.Quad, frame.At(pollsOffset), 0)
	t.finish()
	t.Bind(other)
}

// addToMemory needs no loop. It sets bits of a register if it changes anything.
func (t *translator) addToMemory(r routine, changed x86.Reg) {
	size, memory := x86.Size(r.size), host.At(0).Indexed(x86.AX, 1)
	t.loadFromLane(newValue, laneOf(0), r.size, resumeAt)
	t.Do(x86.Or, x86.Quad, changed, newValue.Direct())
	result := newValue
	if r.addressing != unsharedHostOffsets {
		t.Do(x86.LockedSwapAndAdd, size, newValue, memory)
	} else {
		if result = limit; r.returns {
			t.Do(x86.Load, size, result, memory)
		}
		t.Do(x86.Add.Reversed(), size, newValue, memory)
	}
	if r.returns {
		t.storeToLane(r, result, laneOf(r.result), r.size)
	}
}
