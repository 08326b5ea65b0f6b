package interposer

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/report"
)

// release is a way in which host memory is given up.
type release uintptr

const (
	releaseFree release = iota
	releaseRealloc
	releaseMunmap
	releaseMremap
	releaseMlocked // ends only our own pins
)

func (r release) String() string {
	return [...]string{"free", "realloc", "munmap", "mremap", "munlock"}[r]
}

// holdsPinned reports whether a heap block is what a pin was taken for. Programs round pins out to
// an alignment, which takes in the block's neighbours, and allocators carve blocks from pinned arenas.
func holdsPinned(block, pinned span) bool {
	const leastRounding = 64
	if block.covers(pinned) || block.has(pinned.start) && pinned.start%leastRounding != 0 {
		return true
	}
	// A neighbour is only in the pin's first page or only in its last.
	pages := pinned.pages()
	return pages.size() > pageSize && block.pages().covers(pages)
}

// hostRelease hears of host memory that is being given up while some of it is pinned.
func (s *Sanitizer) hostRelease(c *Call) {
	r, how := span{c.address(0), c.address(1)}, release(c.Args[2])
	s.releaseMlocked(c, r)
	if how == releaseMlocked {
		return
	}
	s.mu.Lock()
	found := slices.DeleteFunc(s.pins.overlapping(r), func(p *pin) bool {
		return !p.kind.programs() || how <= releaseRealloc && !holdsPinned(r, p.span)
	})
	if len(found) == 0 {
		s.mu.Unlock()
		return
	}
	finding := reportAt(c, report.FreeWhilePinned, r.start)
	finding.Detail = how.String()
	for len(finding.Stack) > 1 && isInsideASan(finding.Stack[0]) {
		finding.Stack = finding.Stack[1:]
	}
	finding.Regions = []report.Region{s.describePin(found[0], max(r.start, found[0].start))}
	unpin := "hsa_amd_memory_unlock"
	if found[0].kind == pinHIP {
		unpin = "hipHostUnregister"
	}
	finding.Hints = []string{"Unpin it first, with " + unpin + ". The GPU still uses these pages, which the next allocation may be given."}
	s.dropPins(func(p *pin) bool { return slices.Contains(found, p) })
	s.mu.Unlock()
	s.Emit(finding)
}
