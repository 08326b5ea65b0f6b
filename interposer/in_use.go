package interposer

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

func (s *Sanitizer) describeCopy(c pendingCopy) report.Kernel {
	return report.Kernel{Name: s.hooks[c.hook].Name, Launch: s.describeTrace(c.by)}
}

// uses reports whether a range holds a kernel's arguments, or what one of them points to.
func (d *dispatch) uses(r span) (used bool) {
	if d.kernarg == 0 {
		return false
	}
	if r.has(d.kernarg) && d.kernel.layout().size > 0 {
		return true
	}
	// A program may rewrite the arguments of a kernel that waits behind a barrier.
	for i, pointer := range d.pointers[:d.declared] {
		if r.has(pointer) && !used {
			hsabind.Try(func() { used = r.has(*hsabind.At[Address](d.kernarg + d.kernel.layout().pointers[i])) })
		}
	}
	return used
}

// freeInUse describes the release of a range that unfinished work provably uses. The caller holds mu.
func (s *Sanitizer) freeInUse(c *Call, r span) *report.Report {
	var users []report.Kernel
	for d := range s.work.unfinished() {
		if len(users) < recentLaunches && d.uses(r) && d.running() {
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
