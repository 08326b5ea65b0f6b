package report

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
)

const rule = "================================================================="

func (p *printer) report(r *Report) {
	p.line(rule)
	p.styled(errorStyle, "==%d==ERROR: AddressSanitizer: %s", p.pid, r.headline())
	p.body(r)
	p.suppression(r.Kind, r.blamed(), r.culprit())
	p.styled(boldStyle, "SUMMARY: AddressSanitizer: %s", p.summary(r.Kind, r.blamed()))
}

func (p *printer) body(r *Report) {
	if p.waves(r.Waves); r.Waves == nil {
		p.access("", r)
	}
	p.instructions(r)
	for i, previous := range r.accesses()[1:] {
		if previous.GPU == r.GPU {
			previous.GPU = ""
		}
		p.access(strings.TrimSpace(cmp.Or(r.Previous[i].Title, "Previous"))+" ", previous)
	}
	p.launches(r)
	p.dispatch(r.Dispatch)
	if r.Noticed != nil {
		p.trace("noticed", r.Noticed)
	}
	for _, region := range r.Regions {
		p.region(region)
	}
	for _, hint := range r.Hints {
		p.hint(hint)
	}
	if frame, _ := r.blamed().UserFrame(); frame.isUsers() && frame.File == "" {
		p.hint("for source lines, build with -g and do not strip.")
	}
}

// access prints an access, with its stack and its line of source.
func (p *printer) access(prefix string, r *Report) {
	if r.event() != "" {
		line := prefix + r.accessLine()
		if prefix != "" && r.GPU != "" {
			line += " on amdgpu device " + r.GPU
		}
		p.styled(accessStyle, "%s", line)
	}
	if len(r.Stack) > 0 {
		p.stack(r.Stack)
	}
	p.blank()
	if len(r.Stack) > 0 {
		p.source(r.Stack)
	}
}

// unsupported prints as a notice does: the program has no bug for a log scraper to count.
func (p *printer) unsupported(r *Report) {
	p.paragraph(fmt.Sprintf("==%d==hsasan: ", p.pid), "", r.sentence())
	if len(r.Stack) > 0 {
		p.stack(r.Stack)
	}
	for _, hint := range r.Hints {
		p.hint(hint)
	}
	if r.Kind == NoCodeForGPU {
		p.suppression(r.Kind, r.Stack, r.Kernel)
	}
}

// sentence says what is unsupported.
func (r *Report) sentence() string {
	if r.Kind == UnsupportedInstruction && r.Kernel != nil {
		return r.Detail + ", in kernel " + r.Kernel.Name
	}
	return r.Detail
}

// headline always has " on" after the kind, because CTest counts only lines that do.
func (r *Report) headline() string {
	detail := ""
	if r.Detail != "" {
		detail = " (" + r.Detail + ")"
	}
	switch {
	case r.Lane != nil: // even a free is then the GPU's
	case r.Kind == DoubleFree:
		return fmt.Sprintf("attempting double-free on %s in thread T%d%s:", r.Address.hex(), r.Thread, detail)
	case r.Kind == BadFree:
		return fmt.Sprintf("bad-free on address which was not allocated: %s in thread T%d%s", r.Address.hex(), r.Thread, detail)
	case r.Kind == AllocDeallocMismatch:
		return fmt.Sprintf("%s%s on %s", r.Kind, detail, r.Address.hex())
	case len(r.Overlap) == 2:
		return fmt.Sprintf("%s: memory ranges %s and %s overlap on thread T%d%s",
			r.Kind, r.Overlap[0].text(), r.Overlap[1].text(), r.Thread, detail)
	}
	return string(r.Kind) + r.place() + detail
}

func (r *Report) place() string {
	var place string
	if r.GPU != "" {
		place = " on amdgpu device " + r.GPU
	}
	if r.Address != 0 || r.Access != nil {
		place += " on address " + r.Address.hex()
	}
	if place == "" {
		return fmt.Sprintf(" on thread T%d", r.Thread)
	}
	if len(r.Stack) > 0 {
		place += " at pc " + r.Stack[0].PC.hex()
	}
	return place
}

func (r Range) text() string { return "[" + r.Start.hex() + "," + r.End.hex() + ")" }

// event says what was done, as in "READ of size 4". It is empty if the report is about no access.
func (r *Report) event() string {
	if r.Access == nil {
		return r.Label
	}
	what := cmp.Or(r.Label, string(r.Access.Direction), string(UnknownDirection))
	if r.Access.Size == 0 {
		return what + " of unknown size"
	}
	return fmt.Sprintf("%s of size %d", what, r.Access.Size)
}

func (r *Report) accessLine() string {
	line := r.event()
	if r.Access != nil {
		line += " at " + r.Access.Address.hex()
	}
	switch {
	case r.Lane != nil:
		line += fmt.Sprintf(" in workgroup id %s, work-item %s", triple(r.Lane.Workgroup), triple(r.Lane.WorkItem))
		if r.Lane.Others > 0 {
			line += fmt.Sprintf(" and %s of its wave", plural(r.Lane.Others, "more work-item"))
		}
	case r.isOnHost():
		line += fmt.Sprintf(" thread T%d", r.Thread)
	}
	if r.Stream != "" {
		line += " in " + r.Stream
	}
	return line
}

