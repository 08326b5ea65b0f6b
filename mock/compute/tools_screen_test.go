package compute_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

type dwordUse struct {
	dword, wave int
	stores      bool
}

// heardTurn is what a tool has heard of one.
type heardTurn struct {
	uses    map[dwordUse]bool
	written gpuevent.LDSDwords
}

func (t heardTurn) isShared(watched int) bool {
	for use := range t.uses {
		for wave := range 4 {
			if wave != use.wave && t.uses[dwordUse{use.dword, wave, true}] || use.dword == watched {
				return true
			}
		}
	}
	return false
}

// turnLog is a tool for one core. It notes what is done in LDS, by workgroup and turn.
type turnLog struct {
	gpuevent.Ignore
	watched     int // a dword
	turns       map[[2]int]heardTurn
	group       *gpuevent.Workgroup
	index, turn int
}

func (*turnLog) Subscriptions() gpuevent.Events {
	return gpuevent.LDSAccesses | gpuevent.Barriers | gpuevent.AllowsJournal
}

func (l *turnLog) Begin(g *gpuevent.Workgroup) gpuevent.Observer {
	g.LDSWatched.Add(4*uint64(l.watched), 4*uint64(l.watched)+1)
	l.group = g
	l.Next()
	return l
}

func (l *turnLog) Next() { l.index, l.turn = int(l.group.Index), 0 }
func (l *turnLog) Open() { l.turn++ }

func (l *turnLog) Read(j *gpuevent.Journal) {
	for i := 0; i < len(j.Records) && !j.IsUnshared; i++ {
		if r := &j.Records[i]; r.Kind == gpuevent.Opens {
			l.Open()
		} else if r.Kind.Space() == gpuevent.LDS {
			l.Access(j.Access(r))
		}
	}
}

func (l *turnLog) Access(a *gpuevent.Access) {
	key := [2]int{l.index, l.turn}
	if l.turns[key].uses == nil {
		l.turns[key] = heardTurn{map[dwordUse]bool{}, append(gpuevent.LDSDwords{}, l.group.LDSWritten...)}
	}
	for lane := range alu.EachLane(a.Lanes) {
		for dword := int(a.Address(lane)) / 4; dword <= (int(a.Address(lane))+int(a.Size)-1)/4; dword++ {
			l.turns[key].uses[dwordUse{dword, a.Number, a.Direction == isa.Store}] = true
		}
	}
}

// requireWritten checks what was known to be written at a turn. It has every store that went unheard, and none but a neighbour's besides.
func requireWritten(t *testing.T, all, heard *turnLog, key [2]int) {
	t.Helper()
	written := heard.turns[key].written
	allowed := make(gpuevent.LDSDwords, len(written))
	for turn := range key[1] {
		earlier := [2]int{key[0], turn}
		for use := range all.turns[earlier].uses {
			if use.stores {
				allowed.Add(4*uint64(max(use.dword-1, 0)), 4*uint64(use.dword)+8)
				require.True(t, heard.turns[earlier].uses[use] || written[use.dword/64]>>(use.dword%64)&1 != 0, key)
			}
		}
	}
	for word := range written {
		require.Zero(t, written[word]&^allowed[word], key)
	}
}

func TestOnlyOrderlyTurnsAreWithheld(t *testing.T) {
	const groups, turns, waves = 40, 12, 4
	for arch, part := range map[isa.Arch]uint32{isa.GFX90A: 3072, "gfx1201": 3072 + 16, "gfx950": 39 << 10} {
		waveSize := uint32(target.Named(string(arch)).WaveSize)
		build := kt.Build{Compiler: kt.Clang22, Arch: arch, Flags: fmt.Sprint("-O2 -DWAVE=", waveSize)}
		object := build.Compile(t, kt.Source(t, "screen.hip"))
		run := func(tuning compute.Tuning) *turnLog {
			d, log := kt.NewTunedDevice(t, tuning), &turnLog{watched: int(part) / 4 * 2, turns: map[[2]int]heardTurn{}}
			dispatch := d.Load(arch, object).Dispatch("turns", kt.Linear(groups*waves*waveSize, waves*waveSize), d.Allocate(4*groups*waves*64), part, uint32(turns))
			dispatch.Tools, dispatch.LDSSize, dispatch.WaveSlots = []gpuevent.Tool{log}, waves*part+16, 1
			require.NoError(t, d.Execute(dispatch))
			require.Empty(t, d.Violations())
			return log
		}
		all := run(kt.Tunings()[0])
		require.Len(t, all.turns, groups*turns)
		for _, tuning := range kt.Tunings()[1:] {
			for _, tuning.Eager = range []bool{true, false} {
				heard, shared := run(tuning), 0
				for key, turn := range all.turns {
					if turn.isShared(all.watched) {
						require.True(t, maps.Equal(turn.uses, heard.turns[key].uses), "%v %v", arch, key)
						requireWritten(t, all, heard, key)
						shared++
					}
				}
				require.Greater(t, shared, groups, arch)
				require.Less(t, len(heard.turns), shared+len(all.turns)/5, arch)
			}
		}
	}
}
