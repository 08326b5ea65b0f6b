package detectors

import (
	"fmt"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/mock/isa"
)

// Reporter returns what reports the findings of a dispatch.
func Reporter(c *core.Core, d *work.Dispatch) detect.Reporter {
	return func(f detect.Finding) { c.Verdict.Report(Capture(c, d, f)) }
}

// Capture adds to a finding what is known of its kernel and its memory.
func Capture(c *core.Core, d *work.Dispatch, f detect.Finding) *diagnose.Finding {
	captured := &diagnose.Finding{
		Kind: report.Kind(f.Kind), Detail: f.Detail, Hints: f.Hints, Label: f.Label, Access: accessOf(f.Event), By: actorOf(d, f.Event),
	}
	for _, related := range f.Related {
		previous := diagnose.Previous{Title: related.Title, Label: related.Label, By: actorOf(d, related)}
		if access := accessOf(related); access != nil {
			previous.Access = *access
		}
		captured.Previous = append(captured.Previous, previous)
	}
	if f.Location != nil {
		captured.Address, captured.Regions = mem.Address(f.Location.Address), regionsOf(c, d, *f.Location)
	}
	return captured
}

func actorOf(d *work.Dispatch, e detect.Event) diagnose.Actor {
	actor := diagnose.WorkItem(d, e.Site)
	actor.OtherLanes = e.Others
	return actor
}

func accessOf(e detect.Event) *report.Access {
	if e.Access == nil {
		return nil
	}
	return diagnose.AccessTo(mem.SpanOf(mem.Address(e.Access.Address), uint64(e.Access.Size)), diagnose.DirectionOf(e.Access.Direction != isa.Load))
}

// regionsOf says what holds a byte that a kernel may use.
func regionsOf(c *core.Core, d *work.Dispatch, at detect.Location) []diagnose.Region {
	a := mem.Address(at.Address)
	if at.Space != gpuevent.Global {
		return []diagnose.Region{diagnose.Segment(d, at.Space, a)}
	}
	switch l := c.Bounds.LocateInOurs(a, nil); {
	case l.Holder != nil:
		return diagnose.Regions(l.Holder, a)
	case l.Variable != nil:
		return []diagnose.Region{diagnose.Variable(l.Variable, a)}
	}
	if pinned := c.Pins.Overlapping(mem.SpanOf(a, 1)); len(pinned) > 0 {
		return []diagnose.Region{diagnose.Pin(pinned[0], a)}
	}
	return nil
}

// Misaligned reports an atomic update at an address that is no multiple of its size.
func Misaligned(c *core.Core, d *work.Dispatch, site gpuevent.Site, access detect.Access) {
	if _, allowed := c.Bounds.KernelExtent(mem.Address(access.Address), d.AsOf); access.Space == gpuevent.Global && !allowed {
		return // the address is wrong altogether, which is reported next
	}
	Reporter(c, d)(detect.Finding{
		Kind: detect.MisalignedAccess, Event: detect.Event{Site: site, Access: &access, Label: detect.UpdateLabel},
		Location: &detect.Location{Space: access.Space, Address: access.Address},
		Hints: []string{fmt.Sprintf("An atomic operation needs an address that is a multiple of %d. "+
			"Look for a cast from a narrower pointer, or a packed structure.", access.Size)},
	})
}
