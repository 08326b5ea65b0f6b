package report

import (
	"path"
	"slices"
	"strconv"

	"github.com/hsasan/hsasan/internal/pattern"
	"github.com/hsasan/hsasan/interposer/report/suppress"
)

// subject lists the names that a suppression may match. As in ThreadSanitizer, those of any access do.
func (r *Report) subject(root SourceRoot) suppress.Subject {
	subject := r.conditions()
	for _, access := range r.accesses() {
		access.addNames(&subject, root)
	}
	return subject
}

// conditions is the subject without its names.
func (r *Report) conditions() suppress.Subject {
	subject := suppress.Subject{Kind: string(r.Kind), ReadsOnly: r.readsOnly(), Owners: r.owners()}
	if r.Access != nil && len(r.Previous) == 0 && len(r.Regions) > 0 {
		if buffer := r.Regions[0]; buffer.Freed == nil && r.Access.Address == buffer.Start+Address(buffer.Size) {
			subject.AtEnd = r.Access.Size
		}
	}
	if r.Kernel != nil && r.Kernel.Launch != nil {
		for _, frame := range r.Kernel.Launch.Stack {
			subject.Launchers = append(subject.Launchers, ownerSpellings(frame.Module)...)
		}
	}
	subject.LaterBatch = r.Lane != nil && r.Lane.Workgroup[2] > 0
	return subject
}

// addNames counts allocation and free stacks only when nothing better is known:
// silencing a buffer's owner would hide the bugs of all its users.
func (r *Report) addNames(subject *suppress.Subject, root SourceRoot) {
	stacks := []Stack{r.Stack, r.blamed(), r.nativelyBlamed()}
	if kernel := r.culprit(); kernel != nil {
		subject.Kernels = append(subject.Kernels, pattern.Spellings(kernel.Name)...)
		if kernel.Label != "" {
			subject.Kernels = append(subject.Kernels, kernel.Label)
		}
		if kernel.Launch != nil {
			stacks = append(stacks, kernel.Launch.Stack)
		}
	}
	if len(r.Stack) == 0 {
		stacks = r.stacks()
	}
	for _, stack := range stacks {
		addFrames(subject, stack, root)
	}
}

func (r *Report) readsOnly() bool {
	return !slices.ContainsFunc(r.accesses(), func(a *Report) bool { return a.Access == nil || a.Access.Direction != Read })
}

// faultyRegions leaves out the memory that an uninitialised value was only copied through.
func (r *Report) faultyRegions() []Region {
	if r.Kind == UseOfUninitializedValue {
		return r.Regions[max(0, len(r.Regions)-1):]
	}
	return r.Regions
}

// owners spells the owner of the report's memory, if all of it has the same one.
func (r *Report) owners() []string {
	if all := slices.Compact(mapped(r.faultyRegions(), Region.owner)); len(all) == 1 {
		return ownerSpellings(all[0])
	}
	return nil
}

// owner is a variable's name, or else the library or program that called the allocator. It may be empty.
func (r Region) owner() string {
	if r.Global != "" || r.Allocated == nil {
		return r.Global
	}
	return r.Allocated.Stack.callingModule()
}

func (s Stack) callingModule() string {
	s = s.native()
	if i := slices.IndexFunc(s, func(f Frame) bool { return !isRuntimeLibrary(f.Module) }); i >= 0 {
		return s[i].Module
	}
	return ""
}

func ownerSpellings(owner string) []string {
	if owner == "" {
		return nil
	}
	return []string{owner, path.Base(owner)}
}

func (l Leak) subject(root SourceRoot) suppress.Subject {
	subject := suppress.Subject{Kind: string(MemoryLeak), Owners: ownerSpellings(l.Allocated.callingModule())}
	addFrames(&subject, l.Allocated, root)
	return subject
}

func addFrames(subject *suppress.Subject, stack Stack, root SourceRoot) {
	for _, f := range stack {
		if f.Replaces != nil {
			addFrames(subject, *f.Replaces, root)
		}
		if f.Function != "" {
			subject.Functions = append(subject.Functions, pattern.Spellings(f.Function)...)
		}
		if f.File != "" {
			for _, file := range []string{f.File, root.relative(f.File), path.Base(f.File)} {
				subject.Files = append(subject.Files, file, file+":"+strconv.Itoa(f.Line))
			}
		}
		if f.Module != "" {
			subject.Libraries = append(subject.Libraries, f.Module, path.Base(f.Module))
		}
	}
}

// suppressionFor returns the narrowest line that still holds after the program is rebuilt.
func suppressionFor(kind Kind, stack Stack, kernel *Kernel) string {
	frame, _ := stack.UserFrame()
	var name string
	switch {
	case frame.isOwn() && frame.Line > 0 && isOutermost(frame.Function) && (kernel == nil || isFrameworkName(kernel.Name)) && stack.isThroughFramework():
		name = path.Base(frame.File) + ":" + strconv.Itoa(frame.Line)
	case kernel != nil && kernel.Name != "" && (!frame.isOwn() || !isFrameworkName(kernel.Name)):
		name = pattern.WithoutParameters(kernel.Name)
	case frame.Function != "":
		name = pattern.WithoutParameters(frame.Function)
	case frame.File != "":
		name = path.Base(frame.File)
	case frame.Module != "":
		name = path.Base(frame.Module)
	}
	return suppress.Line(string(kind), name)
}

// isOutermost is true of a function whose name would match nearly every stack of its program, or every kernel's.
func isOutermost(function string) bool {
	return function == "main" || function == "<module>" || function == "<lambda>" || function == "operator()"
}
