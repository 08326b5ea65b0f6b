package interposer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/interposer/symbolize"
	"github.com/hsasan/hsasan/shadow"
)

// hostKind is what the host's side of a copy to or from a device is.
type hostKind uint8

const (
	hostPinned hostKind = iota
	hostMlocked
	hostPageable
	hostKinds
	notHost = hostKinds
)

type transferTotals struct {
	bytes  [hostKinds]uint64
	copies uint64
}

func (t *transferTotals) add(other transferTotals) {
	for kind, bytes := range other.bytes {
		t.bytes[kind] += bytes
	}
	t.copies += other.copies
}

func (t *transferTotals) slowBytes() uint64 { return t.bytes[hostMlocked] + t.bytes[hostPageable] }

type transferStats struct {
	byStack    map[shadow.StackID]*transferTotals
	pinsByCopy uint64 // pins that a runtime took for itself
}

// noteStaged remembers the host memory behind an alias that is not the program's. The caller holds mu.
func (s *Sanitizer) noteStaged(alias Address, host span) {
	if !s.options.TransferStats {
		return
	}
	if s.pins.staged == nil {
		s.pins.staged = map[Address]span{}
	}
	s.pins.staged[alias] = host
}

func (s *Sanitizer) forgetStaged(host Address) {
	maps.DeleteFunc(s.pins.staged, func(_ Address, r span) bool { return r.start == host })
}

// classify needs mu.
func (s *Sanitizer) classify(r span) hostKind {
	if c := s.heap.live(r.start); c != nil {
		switch {
		case c.place != placeHost:
			return notHost
		case c.owner == ownerOffload:
			return hostPageable // a staging buffer, which the runtime copies through
		}
		return hostPinned
	}
	if object, _ := s.code.around(r.start); object != nil {
		return notHost
	}
	for alias, host := range s.pins.staged {
		if spanOf(alias, host.size()).has(r.start) {
			r = spanOf(host.start+r.start-alias, r.size())
			break
		}
	}
	if slices.ContainsFunc(s.pins.overlapping(r), func(p *pin) bool { return p.covers(r) }) {
		return hostPinned
	}
	if _, end, mlocked := s.Mlocked(r.start); mlocked && r.end <= end {
		return hostMlocked
	}
	return hostPageable
}

// countTransfer counts a copy between host and device.
func (s *Sanitizer) countTransfer(c *Call, t transfer) {
	if !s.options.TransferStats || t.to.empty() || t.from.empty() {
		return
	}
	if s.hooks[c.Hook].Library() == LibraryHSA && s.ownerOf(c) == ownerHIP {
		return // HIP's own set-up, or a copy that was counted at its entry point
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	to, from := s.classify(t.to.hull()), s.classify(t.from.hull())
	if (to == notHost) == (from == notHost) {
		return
	}
	if s.transfers.byStack == nil {
		s.transfers.byStack = map[shadow.StackID]*transferTotals{}
	}
	stack := s.launchTrace(c).stack
	if s.transfers.byStack[stack] == nil {
		s.transfers.byStack[stack] = &transferTotals{}
	}
	s.transfers.byStack[stack].bytes[min(to, from)] += t.to.bytes()
	s.transfers.byStack[stack].copies++
}

func (s *Sanitizer) printTransferStats() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var total transferTotals
	bySite := map[string]*transferTotals{}
	for stack, totals := range s.transfers.byStack {
		frame, _ := symbolize.Host(s.heap.stacks.Get(stack)).UserFrame()
		site := describeFrame(frame)
		if bySite[site] == nil {
			bySite[site] = &transferTotals{}
		}
		bySite[site].add(*totals)
		total.add(*totals)
	}

	var text strings.Builder
	row := func(site string, t *transferTotals) {
		fmt.Fprintf(&text, "%14d %14d %14d %8d  %s\n", t.bytes[hostPinned], t.bytes[hostMlocked], t.bytes[hostPageable], t.copies, site)
	}
	fmt.Fprintf(&text, "bytes copied between host and device, by the kind of host memory:\n%14s %14s %14s %8s  %s\n",
		"device-pinned", "mlocked", "pageable", "copies", "call site")
	for _, site := range slices.SortedFunc(maps.Keys(bySite), func(a, b string) int {
		return cmp.Or(cmp.Compare(bySite[b].slowBytes(), bySite[a].slowBytes()), cmp.Compare(a, b))
	}) {
		row(site, bySite[site])
	}
	row("total", &total)
	fmt.Fprintf(&text, "The runtimes pinned host memory for a copy %d time(s), not counting inside hsa_memory_copy.", s.transfers.pinsByCopy)
	if total.bytes[hostMlocked] > 0 {
		text.WriteString("\nMlocked memory (omp_atk_pinned, mlock) is unknown to the GPU runtime, which stages or pins it " +
			"again for every copy. Register it with hipHostRegister or hsa_amd_memory_lock, or try pin_mlocked=1.")
	}
	if total.bytes[hostPageable] > 0 {
		text.WriteString("\nPageable memory is staged or pinned for every copy. Allocate buffers that are " +
			"copied often with hipHostMalloc, or register them once with hipHostRegister.")
	}
	s.sink.Notice("%s", text.String())
}
