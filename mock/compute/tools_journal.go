package compute

import (
	"iter"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// readJournal follows each run of translated code.
func (g *workgroup) readJournal(roundIsOver bool) {
	if !g.team.HasJournal() {
		if g.team.X != g.id[0] {
			g.catchUp()
			g.announceNext()
		}
		return
	}
	whole := int(g.team.X - g.id[0]) // workgroups
	if roundIsOver {
		if g.countLive(); g.live == 0 {
			g.team.CloseJournal()
			whole++
		}
	}
	records, values := g.team.TakeJournal()
	for whole > 0 {
		end, outline := g.firstWorkgroup(records)
		count := 1
		if outline != nil {
			count = outline.Series(records)
		}
		end = count*(end+1) - 1
		g.deliver(gpuevent.Journal{Records: records[:end], Values: values, Outline: outline, Count: count})
		records, whole = records[end+1:], whole-count
		if started := min(uint32(count), g.team.X-g.id[0]); started > 0 {
			g.moveOn(started)
			g.announceNext()
			g.isUnheard = true
		}
	}
	if g.deliver(gpuevent.Journal{Records: records, Values: values, Count: 1}); !g.team.CanWithhold() {
		g.handOverLDS(false)
	}
}

func (g *workgroup) mayHaveOutline() bool {
	const worthOne = 8 // workgroups
	return g.isUnheard && g.groupCount >= worthOne
}

// firstWorkgroup returns how many records come before the next workgroup's, and any outline that they have.
func (g *workgroup) firstWorkgroup(records []gpuevent.Record) (count int, outline *gpuevent.Outline) {
	if last := g.outlines.recent[0]; last != nil && g.isUnheard {
		if n := last.Len(); n < len(records) && records[n].Kind == gpuevent.Begins && last.Fits(records[:n]) {
			g.outlines.misses = 0
			return n, last
		}
	}
	for records[count].Kind != gpuevent.Begins {
		count++
	}
	if g.mayHaveOutline() {
		outline = g.outlines.of(records[:count])
	}
	return count, outline
}

// announceNext tells observers that translated code has begun the next workgroup.
func (g *workgroup) announceNext() {
	g.described.Index, g.described.ID = g.index, g.id
	for _, o := range g.subscribers.all {
		o.Next()
	}
}

func (g *workgroup) deliver(j gpuevent.Journal) {
	if len(j.Records) == 0 {
		return
	}
	g.journal, g.isUnheard = j, false
	g.journal.Expander, g.journal.Shelf = expander{g}, &g.shelf
	for _, o := range g.subscribers.readers {
		o.Read(&g.journal)
	}
	g.shelf.Next()
}

// recall returns the wave as it was at one of its kernel's instructions.
func (w *wave) recall(index int) gpuevent.Actor {
	w.recalled = &w.group.entry.ops[index]
	return gpuevent.Actor{Wave: recalledWave{w: w}, Number: w.number}
}

// expander implements gpuevent.Expander.
type expander struct{ g *workgroup }

func (e expander) Access(r *gpuevent.Record) *gpuevent.Access {
	index, part := jit.OperationOf(r)
	w := e.g.waves[r.Wave]
	actor, o := w.recall(index), &e.g.entry.ops[index]
	a := &e.g.recalled.Access
	a.Actor, a.Space, a.Access, a.Part, a.Size = actor, r.Kind.Space(), o.access, &o.access.Parts[part], o.access.Size
	if a.Lanes, a.Base, a.Low, a.High = r.Active, r.Base, nil, &noOffsets; r.Pattern != nil {
		a.Low = &r.Offsets
	}
	return a
}

// recalledWave is a wave as it was at a record, as far as that is known.
type recalledWave struct{ w *wave }

func (v recalledWave) Number() int          { return v.w.number }
func (v recalledWave) PC() gpuevent.Address { return gpuevent.Address(v.w.recalled.PC) }
func (v recalledWave) Inst() *isa.Inst      { return v.w.recalled.Inst }

func (v recalledWave) Site(lane int) gpuevent.Site {
	s := v.w.site(v.w.recalled, lane)
	return gpuevent.Site{PC: v.PC(), Workgroup: s.Workgroup, WorkItem: s.WorkItem}
}

func (v recalledWave) Following() (here, afterReturn iter.Seq[*isa.Inst]) {
	kernel := v.w.group.entry
	return kernel.straightFrom(v.w.recalled.Next), kernel.straightFrom(-1)
}

func (v recalledWave) Deferral() gpuevent.Deferral { return v.w.group.entry.deferral(v.w.recalled) }

func (v recalledWave) Global(addr gpuevent.Address) []byte { return observedWave(v).Global(addr) }

func (recalledWave) WouldSpin(uint32) bool          { return false }
func (recalledWave) State() *alu.Registers          { return nil }
func (recalledWave) Scratch() []uint32              { return nil }
func (recalledWave) Quiet(_, _, _ gpuevent.Address) {}
func (recalledWave) Defer(_, _, _ gpuevent.Address) {}
func (recalledWave) ForgetQuiet()                   {}
func (recalledWave) MarkScratch([]uint32)           {}
func (recalledWave) Trace(gpuevent.Observer, bool)  {}
