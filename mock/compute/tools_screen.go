package compute

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// Code that journals withholds a turn's arrivals and its accesses to LDS, and drops them if it is orderly. This hands over those of the others.

func (g *workgroup) beginScreening() {
	g.described.LDSWatched, g.described.LDSWritten = g.team.StartScreening(int(g.LDSSize))
	g.frames = g.frames[:0]
	for _, w := range g.waves {
		g.team.Admit(w.Frame, g.described.Lanes(w.number))
		g.frames = append(g.frames, w.Frame)
	}
}

func (g *workgroup) handOverLDS(isUnshared bool) {
	g.announceSkips()
	if records, values := g.team.TakeWithheld(); len(records) > 0 {
		g.deliver(gpuevent.Journal{Records: records, Values: values, Count: 1, IsUnshared: isUnshared})
	}
}

// beforeUnrecorded is for an access that is about to be announced. One that is marked may order what comes after it.
func (w *wave) beforeUnrecorded(a *gpuevent.Access) {
	switch in := w.op().Inst; {
	case a.Space == gpuevent.LDS:
		w.group.handOverLDS(false)
		w.group.team.Attention |= jit.HasUnrecorded
		w.Conduct.WroteLDS = w.Conduct.WroteLDS || a.Direction != isa.Load
	case a.Space == gpuevent.Scratch, a.Direction == isa.Update && a.Result.Kind == isa.Absent:
	case in.Scope() != isa.ScopeNone || in.BypassesCache() || in.SLC:
		w.group.handOverLDS(false)
	}
}

// noteArrival reports whether some lanes of the workgroup have missed a barrier.
func (w *wave) noteArrival(lanes uint64) (hasSkips bool) {
	if w.group.announceSkips(); lanes != w.Presence.Lanes {
		w.group.team.Attention |= jit.HasSkips
	}
	return w.group.team.Attention&jit.HasSkips != 0
}

// endTurn comes before an opening that translated code has not made, and before a workgroup's end.
func (g *workgroup) endTurn(opens bool) {
	for _, w := range g.waves {
		if opens && w.state == ended && w.Conduct.WroteLDS {
			g.team.Attention |= jit.HasDepartures
		}
	}
	g.handOverLDS(g.team.Attention&(jit.HasUnrecorded|jit.HasDepartures) == 0 && !g.team.SharesLDS(g.frames))
	for _, w := range g.waves {
		if w.Conduct.Barrier != 0 {
			w.announceLateArrival(w.Conduct.Barrier, w.Conduct.ArrivedLanes, false)
		}
		if opens && w.state == ended && w.Conduct.WroteLDS {
			w.announceExit()
		}
	}
	g.team.EndTurn(g.frames)
	g.isUnheard = false
}

// announceSkips comes before anything that lanes which missed the barrier of an orderly turn may have a part in.
func (g *workgroup) announceSkips() {
	if !g.team.HasAbsences || g.team.Attention&jit.HasSkips != 0 {
		return
	}
	g.team.Attention |= jit.HasSkips
	for _, w := range g.waves {
		if p := &w.Presence; p.Skipped != 0 {
			w.announceLateArrival(p.Skipped, p.Remaining, true)
		}
	}
}

func (w *wave) announceLateArrival(barrier uint32, lanes uint64, isPast bool) {
	g := w.group
	w.noteArrival(lanes)
	a := &g.recalled.arrival
	a.Actor = w.recall(int(barrier - 1))
	a.PC, a.Lanes, a.IsPast = gpuevent.Address(w.recalled.PC), lanes, isPast
	for _, s := range g.subscribers.barriers {
		s.Arrive(a)
	}
}