func triple(v [3]uint32) string { return fmt.Sprintf("(%d,%d,%d)", v[0], v[1], v[2]) }

func (p *printer) launches(r *Report) {
	if r.Kernel != nil {
		p.launch("in kernel ", *r.Kernel)
	}
	for _, previous := range r.Previous {
		if previous.Kernel != nil && !reflect.DeepEqual(previous.Kernel, r.Kernel) {
			p.launch("previous access in kernel ", *previous.Kernel)
		}
	}
	if len(r.Suspects) > 0 {
		p.styled(accessStyle, "%s:", cmp.Or(r.SuspectsTitle, "may be involved"))
	}
	for _, suspect := range r.Suspects {
		p.launch("  ", suspect)
	}
}

func (p *printer) launch(prefix string, kernel Kernel) {
	kernel.Name = shorten(kernel.Name)
	if kernel.Label != "" {
		prefix += `"` + kernel.Label + `", `
	}
	if kernel.Launch == nil {
		p.styled(historyStyle, "%s%s", prefix, kernel.Name)
		p.blank()
		return
	}
	p.trace(prefix+kernel.Name+", launched", kernel.Launch)
}

func (p *printer) trace(verb string, trace *Trace) {
	if lane := trace.Lane; lane != nil {
		p.styled(historyStyle, "%s by work-item %s of workgroup %s here:", verb, triple(lane.WorkItem), triple(lane.Workgroup))
	} else {
		p.styled(historyStyle, "%s by thread T%d here:", verb, trace.Thread)
	}
	p.stack(trace.Stack)
	p.blank()
}

func (p *printer) region(region Region) {
	p.styled(locationStyle, "%s is located %s", region.Address.hex(), region.text())
	if region.Variable != nil {
		p.styled(locationStyle, "which is %s", region.Variable.text())
	}
	allocated, freed := region.verbs()
	if region.Freed != nil {
		p.trace(freed, region.Freed)
		allocated = "previously " + allocated
	}
	if region.Allocated != nil {
		p.trace(allocated, region.Allocated)
	}
	if region.Freed == nil && region.Allocated == nil {
		p.blank()
	}
}

func (r Region) verbs() (allocated, freed string) {
	if r.Pinned {
		return "pinned", "unpinned"
	}
	return "allocated", "freed"
}

func (r Region) relation() (distance uint64, relation string) {
	offset := uint64(r.Address - r.Start)
	switch {
	case r.Address < r.Start:
		return uint64(r.Start - r.Address), "before"
	case offset >= r.Size:
		return offset - r.Size, "after"
	}
	return offset, "inside of"
}

func (r Region) text() string {
	distance, relation := r.relation()
	what := fmt.Sprintf("%d-byte region %s", r.Size, Range{r.Start, r.Start + Address(r.Size)}.text())
	if r.Global != "" {
		what = fmt.Sprintf("global variable '%s' (%s) of size %d", r.Global, r.Start.hex(), r.Size)
	}
	if r.Memory != "" {
		what += " in " + r.Memory
	}
	return fmt.Sprintf("%d bytes %s %s", distance, relation, what)
}

func (p *printer) hint(hint string) { p.paragraph("HINT: ", "      ", hint) }

func (p *printer) paragraph(prefix, indent, text string) {
	for line := range strings.Lines(text) {
		p.line("%s%s", prefix, strings.TrimSuffix(line, "\n"))
		prefix = indent
	}
}

func (p *printer) suppression(kind Kind, stack Stack, kernel *Kernel) {
	if p.printSuppression {
		p.line("To suppress this report, add this line to the suppressions file:")
		p.line("%s", suppressionFor(kind, stack, kernel))
	}
}

func (p *printer) leaks(leaks []Leak) {
	p.blank()
	p.line(rule)
	p.styled(errorStyle, "==%d==ERROR: LeakSanitizer: detected memory leaks", p.pid)
	p.blank()
	var total Leak
	for _, leak := range leaks {
		p.leak(leak)
		p.blank()
		total.Bytes += leak.Bytes
		total.Count += leak.Count
	}
	p.styled(boldStyle, "SUMMARY: AddressSanitizer: %d byte(s) leaked in %d allocation(s).", total.Bytes, total.Count)
}

func (p *printer) leak(leak Leak) {
	verb, _ := Region{Pinned: leak.Pinned}.verbs()
	p.styled(accessStyle, "%s %s from:", leak.text(), verb)
	p.stack(leak.Allocated)
	if leak.Memory != "" {
		p.line("    in %s", leak.Memory)
	}
	p.suppression(MemoryLeak, leak.Allocated, nil)
}

func (l Leak) text() string {
	return fmt.Sprintf("Direct leak of %d byte(s) in %d object(s)", l.Bytes, l.Count)
}
