// Package diagnose turns captured facts into reports. It is pure: it takes no lock, asks nothing
// of the process, and changes only the finding that it is given.
//
// A check captures a Finding, which holds stacks as numbers. Only if that is no repeat does Describe symbolize it.
package diagnose

import (
	"fmt"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Finding is a report.Report before it is symbolized. Parts that do not apply are left zero.
type Finding struct {
	Kind    report.Kind
	Address mem.Address
	Detail  string
	Access  *report.Access
	Label   string // names what is no plain read or write
	Overlap []mem.Span

	By       Actor
	Previous []Previous

	Suspects      []Suspect
	SuspectsTitle string
	Noticed       stack.Trace

	Regions  []Region
	Hints    []string
	Dangling []Dangling

	// Chunk is the buffer that a bad access was meant for, if that is known.
	Chunk heap.Ref
}

// Actor is who did something: a host thread in a call, or a GPU.
type Actor struct {
	Call stack.Trace
	Trim Trim

	OnGPU      bool
	GPU        mem.Place
	Launch     *work.Launch
	Dispatch   *work.Dispatch // if it is still under way
	Site       *gpuevent.Site
	OtherLanes int
	// Stream is where its operation runs, in a stream race. A Site then has no work-item.
	Stream string
}

// WorkItem is the actor at a site of a kernel.
func WorkItem(d *work.Dispatch, site gpuevent.Site) Actor {
	return Actor{OnGPU: true, GPU: d.GPU, Launch: &d.Launch, Dispatch: d, Site: &site}
}

// Trim says which frames at the top of a host stack are left out.
type Trim uint8

// The trims.
const (
	TrimNothing Trim = iota
	TrimRuntime      // those between our handler and the runtime function that the program called
	TrimASan         // those inside the program's AddressSanitizer
)

// Previous is an access that the finding's own conflicts with.
type Previous struct {
	Title  string
	Access report.Access
	Label  string
	By     Actor
}

// Suspect is a kernel, or else a copy, that may be involved.
type Suspect struct {
	Kernel   *code.Kernel
	Function string // that started a copy
	Label    string
	By       stack.Trace
}

// Kernels lists launches as suspects.
func Kernels(launches ...work.Launch) (suspects []Suspect) {
	for _, l := range launches {
		suspects = append(suspects, Suspect{Kernel: l.Kernel, Label: l.Label, By: l.By})
	}
	return suspects
}

// SuspectInFlight names the kernels that a GPU may have been running.
func (f *Finding) SuspectInFlight(started []*work.Dispatch) {
	f.SuspectsTitle = "kernels in flight"
	for _, d := range started {
		f.Suspects = append(f.Suspects, Kernels(d.Launch)...)
	}
	if len(started) == 1 {
		f.By.Dispatch = started[0]
	}
}

// Copy is a copy as a suspect.
func Copy(c *work.Copy) Suspect { return Suspect{Function: c.Function, By: c.By} }

// Dangling is an argument of a kernel that had been freed at the launch.
type Dangling struct {
	heap.Dangling
	Kernel *code.Kernel
}

// AddDangling adds a kernel's dangling arguments, as clues.
func (f *Finding) AddDangling(d *work.Dispatch) {
	for _, argument := range d.Dangling {
		f.Dangling = append(f.Dangling, Dangling{argument, d.Kernel})
	}
}

// AccessTo is a read or a write of r.
func AccessTo(r mem.Span, direction report.Direction) *report.Access {
	return &report.Access{Direction: direction, Address: report.Address(r.Start), Size: r.Size()}
}

// DirectionOf names a direction.
func DirectionOf(write bool) report.Direction {
	if write {
		return report.Write
	}
	return report.Read
}

// MayWrite reports whether the finding is of an access that is not known to be a read.
func (f *Finding) MayWrite() bool { return f.Access != nil && f.Access.Direction != report.Read }

// Key is equal for findings that have the same identity and meet the same suppressions, as long as no code is unloaded.
// It leaves out addresses, threads and work-items, so that a bug in a loop has one key.
func (f *Finding) Key() string {
	key := fmt.Appendln(nil, f.Kind, f.Detail, f.Label, f.Noticed.Stack)
	addAccess := func(access *report.Access, by Actor) {
		if access != nil {
			key = fmt.Append(key, access.Direction)
		}
		key = fmt.Appendln(key, by.Call.Stack, by.Trim)
		if by.Launch != nil {
			key = fmt.Appendln(key, symbolOf(by.Launch.Kernel), by.Launch.Label, by.Launch.By.Stack)
		}
		if by.Site != nil {
			key = fmt.Appendln(key, by.Site.PC, by.Site.Callers, by.Site.Workgroup[2] > 0) // a suppression may cover later batches only
		}
	}
	addAccess(f.Access, f.By)
	// A suppression may allow so many bytes past a region's end.
	if f.Access != nil && len(f.Regions) > 0 && mem.Address(f.Access.Address) == f.Regions[0].End {
		key = fmt.Appendln(key, f.Access.Size)
	}
	for _, previous := range f.Previous {
		addAccess(&previous.Access, previous.By)
		key = fmt.Appendln(key, previous.Label)
	}
	for _, suspect := range f.Suspects {
		key = fmt.Appendln(key, symbolOf(suspect.Kernel), suspect.Function, suspect.By.Stack)
	}
	for _, region := range f.Regions {
		key = fmt.Appendln(key, region.Symbol, region.Memory.Text, region.Allocated.Stack, region.Freed.Stack)
	}
	return string(key)
}

func symbolOf(k *code.Kernel) string {
	if k == nil {
		return ""
	}
	return k.Name
}
