package footprint

import (
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// pollTrials remembers which loads wait. Finding out is slow, and a kernel whose workgroups wait for each other has many observers.
type pollTrials struct {
	mu       sync.Mutex
	verdicts map[instructionKey]bool
}

var trials pollTrials

func (t *pollTrials) isPoll(key instructionKey, w gpuevent.Wave) bool {
	t.mu.Lock()
	polls, known := t.verdicts[key]
	t.mu.Unlock()
	if known {
		return polls
	}
	polls = gpuevent.WouldWait(w)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.verdicts == nil || len(t.verdicts) > mostKnown {
		t.verdicts = map[instructionKey]bool{}
	}
	t.verdicts[key] = t.verdicts[key] || polls
	return polls
}
