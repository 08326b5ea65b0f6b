package interposer

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
	"github.com/hsasan/hsasan/shadow"
)

// A program built with -fsanitize=address shares its shadow with us. Each side then sees
// the other's poison, and asks the other what the memory is.

// kindOfPoison is ASan's name for a bad access to memory with a given shadow byte.
func kindOfPoison(value shadow.Poison) report.Kind {
	const stackLeft, stackMiddle, stackRight, afterReturn, afterScope = 0xf1, 0xf2, 0xf3, 0xf5, 0xf8
	switch value {
	case shadow.HeapFreed:
		return report.HeapUseAfterFree
	case shadow.HeapRedzone:
		return report.HeapBufferOverflow
	case shadow.GlobalRedzone:
		return report.GlobalBufferOverflow
	case stackLeft, stackMiddle, stackRight:
		return "stack-buffer-overflow"
	case afterReturn:
		return "stack-use-after-return"
	case afterScope:
		return "stack-use-after-scope"
	}
	return "use-after-poison"
}

// diagnoseHostASan explains a GPU's access to host memory that ASan has poisoned.
func (s *Sanitizer) diagnoseHostASan(r *report.Report, a Address) bool {
	if s.HostASan == nil {
		return false
	}
	if _, poisoned := s.Shadow.FirstPoisoned(shadow.Address(a), shadow.Address(a)+1); !poisoned {
		return false
	}
	r.Kind = kindOfPoison(s.Shadow.PoisonAt(shadow.Address(a)))
	found := s.HostASan.Locate(a)
	region := report.Region{Address: report.Address(a), Start: report.Address(found.Start), Size: found.Size}
	switch found.Kind {
	case "heap":
		region.Memory = "host heap memory"
		region.Allocated, region.Freed = s.hostTrace(s.HostASan.AllocStack, a), s.hostTrace(s.HostASan.FreeStack, a)
	case "stack":
		region.Memory = "the host stack variable '" + found.Name + "'"
	case "global":
		region.Memory, region.Global = "host memory", found.Name
	}
	if region.Memory != "" && found.Size > 0 {
		r.Regions = []report.Region{region}
	}
	return true
}

func (s *Sanitizer) hostTrace(which hsabind.Func, a Address) *report.Trace {
	pcs, thread := s.HostASan.Stack(which, a)
	if len(pcs) == 0 {
		return nil
	}
	return &report.Trace{Thread: report.ThreadID(thread), Stack: symbolize.Host(pcs)}
}

// explainHostReport follows a report of ASan's with what only we know of the memory.
func (s *Sanitizer) explainHostReport(c *Call) {
	access := spanOf(c.address(0), max(c.size(2), 1))
	s.mu.Lock()
	var finding *report.Report
	if s.heap.at(access.start) != nil {
		finding = s.checkRange(c, access, directionOf(c.Args[1] != 0))
	}
	s.mu.Unlock()
	if finding != nil {
		s.sink.Amend(finding)
		s.failRun()
	}
}
