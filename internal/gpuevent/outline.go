package gpuevent

import "unsafe"

// Outline is what the journals of some whole workgroups have in common. They differ only in what they store,
// in the addresses of gathers, and in where each Step starts.
type Outline struct {
	// Steps are in the order of their first records.
	Steps []Step
	// Turns has one more than the barrier has openings.
	Turns []Turn
	// Repeats has, for the records of some GlobalStores, the later ones of the same wave, turn and bytes. Those are in no Step or Turn.
	Repeats map[int][]int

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

// NewOutline returns that of a workgroup's records, or nil if one is a scattered write.
func NewOutline(records []Record) *Outline {
	b := outliner{Outline: &Outline{records: make([]outlined, len(records))}, all: records, latest: map[uint32]int{}, stored: map[storePlace]int{}}
	var turnEnds []int
	for i := range records {
		r := &records[i]
		b.records[i] = outlined{pattern: r.Pattern, active: r.Active, role: r.role(), other: i}
		switch r.Kind {
		case GlobalLoad:
			b.addToStep(i)
		case GlobalStore:
			b.addStore(i)
		case GlobalGather:
			b.Steps = append(b.Steps, Step{Index: i, Count: 1})
		case Opens:
			turnEnds = append(turnEnds, b.endTurn())
		default:
			return nil
		}
	}
	start := 0
	for i, end := range append(turnEnds, b.endTurn()) {
		b.Turns[i].Steps, start = b.Steps[start:end], end
	}
	return b.Outline
}

// outliner makes one. Its fields are about the present turn.
type outliner struct {
	*Outline
	all    []Record
	latest map[uint32]int     // the last step of each operation
	stored map[storePlace]int // the first record of each
	stores []int
}

type storePlace struct {
	Placement
	wave uint8
}

// endTurn returns how many steps there are.
func (b *outliner) endTurn() int {
	b.Turns, b.stores = append(b.Turns, Turn{Stores: b.stores}), nil
	clear(b.latest)
	clear(b.stored)
	return len(b.Steps)
}

func (b *outliner) addToStep(i int) *Step {
	r := &b.all[i]
	n, ok := b.latest[r.Operation]
	if ok && b.Steps[n].extend(&b.all[b.Steps[n].Index], r) {
		b.records[i].other, b.records[i].offset = b.Steps[n].Index, r.Base-b.all[b.Steps[n].Index].Base
	} else {
		n, b.Steps = len(b.Steps), append(b.Steps, Step{Index: i, Count: 1})
	}
	b.latest[r.Operation] = n
	return &b.Steps[n]
}

func (b *outliner) addStore(i int) {
	place := storePlace{b.all[i].Placement, b.all[i].Wave}
	first, isRepeat := b.stored[place]
	if !isRepeat {
		step := b.addToStep(i)
		b.stored[place], b.stores, step.Stores = i, append(b.stores, i), append(step.Stores, i)
		return
	}
	if b.records[i].other = first; b.Repeats == nil {
		b.Repeats = map[int][]int{}
	}
	b.Repeats[first] = append(b.Repeats[first], i)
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
