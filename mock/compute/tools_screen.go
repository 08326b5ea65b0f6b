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
	if lanes != w.Conduct.Lanes {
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
			w.announceLateArrival()
		}
		if opens && w.state == ended && w.Conduct.WroteLDS {
			w.announceExit()
		}
	}
	g.team.EndTurn(g.frames)
	g.isUnheard = false
}

func (w *wave) announceLateArrival() {
	g := w.group
	a := &g.recalled.arrival
	a.Actor = w.recall(int(w.Conduct.Barrier - 1))
	a.PC, a.Lanes = gpuevent.Address(w.recalled.PC), w.Conduct.ArrivedLanes
	w.noteArrival(a.Lanes)
	for _, s := range g.subscribers.barriers {
		s.Arrive(a)
	}
}
