package interposer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
	"github.com/hsasan/hsasan/shadow"
)

type leakSite struct {
	stack   shadow.StackID
	memory  string
	pinned  bool
	offload bool // an offload runtime allocated it, perhaps for the program
}

type leaks map[leakSite]report.Leak

func (all *leaks) add(site leakSite, bytes uint64) {
	if *all == nil {
		*all = leaks{}
	}
	leak := (*all)[site]
	(*all)[site] = report.Leak{Bytes: leak.Bytes + bytes, Count: leak.Count + 1, Memory: site.memory, Pinned: site.pinned}
}

// collectLeaks adds what the program still has allocated or pinned. The caller holds mu.
func (s *Sanitizer) collectLeaks(all *leaks) {
	if !s.options.DetectLeaks {
		return
	}
	for c := range s.heap.all() {
		if c.state == stateLive && c.family.allocated() && (c.owner == ownerProgram || c.owner == ownerOffload) {
			all.add(leakSite{c.allocated.stack, s.describeMemory(c), false, c.owner == ownerOffload}, c.user.size())
		}
	}
	for _, p := range s.pins.list {
		if p.kind.programs() {
			all.add(leakSite{stack: p.by.stack, memory: pinnedMemory, pinned: true}, p.size())
		}
	}
}

// describeLeaks lists the leaks, the largest first.
func (s *Sanitizer) describeLeaks() []report.Leak {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := maps.Clone(s.pastLeaks)
	s.collectLeaks(&all)
	sites := slices.SortedFunc(maps.Keys(all), func(a, b leakSite) int {
		return cmp.Or(cmp.Compare(all[b].Bytes, all[a].Bytes), cmp.Compare(a.stack, b.stack), cmp.Compare(a.memory, b.memory))
	})
	var list []report.Leak
	for _, site := range sites {
		leak := all[site]
		leak.Allocated = symbolize.Host(s.heap.stacks.Get(site.stack))
		if !site.offload || slices.ContainsFunc(leak.Allocated, func(f report.Frame) bool { return f.Function == "omp_target_alloc" }) {
			list = append(list, leak)
		}
	}
	return list
}
