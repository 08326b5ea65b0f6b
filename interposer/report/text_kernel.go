package report

import (
	"fmt"
	"slices"
)

// The text leaves out what is beyond these. The files for machines have it all.
const (
	maxPrintedArguments = 24
	maxPrintedWaves     = 8
)

// Describe writes as a notice what a report would say of a kernel, under a sentence of the caller's.
func (s *Sink) Describe(sentence string, r *Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.printer()
	p.paragraph(fmt.Sprintf("==%d==hsasan: ", p.pid), "", sentence)
	p.body(r)
	s.aside(p.String())
}

func (p *printer) dispatch(d *Dispatch) {
	if d == nil {
		return
	}
	line := fmt.Sprintf("grid of %s workgroups of %s work-items", triple(d.Grid), triple(d.Workgroup))
	if d.DynamicLDS > 0 {
		line += fmt.Sprintf(", %d bytes of dynamic LDS", d.DynamicLDS)
	}
	if len(d.Arguments) > 0 {
		line += ", arguments:"
	}
	p.styled(historyStyle, "%s", line)
	for _, argument := range d.Arguments[:min(len(d.Arguments), maxPrintedArguments)] {
		p.line("    %s", argument.text())
	}
	if more := len(d.Arguments) - maxPrintedArguments; more > 0 {
		p.line("    and %d more", more)
	}
	p.blank()
}

func (a Argument) text() string {
	text := a.Name + " = " + a.Value
	if b := a.Buffer; b != nil {
		freed := ""
		if b.Freed {
			freed = "freed "
		}
		text += fmt.Sprintf(" (offset %d in a %sbuffer of %s)", b.Offset, freed, plural(int(b.Size), "byte"))
	}
	return text
}

func (p *printer) instructions(r *Report) {
	for _, in := range r.Instructions {
		if len(r.Stack) > 0 && in.PC == r.Stack[0].PC {
			p.styled(locationStyle, " => %s: %s", in.PC.hex(), in.Text)
		} else {
			p.line("    %s: %s", in.PC.hex(), in.Text)
		}
	}
	if len(r.Instructions) > 0 {
		p.blank()
	}
}

func (p *printer) waves(all []Waves) {
	for _, w := range all[:min(len(all), maxPrintedWaves)] {
		p.styled(accessStyle, "%s %s, the first in workgroup id %s, work-item %s",
			plural(w.Count, "wave"), w.doing(), triple(w.First.Workgroup), triple(w.First.WorkItem))
		p.stack(w.Stack)
		p.blank()
		p.source(w.Stack)
	}
	if more := len(all) - maxPrintedWaves; more > 0 {
		p.line("and waves at %s", plural(more, "more place"))
		p.blank()
	}
}

func (w Waves) doing() string {
	switch {
	case w.Activity == AtBarrier:
		return "waiting at a barrier"
	case w.Activity != Polling:
		return "running"
	case w.Memory != "":
		return fmt.Sprintf("polling address %s of %s (value %d)", w.Address.hex(), w.Memory, w.Value)
	}
	return fmt.Sprintf("polling address %s (value %d)", w.Address.hex(), w.Value)
}

// text says which element of what an address is.
func (v *Variable) text() string {
	name := fmt.Sprintf("%s '%s'", map[Storage]string{
		InArgument: "the buffer of argument", InShared: "__shared__ variable", InPrivate: "private variable", InGlobal: "global variable",
	}[v.Storage], v.Name)
	if v.Nearest {
		name += ", the nearest"
	}
	if v.ElementSize == 0 && v.Type == "" {
		return fmt.Sprintf("offset %d of the %d bytes of %s", v.Offset, v.Size, name)
	}
	if v.ElementSize == 0 {
		return fmt.Sprintf("offset %d of the %d bytes (%s) of %s", v.Offset, v.Size, shorten(v.Type), name)
	}
	unit := shorten(v.Type)
	if unit == "" {
		unit = fmt.Sprintf("taking them to have %s", plural(int(v.ElementSize), "byte"))
	}
	text := fmt.Sprintf("element %s (%s)", v.indexText(), unit)
	if v.Name != "" {
		text += " in " + name
	} else if v.Storage == InDynamicShared {
		text += " in the launch's dynamic shared memory"
	}
	return text
}

func (v *Variable) indexText() string {
	index := v.Element()
	if len(v.Lengths) < 2 || index < 0 {
		return fmt.Sprintf("%d of %d", index, v.Size/v.ElementSize)
	}
	var indices, lengths string
	for _, length := range slices.Backward(v.Lengths[1:]) {
		indices, lengths = fmt.Sprintf("[%d]%s", index%int64(length), indices), fmt.Sprintf("[%d]%s", length, lengths)
		index /= int64(length)
	}
	return fmt.Sprintf("[%d]%s of [%d]%s", index, indices, v.Lengths[0], lengths)
}
