package interposer

import (
	"github.com/hsasan/hsasan/interposer/internal/check/canary"
	"github.com/hsasan/hsasan/interposer/internal/check/detectors"
	"github.com/hsasan/hsasan/interposer/internal/check/instrumented"
	"github.com/hsasan/hsasan/interposer/internal/check/inuse"
	"github.com/hsasan/hsasan/interposer/internal/check/kernarg"
	"github.com/hsasan/hsasan/interposer/internal/check/leak"
	"github.com/hsasan/hsasan/interposer/internal/check/padding"
	"github.com/hsasan/hsasan/interposer/internal/check/precheck"
	"github.com/hsasan/hsasan/interposer/internal/check/transferstats"
	"github.com/hsasan/hsasan/interposer/internal/check/unwritten"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/streams"
)

// addChecks subscribes the checks that the options ask for. Each event reaches them in this order.
func addChecks(c *core.Core, attach precheck.Attach) {
	add, canaries := c.Observers.Add, canary.New(c)
	add(inuse.Check{Core: c})
	add(kernarg.Check{Core: c, Disarm: canaries.Disarm})
	add(instrumented.New(c))
	add(canaries)
	add(&padding.Check{Core: c})
	selection := detectors.NewSelection(c)
	add(selection)
	if c.Options.Checks && c.Options.DetectRaces { // before new memory is filled
		c.Streams = streams.New(streams.Config{
			Space: &c.Bounds, Work: c.Work, Table: &c.Table, Verdict: &c.Verdict, Exact: c.ExactKernels, Selects: selection.Selects,
		})
		add(c.Streams)
	}
	if c.Options.Checks && c.Options.DetectUninitialized { // first, as other tools' looks at a new page would count as a write
		add(unwritten.New(c, selection))
	}
	if c.Options.Checks && c.Options.DetectRaces {
		for _, check := range detectors.Races(selection) {
			add(check)
		}
	}
	if c.Prechecks() {
		add(precheck.New(c, selection, attach))
	}
	if c.Options.TransferStats {
		add(transferstats.New(c))
	}
	if c.Options.DetectLeaks {
		add(&leak.Check{Core: c})
	}
}
