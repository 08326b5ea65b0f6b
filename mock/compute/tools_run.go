package compute

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

// runObserved is run for a dispatch with tools.
func (w *wave) runObserved() (*wave, waveState) {
	for g := w.group; w.state == running && w.Budget > 0; {
		var code *jit.Code
		if len(w.tracers) == 0 {
			code = w.fn.translation(w.op(), freely, w.Mode, &g.engine.tuning)
		}
		isHandedBack := true
		if code == nil {
			w.announce(w.op())
		} else if w, isHandedBack = w.runTranslated(code); w == nil {
			return nil, running
		}
		if !isHandedBack || len(w.tracers) > 0 && w.stepTranslated() {
			continue
		}
		o := w.op()
		w.index, g.team.Remaining = o.Next, 0 // as in run
		if o.step(w); o.pauses {
			return w, paused
		}
	}
	return w, w.state
}

// stepTranslated reports whether it could execute a traced wave's instruction, which has been announced.
func (w *wave) stepTranslated() bool {
	o := w.op()
	code := w.fn.translation(o, stepwise, w.Mode, &w.group.engine.tuning)
	w.group.team.Remaining = 0
	for code != nil {
		if w.index = code.Run(w.Frame, w.index); w.TakeExit() == jit.Interrupted {
			return true
		}
		if !w.refillSpan(o) {
			break
		}
	}
	return false
}

// runTranslated returns the wave that it stopped in, if the round is not over. The code pauses before an instruction that is to be
// announced, and is then entered at that instruction, so that it still makes the access itself. One that it hands back has been announced.
func (w *wave) runTranslated(code *jit.Code) (last *wave, isHandedBack bool) {
	g := w.group
	for number, index, sampled := g.team.Run(code, w.Frame, w.index); ; {
		if !sampled { // which observers need not hear of, and which would cut a workgroup's journal in two
			g.readJournal(number < 0)
		}
		if number < 0 {
			return nil, false
		}
		isOther := number != w.number
		w = g.waves[number]
		w.index = index
		o, exit := w.op(), w.TakeExit()
		if exit != jit.HandedBack && g.described.MayBeQuiet {
			w.LeaveQuiet()
		}
		if exit == jit.Interrupted {
			return w, false
		}
		if isOther {
			code = w.fn.translationFor(freely, w.Mode).code.Load()
		}
		switch {
		case sampled:
			if code.Learn(w.Frame, index); exit == jit.Paused { // it has yet to find out whether it must
				number, index, sampled = g.team.Run(code, w.Frame, index)
				continue
			}
		case exit == jit.Paused:
			g.isUnheard = false
			code.Try(index, func() bool { return gpuevent.WouldWait(observedWave{w}) })
			if o.announce(w, o); len(w.tracers) > 0 {
				return w, true
			}
		case !w.refillSpan(o):
			return w, true
		}
		number, index, sampled = g.team.Resume(code, w.Frame, index)
	}
}
