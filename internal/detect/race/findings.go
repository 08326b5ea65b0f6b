package race

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/isa"
)

// party is one lane at one instruction.
type party struct {
	*site
	group      uint64
	wave, lane int
	address    uint64 // of the lane's first byte
}

func (p party) compare(q party) int {
	return cmp.Or(cmp.Compare(p.group, q.group), cmp.Compare(p.wave, q.wave))
}

// place is an instruction and the calls that led to it.
type place struct {
	pc    gpuevent.Address
	calls uint64
}

func (p party) place() place { return place{p.pc, p.calls} }

// conflict is two unordered accesses to a byte. Earlier is that of the lower workgroup and wave, whichever ran first.
type conflict struct {
	earlier, later party
	space          gpuevent.Space
	address        uint64
	missed         party // the barrier between the two, if earlier's wave ended without reaching it
}

// rank is lowest for the conflicts that depend least on timing. A store meets an atomic whatever their values,
// and a load only if it changes the byte. Whether two stores differ depends on what each loaded.
func (c conflict) rank() int {
	switch {
	case c.earlier.role == reads || c.later.role == reads:
		return 1
	case c.earlier.role == updates || c.later.role == updates:
		return 0
	}
	return 2
}

// compare puts first the conflict that explains a bug best, and is found on every run.
func (c conflict) compare(d conflict) int {
	return cmp.Or(
		cmp.Compare(c.rank(), d.rank()), c.later.compare(d.later), c.earlier.compare(d.earlier),
		cmp.Compare(c.later.pc, d.later.pc), cmp.Compare(c.earlier.pc, d.earlier.pc), cmp.Compare(c.address, d.address),
		slices.Compare(c.later.callers, d.later.callers), slices.Compare(c.earlier.callers, d.earlier.callers),
		cmp.Compare(c.later.lane, d.later.lane), cmp.Compare(c.earlier.lane, d.earlier.lane))
}

// conflicts holds the first conflict of each pair of instructions.
type conflicts map[[2]place]conflict

func (list conflicts) add(c conflict) {
	key := [2]place{c.earlier.place(), c.later.place()}
	if known, ok := list[key]; !ok || c.compare(known) < 0 {
		list[key] = c
	}
}

func (list conflicts) merge(other conflicts) {
	for _, c := range other {
		list.add(c)
	}
}

// findings gives each racing store once. One bug makes it conflict with many loads, and often with itself.
func (d *Detector) findings() (findings []detect.Finding) {
	var all []conflict
	for _, o := range d.observers {
		for c := range maps.Values(o.found) {
			if !d.isExcused(c) {
				all = append(all, o.withLowestWriter(c))
			}
		}
	}
	slices.SortFunc(all, conflict.compare)
	blamed := map[place]bool{}
	for _, c := range all {
		hasStore := c.earlier.role == stores || c.later.role == stores
		culprits := slices.DeleteFunc([]party{c.earlier, c.later}, func(p party) bool { return p.role == reads || p.role == updates && hasStore })
		if !slices.ContainsFunc(culprits, func(p party) bool { return blamed[p.place()] }) {
			findings = append(findings, d.describe(c))
		}
		for _, p := range culprits {
			blamed[p.place()] = true
		}
	}
	return findings
}

// isTooNarrow reports whether an access is atomic, but not to the workgroup that made the other.
func (c conflict) isTooNarrow() bool {
	return c.earlier.group != c.later.group && (c.earlier.narrow || c.later.narrow)
}

func (d *Detector) isExcused(c conflict) bool {
	isAtomic := func(p party) bool { return p.role == updates || d.IsAtomic(p.pc) }
	return d.IsAtomic != nil && !c.isTooNarrow() && isAtomic(c.earlier) && isAtomic(c.later)
}

// withLowestWriter replaces a store by the same one of a lower workgroup that happened to run later.
func (o *observer) withLowestWriter(c conflict) conflict {
	if c.space != gpuevent.Global || c.earlier.role != stores || c.later.role == reads || c.earlier.group == c.later.group {
		return c
	}
	defer o.global.shadow.release()
	p := o.global.shadow.hold(c.address, false)
	if lowest := o.writerOf(&o.global, p.cellAt(c.address), c.address); lowest.place() == c.earlier.place() {
		c.earlier = lowest
	}
	return c
}

func (d *Detector) describe(c conflict) detect.Finding {
	earlier, later := d.event(c.earlier), d.event(c.later)
	f := detect.Finding{
		Kind: detect.DataRace, Event: later, Related: []detect.Event{earlier},
		Location: &detect.Location{Space: c.space, Address: gpuevent.Address(c.address)},
	}
	switch {
	case c.missed.site != nil:
		later.Title = detect.LaterTitle
		f.Kind, f.Event, f.Related = detect.BarrierDivergence, d.event(c.missed), []detect.Event{earlier, later}
		f.Detail = "a wave wrote to LDS and ended without reaching the barrier"
		f.Hints = []string{"The barrier does not order the write before the read. Let every work-item that writes reach it."}
	case c.earlier.group != c.later.group:
		f.Detail = "between workgroups"
		f.Hints = []string{"Workgroups run in any order, and __syncthreads() does not order them. Use atomics, another buffer or another kernel."}
	default:
		f.Detail = "between waves of one workgroup"
		f.Hints = []string{"No barrier comes between the two accesses, so either may be the first. A __syncthreads() or an atomic may be missing."}
	}
	if c.isTooNarrow() {
		f.Hints = []string{"An atomic of workgroup scope is not atomic to other workgroups. Give it agent scope."}
	}
	return f
}

func (d *Detector) event(p party) detect.Event {
	e := detect.Event{Site: gpuevent.Site{PC: p.pc, Callers: p.callers}}
	e.Workgroup, e.WorkItem = d.shape.locate(p.group, uint32(p.wave*d.waveSize+p.lane))
	switch {
	case p.access == nil:
		e.Label = detect.BarrierLabel
		return e
	case p.access.Direction == isa.Update:
		e.Label = detect.UpdateLabel
	}
	e.Access = &detect.Access{Space: p.space, Direction: p.access.Direction, Address: gpuevent.Address(p.address), Size: p.size}
	return e
}
