package interposer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/interposer/report"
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
	hostStaging = hostKinds // a runtime's buffer, which it copies other memory through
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
	byStack  map[shadow.StackID]*transferTotals
	pinnings uint64 // by a runtime, for its own copies
	stagings uint64
	// handedOut says which of an offload runtime's allocation stacks gave the buffer to the program.
	handedOut map[shadow.StackID]bool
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

// onDevice needs mu, as does classify.
func (s *Sanitizer) onDevice(a Address) bool {
	if c := s.heap.live(a); c != nil {
		return c.place != placeHost
	}
	object, _ := s.code.around(a)
	return object != nil
}

func (s *Sanitizer) classify(r span) hostKind {
	if c := s.heap.live(r.start); c != nil {
		if c.owner == ownerProgram || c.owner == ownerOffload && s.transfers.isHandedOut(c.allocated.stack, &s.heap) {
			return hostPinned
		}
		return hostStaging
	}
	for alias, host := range s.pins.staged {
		if spanOf(alias, host.size()).has(r.start) {
			r = spanOf(host.start+r.start-alias, r.size())
			break
		}
	}
	switch {
	case slices.ContainsFunc(s.pins.overlapping(r), func(p *pin) bool { return p.covers(r) }):
		return hostPinned
	case isMlocked(r):
		return hostMlocked
	}
	return hostPageable
}

func (t *transferStats) isHandedOut(stack shadow.StackID, h *heap) bool {
	if _, known := t.handedOut[stack]; !known {
		if t.handedOut == nil {
			t.handedOut = map[shadow.StackID]bool{}
		}
		t.handedOut[stack] = slices.ContainsFunc(symbolize.Host(h.stacks.Get(stack)), func(f report.Frame) bool {
			return f.Function == "llvm_omp_target_alloc_host" || f.Function == "llvm_omp_target_alloc_shared"
		})
	}
	return t.handedOut[stack]
}

// A HIP copy leaves its host range in these words of Scratch, for the HSA calls inside it.
const scratchHostStart, scratchHostEnd = 1, 2

// countedSide is the unpinned host memory of the HIP copy that a call is part of, if any.
func countedSide(c *Call) span {
	if c.Outer == nil {
		return span{}
	}
	return span{Address(c.Outer.Scratch[scratchHostStart]), Address(c.Outer.Scratch[scratchHostEnd])}
}

// countTransfer counts a copy if it is between host and device.
func (s *Sanitizer) countTransfer(c *Call, t transfer) {
	if !s.options.TransferStats || t.to.empty() || t.from.empty() {
		return
	}
	switch {
	case s.isOnDevice(t.to.start):
		s.countHostSide(c, t.from)
	case s.isOnDevice(t.from.start):
		s.countHostSide(c, t.to)
	}
}

// countHostSide counts a copy whose other side is on a device.
func (s *Sanitizer) countHostSide(c *Call, host box) {
	if !s.options.TransferStats || host.empty() {
		return
	}
	byHIP := s.hooks[c.Hook].Library() == LibraryHSA && s.ownerOf(c) == ownerHIP
	if byHIP && countedSide(c).size() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.onDevice(host.start) {
		return
	}
	stats, kind := &s.transfers, s.classify(host.hull())
	switch {
	case kind == hostStaging:
		stats.stagings++
		kind = hostPageable // where the data came from is hidden
	case kind != hostPinned && s.nameOf(c) == "hsa_memory_copy":
		stats.pinnings++ // inside the runtime, where no hook sees it
	}
	if byHIP {
		return // its bytes were counted at the HIP function
	}
	if kind != hostPinned {
		c.Scratch[scratchHostStart], c.Scratch[scratchHostEnd] = uintptr(host.start), uintptr(host.hull().end)
	}
	if stats.byStack == nil {
		stats.byStack = map[shadow.StackID]*transferTotals{}
	}
	stack := s.launchTrace(c).stack
	if stats.byStack[stack] == nil {
		stats.byStack[stack] = &transferTotals{}
	}
	stats.byStack[stack].bytes[kind] += host.bytes()
	stats.byStack[stack].copies++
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
	fmt.Fprintf(&text, "For their copies the runtimes pinned memory %d time(s), and used a staging buffer %d time(s).",
		s.transfers.pinnings, s.transfers.stagings)
	if total.bytes[hostMlocked] > 0 {
		text.WriteString("\nMlocked memory (omp_atk_pinned, mlock) is unknown to the GPU runtime, which stages or pins it " +
			"again for every copy. Register it with hipHostRegister or hsa_amd_memory_lock")
		if !s.options.PinMlocked {
			text.WriteString(", or try pin_mlocked=1")
		}
		text.WriteString(".")
	}
	if total.bytes[hostPageable] > 0 {
		text.WriteString("\nPageable memory is staged or pinned for every copy. Allocate buffers that are " +
			"copied often with hipHostMalloc, or register them once with hipHostRegister.")
	}
	s.sink.Notice("%s", text.String())
}
