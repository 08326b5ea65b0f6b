package gpuevent

import "unsafe"

// Outline is what the journals of some whole workgroups have in common. They differ only in what they store,
// in the addresses of scattered accesses, and in where in global memory each Step starts.
type Outline struct {
	// Steps are the accesses to global memory, in the order of their first records.
	Steps []Step
	// Turns has one more than the barrier has openings.
	Turns []Turn
	// UpdatesLDS says that there are records of LDSUpdate, which are no steps.
	UpdatesLDS bool

	records []outlined
}

// Turn is what lies between two openings.
type Turn struct {
	Steps  []Step
	Stores []int // the records of its GlobalStores, in order
}

// Step is a record. For a GlobalLoad or a GlobalStore, it also stands for later ones of its operation,
// in its turn and at evenly spaced bases: a wave's in a loop, or one of each of some waves.
type Step struct {
	Index    int
	Stride   uint64
	Count    uint32
	WaveStep uint8 // 0 or 1
	Stores   []int // the records that it stands for, if they are GlobalStores
}

// outlined is what a record must be like.
type outlined struct {
	pattern      *Pattern
	active, role uint64
	// Its base is offset, plus the bits of mask in another record's.
	offset, mask uint64
	other        int
}

// role is a record's Operation, Wave and Kind, which one load gets.
func (r *Record) role() uint64 {
	const values = 0xffff << (8 * (unsafe.Offsetof(r.Values) - unsafe.Offsetof(r.Operation)))
	return *(*uint64)(unsafe.Pointer(&r.Operation)) &^ values
}

// NewOutline returns that of a workgroup's records.
func NewOutline(records []Record) *Outline {
	o := &Outline{records: make([]outlined, len(records))}
	latest := map[uint32]int{} // the turn's last step of each operation
	var turn Turn
	endTurn := func() {
		o.Steps, o.Turns, turn = append(o.Steps, turn.Steps...), append(o.Turns, turn), Turn{}
		clear(latest)
	}
	for i := range records {
		r, like := &records[i], &o.records[i]
		*like = outlined{pattern: r.Pattern, active: r.Active, role: r.role(), mask: ^uint64(0), other: i}
		switch r.Kind {
		case GlobalLoad, GlobalStore:
			n, ok := latest[r.Operation]
			if ok && turn.Steps[n].extend(&records[turn.Steps[n].Index], r) {
				like.other, like.offset = turn.Steps[n].Index, r.Base-records[turn.Steps[n].Index].Base
			} else {
				n, turn.Steps = len(turn.Steps), append(turn.Steps, Step{Index: i, Count: 1})
			}
			if latest[r.Operation] = n; r.Kind == GlobalStore {
				turn.Stores, turn.Steps[n].Stores = append(turn.Stores, i), append(turn.Steps[n].Stores, i)
			}
		case GlobalGather:
			turn.Steps = append(turn.Steps, Step{Index: i, Count: 1})
		case LDSLoad, LDSStore:
			like.offset, like.mask = r.Base, 0
		case Opens:
			endTurn()
		default:
			o.UpdatesLDS = o.UpdatesLDS || r.Kind == LDSUpdate
		}
	}
	endTurn()
	return o
}

func (s *Step) extend(first, r *Record) bool {
	distance, waves := r.Base-first.Base, uint32(r.Wave-first.Wave)
	switch {
	case r.Pattern != first.Pattern || r.Active != first.Active || r.Kind != first.Kind || (r.Base < StackWindow) != (first.Base < StackWindow):
		return false
	case s.Count == 1 && waves <= 1:
		s.Stride, s.WaveStep = distance, uint8(waves)
	case distance != s.Stride*uint64(s.Count) || waves != uint32(s.WaveStep)*s.Count:
		return false
	}
	s.Count++
	return true
}

// Len is how many records a workgroup has.
func (o *Outline) Len() int { return len(o.records) }

// Fits reports whether a workgroup's records have the outline.
func (o *Outline) Fits(records []Record) bool {
	if len(records) != len(o.records) {
		return false
	}
	likes := o.records[:len(records)]
	for i := range records {
		r, like := &records[i], &likes[i]
		if r.Pattern != like.pattern || r.Active != like.active || r.role() != like.role || r.Base != records[like.other].Base&like.mask+like.offset {
			return false
		}
	}
	return true
}
