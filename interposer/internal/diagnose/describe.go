package diagnose

import (
	"fmt"
	"strings"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// Symbolizer gives names to numbers.
type Symbolizer interface {
	Host(stack.ID) report.Stack
	Device(pc mem.Address) report.Stack
	GPU(mem.Place) string
	// Inspect adds to a finding's report what can be read from its kernel.
	Inspect(*Finding, *report.Report)
}

// Describe makes a finding's report.
func Describe(f *Finding, s Symbolizer) *report.Report {
	by := describeActor(f.By, s)
	r := &report.Report{
		Kind: f.Kind, Address: report.Address(f.Address), Detail: f.Detail, Access: f.Access, Label: f.Label,
		Stack: by.Stack, Thread: by.Thread, GPU: by.GPU, Kernel: by.Kernel, Lane: by.Lane, Stream: by.Stream,
		SuspectsTitle: f.SuspectsTitle, Noticed: describeTrace(f.Noticed, TrimNothing, s), Hints: f.Hints[:len(f.Hints):len(f.Hints)],
	}
	for _, overlap := range f.Overlap {
		r.Overlap = append(r.Overlap, report.Range{Start: report.Address(overlap.Start), End: report.Address(overlap.End)})
	}
	for _, previous := range f.Previous {
		described := describeActor(previous.By, s)
		described.Access, described.Label = previous.Access, previous.Label
		described.Title = previous.Title
		r.Previous = append(r.Previous, described)
	}
	for _, suspect := range f.Suspects {
		r.Suspects = append(r.Suspects, describeSuspect(suspect, s))
	}
	for _, region := range f.Regions {
		r.Regions = append(r.Regions, report.Region{
			Address: report.Address(region.Address), Start: report.Address(region.Start), Size: region.Size(),
			Global: symbolize.Demangle(region.Symbol), Memory: region.Memory.Describe(s), Pinned: region.Pinned,
			Allocated: describeCall(region.Allocated, region.AllocatedAt, s), Freed: describeCall(region.Freed, region.FreedAt, s),
		})
	}
	for _, argument := range f.Dangling {
		r.Hints = append(r.Hints, fmt.Sprintf("%s was launched with the argument %#x, which had already been freed (%s).",
			argument.Kernel.DisplayName(), argument.Pointer, CallSite(s.Host(argument.Freed.Stack))))
	}
	s.Inspect(f, r)
	return r
}

func describeActor(by Actor, s Symbolizer) (described report.PreviousAccess) {
	if call := describeTrace(by.Call, by.Trim, s); call != nil {
		described.Stack, described.Thread = call.Stack, call.Thread
	}
	if described.Stream = by.Stream; by.OnGPU {
		described.GPU = s.GPU(by.GPU)
	}
	if by.Launch != nil {
		described.Kernel = new(describeSuspect(Kernels(*by.Launch)[0], s))
	}
	if site := by.Site; site != nil {
		described.Stack = DeviceStack(*site, s)
		if by.Stream == "" {
			described.Lane = &report.Lane{Workgroup: site.Workgroup, WorkItem: site.WorkItem, Others: by.OtherLanes}
		}
		if last := &described.Stack[len(described.Stack)-1]; last.Function == "" && len(site.Callers) == 0 && by.Launch != nil {
			last.Function = described.Kernel.Name
		}
	}
	return described
}

func describeSuspect(suspect Suspect, s Symbolizer) report.Kernel {
	if suspect.Function != "" {
		return report.Kernel{Name: suspect.Function, Launch: describeTrace(suspect.By, TrimNothing, s)}
	}
	return report.Kernel{Name: suspect.Kernel.DisplayName(), Label: suspect.Label, Launch: describeTrace(suspect.By, TrimRuntime, s)}
}

// describeCall is for what either a host thread or a work-item did.
func describeCall(onHost stack.Trace, site *gpuevent.Site, s Symbolizer) *report.Trace {
	if site == nil {
		return describeTrace(onHost, TrimNothing, s)
	}
	return &report.Trace{Stack: DeviceStack(*site, s), Lane: &report.Lane{Workgroup: site.Workgroup, WorkItem: site.WorkItem}}
}

func describeTrace(t stack.Trace, trim Trim, s Symbolizer) *report.Trace {
	if !t.Known {
		return nil
	}
	frames := s.Host(t.Stack)
	for len(frames) > 1 && trim.drops(frames[0], frames[1]) {
		frames = frames[1:]
	}
	return &report.Trace{Thread: t.Thread, Stack: frames}
}

func (t Trim) drops(frame, caller report.Frame) bool {
	switch t {
	case TrimRuntime:
		return stack.OwnerOfModule(frame.Module) != stack.Program && stack.OwnerOfModule(caller.Module) != stack.Program
	case TrimASan:
		return strings.HasPrefix(frame.Function, "__sanitizer::") || strings.HasPrefix(frame.Function, "__asan::")
	default:
		return false
	}
}

// DeviceStack describes an instruction and the calls that led to it.
func DeviceStack(site gpuevent.Site, s Symbolizer) report.Stack {
	frames := s.Device(mem.Address(site.PC))
	for _, returnAddress := range site.Callers {
		frames = append(frames, s.Device(code.CallBefore(mem.Address(returnAddress)))...)
	}
	return frames
}

// CallSite names a stack's user frame in one line.
func CallSite(frames report.Stack) string {
	switch f, _ := frames.UserFrame(); {
	case f.File != "":
		return fmt.Sprintf("%s:%d in %s", f.File, f.Line, f.Function)
	case f.Module != "":
		return strings.TrimSpace(fmt.Sprintf("%s+%#x %s", f.Module, f.Offset, f.Function))
	}
	return "at an unknown place"
}
