package report

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/hsasan/hsasan/interposer/report/record"
)

// recorder turns findings into the records of the machine-readable formats.
type recorder struct {
	process record.Process
	root    SourceRoot
}

func (c recorder) printer() *printer {
	return &printer{pid: c.process.PID, root: c.root, relative: true}
}

func (c recorder) header(t record.Type, id string, count int) record.Record {
	return record.Record{Version: record.Version, Type: t, ID: id, Count: count, Process: c.process}
}

func (c recorder) finding(id string, kind Kind, blamed Stack, kernel *Kernel) record.Record {
	rec := c.header(record.TypeReport, id, 1)
	rec.Kind = string(kind)
	rec.Summary = c.printer().summary(kind, blamed)
	rec.Suppression = suppressionFor(kind, blamed, kernel)
	if frame, ok := blamed.UserFrame(); ok {
		rec.Location = new(c.frame(frame))
	}
	return rec
}

func (c recorder) report(id string, r *Report) record.Record {
	text := c.printer()
	text.report(r)
	rec := c.finding(id, r.Kind, r.blamed(), r.culprit())
	rec.Message, rec.Text = r.message(), text.String()
	rec.Address, rec.Hints, rec.Noticed = hex(r.Address), r.Hints, c.trace(r.Noticed)
	accesses := mapped(r.accesses(), c.access)
	own := accesses[0]
	rec.Access, rec.GPU, rec.Lane, rec.Thread, rec.Stack, rec.Kernel = own.Access, own.GPU, own.Lane, own.Thread, own.Stack, own.Kernel
	rec.Label, rec.Stream, rec.Previous = r.Label, r.Stream, accesses[1:]
	for i, previous := range r.Previous {
		rec.Previous[i].Title = strings.TrimSpace(previous.Title)
	}
	rec.Overlap = mapped(r.Overlap, func(r Range) record.Range { return record.Range{Start: hex(r.Start), End: hex(r.End)} })
	rec.Suspects = mapped(r.Suspects, c.kernel)
	rec.Regions = mapped(r.Regions, c.region)
	c.addKernelState(&rec, r)
	return rec
}

func (c recorder) access(r *Report) record.PreviousAccess {
	rec := record.PreviousAccess{Label: r.Label, GPU: r.GPU, Stack: c.stack(r.Stack)}
	if a := r.Access; a != nil {
		rec.Access = &record.Access{Direction: string(cmp.Or(a.Direction, UnknownDirection)), Address: hex(a.Address), Size: a.Size}
	}
	if rec.Stream = r.Stream; r.Lane != nil {
		rec.Lane = new(record.Lane(*r.Lane))
	} else if r.isOnHost() {
		rec.Thread = new(uint32(r.Thread))
	}
	if r.Kernel != nil {
		rec.Kernel = new(c.kernel(*r.Kernel))
	}
	return rec
}

func (c recorder) unsupported(id string, r *Report) record.Record {
	text := c.printer()
	text.unsupported(r)
	rec := c.report(id, r)
	rec.Unsupported, rec.Address = true, ""
	rec.Message, rec.Text = string(r.Kind)+": "+r.sentence(), text.String()
	if r.Kind != NoCodeForGPU {
		rec.Suppression = ""
	}
	return rec
}

func (c recorder) leak(id string, leak Leak) record.Record {
	text := c.printer()
	text.leaks([]Leak{leak})
	rec := c.finding(id, MemoryLeak, leak.Allocated, nil)
	rec.Message, rec.Text = leak.text(), strings.TrimPrefix(text.String(), "\n")
	rec.Stack = c.stack(leak.Allocated)
	rec.Leak = &record.Leak{Bytes: leak.Bytes, Allocations: leak.Count, Memory: leak.Memory, Pinned: leak.Pinned}
	return rec
}

// message says what happened in one sentence with no address in it, for an annotation.
func (r *Report) message() string {
	var parts []string
	if event := r.event(); event != "" {
		parts = append(parts, event)
	}
	if r.Detail != "" {
		parts = append(parts, r.Detail)
	}
	if len(r.Regions) > 0 {
		parts = append(parts, r.Regions[0].message())
	}
	if kernel := r.culprit(); kernel != nil {
		parts = append(parts, "in "+cmp.Or(kernel.Label, kernel.Name))
	}
	for _, previous := range r.accesses()[1:] {
		parts = append(parts, "with a previous "+previous.brief())
	}
	return strings.TrimSuffix(string(r.Kind)+": "+strings.Join(parts, ", "), ": ")
}

// brief names an access and its place.
func (r *Report) brief() string {
	text := r.event()
	if frame, _ := r.Stack.UserFrame(); frame.File != "" && frame.Line > 0 {
		text += fmt.Sprintf(" at %s:%d", path.Base(frame.File), frame.Line)
	}
	if r.Kernel != nil {
		text += " in " + r.Kernel.Name
	}
	return text
}

func (r Region) message() string {
	distance, relation := r.relation()
	what := fmt.Sprintf("a %d-byte region", r.Size)
	if r.Global != "" {
		what = fmt.Sprintf("global variable '%s' of size %d", r.Global, r.Size)
	}
	if _, freed := r.verbs(); r.Freed != nil {
		what += " that was " + freed
	}
	return fmt.Sprintf("%d bytes %s %s", distance, relation, what)
}

func (c recorder) kernel(k Kernel) record.Kernel {
	return record.Kernel{Name: k.Name, Label: k.Label, Launch: c.trace(k.Launch)}
}

func (c recorder) region(r Region) record.Region {
	return record.Region{
		Address: hex(r.Address), Start: hex(r.Start), Size: r.Size, Offset: int64(r.Address - r.Start),
		Global: r.Global, Memory: r.Memory, Pinned: r.Pinned,
		Allocated: c.trace(r.Allocated), Freed: c.trace(r.Freed),
	}
}

func (c recorder) trace(t *Trace) *record.Trace {
	if t == nil {
		return nil
	}
	return &record.Trace{Thread: uint32(t.Thread), Lane: (*record.Lane)(t.Lane), Stack: c.stack(t.Stack)}
}

func (c recorder) stack(s Stack) []record.Frame { return mapped(s, c.frame) }

func (c recorder) frame(f Frame) record.Frame {
	frame := record.Frame{
		PC: hex(f.PC), Function: f.Function, File: c.root.relative(f.File), Line: f.Line, Column: f.Column,
		Runtime: f.IsRuntime(), Framework: f.isUsers() && !f.isOwn(), Python: f.Origin == Python, Source: f.Source,
	}
	if f.Module != "" {
		frame.Module, frame.Offset = c.root.relative(f.Module), hex(Address(f.Offset))
	}
	return frame
}

func hex(a Address) record.Address { return record.Address(a.hex()) }

func mapped[From, To any](values []From, convert func(From) To) []To {
	var converted []To
	for _, value := range values {
		converted = append(converted, convert(value))
	}
	return converted
}
