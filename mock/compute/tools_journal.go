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
	if !g.subscriptions.watch.Journals {
		if g.team.X != g.id[0] {
			g.catchUp()
			g.announceNext()
		}
		return
	}
	records, values := g.team.TakeJournal()
	for ; g.team.X != g.id[0]; g.announceNext() {
		end, outline := g.firstWorkgroup(records)
		g.deliver(records[:end], values, outline)
		g.moveOn(1)
		records, g.isUnheard = records[end+1:], true
	}
	var outline *gpuevent.Outline
	if roundIsOver && g.mayHaveOutline() {
		if g.countLive(); g.live == 0 {
			outline = g.outlines.of(records)
		}
	}
	g.deliver(records, values, outline)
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

func (g *workgroup) deliver(records []gpuevent.Record, values []byte, outline *gpuevent.Outline) {
	if len(records) == 0 {
		return
	}
	j := &g.journal
	j.Records, j.Values, j.Outline, j.Expander, g.isUnheard = records, values, outline, expander{g}, false
	for _, o := range g.subscribers.readers {
		o.Read(j)
	}
}

// expander implements gpuevent.Expander.
type expander struct{ g *workgroup }

func (e expander) actorOf(r *gpuevent.Record) (a gpuevent.Actor, o *instruction, part int) {
	index, part := jit.OperationOf(r)
	w := e.g.waves[r.Wave]
	w.recalled = &e.g.entry.ops[index]
	return gpuevent.Actor{Wave: recalledWave{w: w}, Number: w.number}, w.recalled, part
}

func (e expander) Arrival(r *gpuevent.Record) *gpuevent.Arrival {
	actor, o, _ := e.actorOf(r)
	a := &e.g.recalled.arrival
	a.Actor, a.PC, a.Lanes = actor, gpuevent.Address(o.PC), r.Active
	return a
}

func (e expander) Access(r *gpuevent.Record) *gpuevent.Access {
	actor, o, part := e.actorOf(r)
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

func (recalledWave) WouldSpin(uint32) bool          { return false }
func (recalledWave) State() *alu.Registers          { return nil }
func (recalledWave) Global(gpuevent.Address) []byte { return nil }
func (recalledWave) Scratch() []uint32              { return nil }
func (recalledWave) Quiet(_, _, _ gpuevent.Address) {}
func (recalledWave) ForgetQuiet()                   {}
func (recalledWave) MarkScratch([]uint32)           {}
func (recalledWave) Trace(gpuevent.Observer, bool)  {}
