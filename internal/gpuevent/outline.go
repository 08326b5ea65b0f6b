package gpuevent

import "unsafe"

// Outline is what the journals of some whole workgroups have in common. They differ only in what they store,
// in the addresses of gathers, and in where each Step starts.
type Outline struct {
	// Steps are in the order of their first records.
	Steps []Step
	// Turns has one more than the barrier has openings.
	Turns []Turn

	records []outlined
}

// Turn is what lies between two openings.
type Turn struct {
	Steps  []Step // a part of the outline's
	Stores []int  // the records of its GlobalStores, in order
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
	// Its base is offset more than another record's.
	offset uint64
	other  int
}

// role is a record's Operation, Wave and Kind, which one load gets.
func (r *Record) role() uint64 {
	const values = 0xffff << (8 * (unsafe.Offsetof(r.Values) - unsafe.Offsetof(r.Operation)))
	return *(*uint64)(unsafe.Pointer(&r.Operation)) &^ values
}

// NewOutline returns that of a workgroup's records, or nil if one is a scattered write or repeats its wave's store of the same turn.
func NewOutline(records []Record) *Outline {
	o := &Outline{records: make([]outlined, len(records)), Steps: make([]Step, 0, len(records))}
	latest := map[uint32]int{} // the turn's last step of each operation
	var stores []int
	stored := map[[2]uint64]bool{} // bases and waves, in the turn
	turnStart := 0
	endTurn := func() {
		o.Turns, turnStart, stores = append(o.Turns, Turn{o.Steps[turnStart:], stores}), len(o.Steps), nil
		clear(latest)
		clear(stored)
	}
	for i := range records {
		r, like := &records[i], &o.records[i]
		*like = outlined{pattern: r.Pattern, active: r.Active, role: r.role(), other: i}
		switch r.Kind {
		case GlobalLoad, GlobalStore:
			n, ok := latest[r.Operation]
			if ok && o.Steps[n].extend(&records[o.Steps[n].Index], r) {
				like.other, like.offset = o.Steps[n].Index, r.Base-records[o.Steps[n].Index].Base
			} else {
				n, o.Steps = len(o.Steps), append(o.Steps, Step{Index: i, Count: 1})
			}
			if latest[r.Operation] = n; r.Kind == GlobalStore {
				place := [...]uint64{r.Address(FirstLane(r.Active)), uint64(r.Wave)}
				if stored[place] {
					return nil
				}
				stored[place] = true
				stores, o.Steps[n].Stores = append(stores, i), append(o.Steps[n].Stores, i)
			}
		case GlobalGather:
			o.Steps = append(o.Steps, Step{Index: i, Count: 1})
		case Opens:
			endTurn()
		default:
			return nil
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
		if r.Pattern != like.pattern || r.Active != like.active || r.role() != like.role || r.Base != records[like.other].Base+like.offset {
			return false
		}
	}
	return true
}

// Series returns how many workgroups can be read together, as a Journal's Count has it. The first fits, and a Begins follows each.
func (o *Outline) Series(records []Record) int {
	period := len(o.records) + 1
	if len(records) < 2*period || records[2*period-1].Kind != Begins || !o.Fits(records[period:2*period-1]) {
		return 1
	}
	later := records[2*period:]
	earlier, between := records[:len(later)], records[period:][:len(later)]
	for i := range later {
		a, b, c := &earlier[i], &between[i], &later[i]
		if c.Pattern != b.Pattern || c.Active != b.Active || c.role() != b.role() || c.Base-b.Base != b.Base-a.Base && c.Pattern != nil {
			return 2 + i/period
		}
	}
	return len(records) / period
}
