package compute

import (
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// Translated code goes from wave to wave by itself. Unless a tool must hear of it at once, it also goes from one workgroup to the next of a row.

// beginTurn tells that code where each wave is, and how many more workgroups it may start.
func (g *workgroup) beginTurn() {
	isNew := g.isNew
	g.team.Yielding, g.team.Remaining, g.isNew = false, 0, false
	g.team.StopsEachRound = len(g.subscribers.barriers) > 0 && !g.subscriptions.watch.Journals
	var code *jit.Code
	for _, w := range g.waves {
		if code = nil; w.state != ended && len(w.tracers) == 0 {
			code = w.fn.translated(w.op(), w.Mode)
		}
		w.ResumeAt(code, w.index)
	}
	g.team.X = g.id[0]
	if count := g.alike(); isNew && code != nil && count > 0 {
		for _, w := range g.waves {
			w.KeepStart()
		}
		start := jit.Start{Index: g.entry.start, Budget: timeSlice, XRegisters: g.xRegisters(), IDs: g.idRegisters()}
		if marks := g.described.LDSMarks; g.subscriptions.watch.Quiet {
			start.Marks = jit.Segment{Host: hostAddress(marks), Size: uint64(4 * len(marks))}
		}
		g.team.Repeat(code, start, g.id[0], count)
	}
}

// alike returns how many of the workgroups that the worker is to run next differ from this only in X.
func (g *workgroup) alike() int64 {
	const mostSystemRegisters = 5
	if watch := &g.subscriptions.watch; watch.Loud != 0 && !watch.Journals || watch.Quiet && g.scratchSize > 0 || len(g.subscribers.all) < len(g.Tools) {
		return 0
	}
	if g.Groups != nil || len(g.resident) > 1 || g.next != g.index+1 || g.kernel.userRegisters()+mostSystemRegisters > jit.StartScalars {
		return 0
	}
	wholeInRow := int64(g.Grid[0] / g.Workgroup[0])
	return min(int64(g.end-g.next), wholeInRow-int64(g.id[0])-1)
}

// xRegisters returns the scalar registers that get the workgroup's X. Where there is none, it is one that starts as anything.
func (l *launch) xRegisters() [2]uint16 {
	registers := [2]uint16{isa.VCC, isa.VCC}
	if l.kernel.resources2()&wantsWorkgroupX != 0 {
		registers[0] = uint16(l.kernel.userRegisters())
	}
	if l.target.Generation >= target.GFX12 {
		registers[1] = ttmp9
	}
	return registers
}

// catchUp accounts for the workgroups that translated code has ended and started.
func (g *workgroup) catchUp() {
	if started := g.team.X - g.id[0]; started > 0 {
		g.moveOn(started)
	}
}

func (g *workgroup) moveOn(count uint32) {
	g.id[0], g.index = g.id[0]+count, g.index+uint64(count)
	g.next += uint64(count)
	g.ended += uint64(count)
}
