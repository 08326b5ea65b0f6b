package transferstats

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/interposer/internal/diagnose"
)

type totals struct {
	bytes  [hostKinds]uint64
	copies uint64
}

func (t totals) plus(other totals) totals {
	for kind, bytes := range other.bytes {
		t.bytes[kind] += bytes
	}
	t.copies += other.copies
	return t
}

func (t totals) slowBytes() uint64 { return t.bytes[mlocked] + t.bytes[pageable] }

// Exited implements observe.Exit, and prints the table.
func (s *Stats) Exited() {
	s.mu.Lock()
	byStack, pinnings, stagings := maps.Clone(s.byStack), s.pinnings, s.stagings
	s.mu.Unlock()
	var total totals
	bySite := map[string]totals{}
	for id, sum := range byStack {
		site := diagnose.CallSite(s.core.Verdict.Symbols.Host(id))
		bySite[site], total = bySite[site].plus(sum), total.plus(sum)
	}

	var text strings.Builder
	row := func(site string, t totals) {
		fmt.Fprintf(&text, "%14d %14d %14d %8d  %s\n", t.bytes[pinned], t.bytes[mlocked], t.bytes[pageable], t.copies, site)
	}
	fmt.Fprintf(&text, "bytes copied between host and device, by the kind of host memory:\n%14s %14s %14s %8s  %s\n",
		"device-pinned", "mlocked", "pageable", "copies", "call site")
	for _, site := range slices.SortedFunc(maps.Keys(bySite), func(a, b string) int {
		return cmp.Or(cmp.Compare(bySite[b].slowBytes(), bySite[a].slowBytes()), cmp.Compare(a, b))
	}) {
		row(site, bySite[site])
	}
	row("total", total)
	fmt.Fprintf(&text, "For their copies the runtimes pinned memory %d time(s), and used a staging buffer %d time(s).",
		pinnings, stagings)
	if total.bytes[mlocked] > 0 {
		text.WriteString("\nMlocked memory (omp_atk_pinned, mlock) is unknown to the GPU runtime, which stages or pins it " +
			"again for every copy. Register it with hipHostRegister or hsa_amd_memory_lock")
		if !s.core.Options.PinMlocked {
			text.WriteString(", or try pin_mlocked=1")
		}
		text.WriteString(".")
	}
	if total.bytes[pageable] > 0 {
		text.WriteString("\nPageable memory is staged or pinned for every copy. Allocate buffers that are " +
			"copied often with hipHostMalloc, or register them once with hipHostRegister.")
	}
	s.core.Verdict.Sink.Notice("%s", text.String())
}
