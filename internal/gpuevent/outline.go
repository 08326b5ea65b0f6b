package gpuevent

import "slices"

// Outline is what the journals of some whole workgroups have in common. They differ only in what they store,
// in the addresses of scattered accesses, and in where in global memory each Step starts.
type Outline struct {
	// Steps are, in order, the records that matter to global memory: its accesses, and the barrier's openings.
	Steps []Step
	// UpdatesLDS says that there are records of LDSUpdate, which are no steps.
	UpdatesLDS bool

	records []outlined
}

// Step is a record. For a GlobalLoad or a GlobalStore, it also stands for later ones of its operation,
// before the next opening and at evenly spaced bases: a wave's in a loop, or one of each of some waves.
type Step struct {
	Index  int
	Stride uint64
	// Count is 0 for a store that an earlier step stands for. Such loads are no steps.
	Count    uint32
	WaveStep uint8 // 0 or 1
}

// outlined is what a record must be like.
type outlined struct {
	pattern *Pattern
	active  uint64
	// Its base is offset, plus the bits of mask in another record's.
	offset, mask uint64
	other        uint32

	operation uint32
	wave      uint8
	kind      Kind
}

// NewOutline returns that of a workgroup's records.
func NewOutline(records []Record) *Outline {
	o := &Outline{records: make([]outlined, len(records))}
	latest := map[uint32]int{} // the last step of each operation, since the barrier opened
	for i := range records {
		r, like := &records[i], &o.records[i]
		*like = outlined{pattern: r.Pattern, active: r.Active, mask: ^uint64(0), other: uint32(i), operation: r.Operation, wave: r.Wave, kind: r.Kind}
		switch r.Kind {
		case GlobalLoad, GlobalStore:
			if n, ok := latest[r.Operation]; ok && o.Steps[n].extend(&records[o.Steps[n].Index], r) {
				first := o.Steps[n].Index
				if like.other, like.offset = uint32(first), r.Base-records[first].Base; r.Kind == GlobalStore {
					o.Steps = append(o.Steps, Step{Index: i})
				}
				continue
			}
			latest[r.Operation], o.Steps = len(o.Steps), append(o.Steps, Step{Index: i, Count: 1})
		case LDSLoad, LDSStore:
			like.offset, like.mask = r.Base, 0
		case Opens:
			clear(latest)
			fallthrough
		case GlobalGather:
			o.Steps = append(o.Steps, Step{Index: i})
		default:
			o.UpdatesLDS = o.UpdatesLDS || r.Kind == LDSUpdate
		}
	}
	o.Steps = slices.Clip(o.Steps)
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
	for i := range records {
		r, like := &records[i], &o.records[i]
		if r.Pattern != like.pattern || r.Active != like.active || r.Operation != like.operation || r.Wave != like.wave || r.Kind != like.kind ||
			r.Base != records[like.other].Base&like.mask+like.offset {
			return false
		}
	}
	return true
}
