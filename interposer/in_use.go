package interposer

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/report"
)

func (s *Sanitizer) describeCopy(c pendingCopy) report.Kernel {
	return report.Kernel{Name: s.hooks[c.hook].Name, Launch: s.describeTrace(c.by)}
}

// freeInUse describes the release of a range that unfinished work provably uses. The caller holds mu.
func (s *Sanitizer) freeInUse(c *Call, r span) *report.Report {
	var users []report.Kernel
	for d := range s.work.unfinished() {
		if len(users) < recentLaunches && slices.ContainsFunc(d.pointers[:d.declared], r.has) && d.running() {
			users = append(users, s.describeLaunch(d.launch))
		}
	}
	whole := line(r.start, r.size())
	for _, pending := range s.work.copies {
		_, _, writes := overlap(pending.to, whole)
		_, _, reads := overlap(pending.from, whole)
		if len(users) < recentLaunches && (writes || reads) && pending.running() {
			users = append(users, s.describeCopy(pending))
		}
	}
	if users == nil {
		return nil
	}
	finding := reportAt(c, report.FreeWhileInUse, c.address(0))
	finding.Suspects, finding.SuspectsTitle = users, "unfinished work that uses it"
	if target := s.heap.at(r.start); target != nil {
		finding.Regions = s.describeAround(target, r.start)
	}
	finding.Hints = []string{"Wait for the completion signal before " + s.nameOf(c) + "."}
	return finding
}
