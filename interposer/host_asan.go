package interposer

import (
	"slices"
	"strings"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
	"github.com/hsasan/hsasan/shadow"
)

// A program built with -fsanitize=address shares its shadow with us. Each side then sees
// the other's poison, and asks the other what the memory is.

// kindOfPoison is ASan's name for a bad access to memory with a given shadow byte.
func kindOfPoison(value shadow.Poison) report.Kind {
	const (
		allocaLeft, allocaRight            = 0xca, 0xcb
		stackLeft, stackMiddle, stackRight = 0xf1, 0xf2, 0xf3
		afterReturn, afterScope            = 0xf5, 0xf8
		spareCapacity                      = 0xfc
	)
	switch value {
	case shadow.HeapFreed:
		return report.HeapUseAfterFree
	case shadow.HeapRedzone, spareCapacity:
		return report.HeapBufferOverflow
	case shadow.GlobalRedzone:
		return report.GlobalBufferOverflow
	case stackLeft, stackMiddle, stackRight, allocaLeft, allocaRight:
		return report.StackBufferOverflow
	case afterReturn:
		return report.StackUseAfterReturn
	case afterScope:
		return report.StackUseAfterScope
	}
	return report.UseAfterPoison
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
	found := s.locateOnHost(a)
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

// locateOnHost asks about the bytes before a global's redzone too,
// since ASan names any global within 64 bytes, not the nearest.
func (s *Sanitizer) locateOnHost(a Address) hsabind.HostRegion {
	const near = 64
	distance := func(r hsabind.HostRegion) uint64 { return spanOf(r.Start, r.Size).distance(a) }
	best := s.HostASan.Locate(a)
	for back := Address(1); best.Kind == "global" && back <= near; back++ {
		if other := s.HostASan.Locate(a - back); other.Kind == "global" && distance(other) < distance(best) {
			best = other
		}
	}
	return best
}

func (s *Sanitizer) hostTrace(which hsabind.Func, a Address) *report.Trace {
	pcs, thread := s.HostASan.Stack(which, a)
	if len(pcs) == 0 {
		return nil
	}
	return &report.Trace{Thread: report.ThreadID(thread), Stack: symbolize.Host(pcs)}
}

// explainHostReport hears of a CPU access that ASan has found. One in our memory gets our report in
// place of ASan's. Where ASan has printed its own, or must go on to, we add what only we know.
func (s *Sanitizer) explainHostReport(c *Call) {
	const isWrite, alreadyPrinted = 1, 2
	access, flags := spanOf(c.address(0), max(c.size(1), 1)), c.Args[2]
	var finding *report.Report
	s.mu.Lock()
	if s.heap.at(access.start) != nil {
		finding = s.checkRange(c, access, directionOf(flags&isWrite != 0))
	}
	s.mu.Unlock()
	if finding == nil {
		return
	}
	finding.Stack = symbolize.Host(framesFrom(c.pcs(), c.Args[3]))
	if flags&alreadyPrinted == 0 && s.options.HaltOnError {
		s.Emit(finding) // returns only if it is suppressed, which ASan will not respect
	}
	s.sink.Amend(finding)
	s.failRun()
}

func isInsideASan(f report.Frame) bool {
	return strings.HasPrefix(f.Function, "__sanitizer::") || strings.HasPrefix(f.Function, "__asan::")
}

// framesFrom drops ASan's reporting functions from a stack. Pc is the return address of
// their call, or, for a function like memcpy that ASan intercepts, shortly before that.
func framesFrom(pcs []uintptr, pc uintptr) []uintptr {
	const shortly = 256
	first := slices.Index(pcs, pc)
	if first < 0 {
		first = slices.IndexFunc(pcs, func(other uintptr) bool { return other-pc < shortly })
	}
	return pcs[max(first, 0):]
}
