package nocode

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/report"
)

const (
	invalidValue = 1
	outOfMemory  = 2
	invalidImage = 200
	notFound     = 500
)

// In these tests a file is named after the one architecture that it has code for.
func watcher(loaded string) *Watcher {
	read := func(e Event) []codeobject.Entry {
		if e.Path == "" {
			return nil
		}
		return []codeobject.Entry{{Path: e.Path, Target: codeobject.ParseTarget(e.Path)}}
	}
	return &Watcher{
		Mock: codeobject.ParseTarget("gfx90a:xnack-"), Read: read,
		Loaded: func() []codeobject.Entry { return read(Event{Path: loaded}) },
	}
}

func load(path string, status uint32) Event {
	return Event{Use: cabi.UseLoadFile, Path: path, Status: status}
}

func find(result uintptr, status uint32) Event {
	return Event{Use: cabi.UseFindFunction, Kernel: "_Z1kv", Handle: result, Status: status}
}

func launch(function uintptr) Event { return Event{Use: cabi.UseLaunchFunction, Handle: function} }

func kernel(path string, status uint32) Event {
	return Event{Use: cabi.UseLaunchKernel, Kernel: "_Z1kv", Path: path, Status: status}
}

func detail(r *report.Report) string {
	if r == nil {
		return ""
	}
	return r.Detail
}

func TestWhatEndsARun(t *testing.T) {
	const lacking = "gfx906 has no code for the mock's gfx90a, only for gfx906"
	refused := load("gfx906", cabi.NoBinaryForGPU)
	for name, c := range map[string]struct {
		events         []Event
		atLast, atExit string
	}{
		"a launch":                      {events: []Event{kernel("gfx906", invalidValue)}, atLast: "kernel k() cannot run: " + lacking},
		"the other XNACK mode":          {events: []Event{kernel("gfx90a:xnack+", invalidImage)}, atLast: "kernel k() cannot run: gfx90a:xnack+ has no code for the mock's gfx90a:xnack-, only for gfx90a:xnack+"},
		"code that is too new":          {events: []Event{kernel("gfx90a", invalidImage)}, atLast: "kernel k() cannot run: the runtime cannot use the code that gfx90a has for the mock's gfx90a"},
		"another error":                 {events: []Event{kernel("gfx90a", outOfMemory)}},
		"a probe, and nothing else":     {events: []Event{refused}, atExit: "no kernel ran: " + lacking},
		"a probe, and a fallback":       {events: []Event{refused, find(0, notFound), load("gfx90a", 0), find(7, 0), launch(7)}},
		"an error that is ignored":      {events: []Event{refused, find(7, notFound), launch(7)}, atLast: "kernel k() cannot run: " + lacking},
		"the same, beside good code":    {events: []Event{refused, find(7, notFound), load("gfx90a", 0), launch(7)}, atLast: "kernel k() cannot run: " + lacking},
		"a result that is left as good": {events: []Event{load("gfx90a", 0), find(7, 0), refused, find(7, notFound), launch(7)}, atExit: "no kernel ran: " + lacking},
		"a module that loads late":      {events: []Event{load("gfx906", 0), find(0, invalidImage), launch(0)}, atLast: "kernel k() cannot run: " + lacking},
		"a name that is misspelt":       {events: []Event{load("gfx90a", 0), find(0, notFound), launch(0)}},
		"a file that is no GPU code":    {events: []Event{load("", invalidImage), find(0, notFound), launch(0)}},
	} {
		w, last := watcher(""), len(c.events)-1
		for _, e := range c.events[:last] {
			assert.Nil(t, w.Observe(e), name)
		}
		if assert.Equal(t, c.atLast, detail(w.Observe(c.events[last])), name); c.atLast == "" {
			assert.Equal(t, c.atExit, detail(w.Exiting()), name)
		}
	}
}

func TestAnAbortIsExplainedOnlyByMissingCode(t *testing.T) {
	assert.Contains(t, detail(watcher("gfx906").Aborting(Event{})), "only for gfx906")
	assert.Contains(t, detail(watcher("gfx90a").Aborting(load("gfx908", 0))), "only for gfx908")
	assert.Nil(t, watcher("gfx90a").Aborting(Event{}))
	assert.Nil(t, watcher("gfx90a").Aborting(load("gfx90a", 0)))
}
