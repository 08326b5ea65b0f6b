package report

import (
	"fmt"
	"hash"
	"hash/fnv"
	"math"
	"path"
	"slices"
)

// identityDepth is how many user frames tell bugs apart: enough to see through a program's
// wrappers, and few enough that recursion makes no new bug.
const identityDepth = 4

// identity hashes what stays the same between occurrences, processes and machines.
type identity struct {
	hash hash.Hash64
	root SourceRoot
	// native keeps an identity what it was before frameworks, Python and the lines of run-time code were known.
	native bool
}

func (r *Report) identity(root SourceRoot) string {
	id := identity{fnv.New64a(), root, r.Kind.hasNativeIdentity() && !r.Stack.isFromOutside()}
	id.add(r.Kind)
	if len(r.Previous) > 0 {
		// Which access of a race comes first changes from run to run.
		id.add(slices.Sorted(slices.Values(mapped(r.accesses(), func(a *Report) string { return a.identity(root) }))))
		return id.String()
	}
	if r.Access != nil {
		id.add(r.Access.Direction)
	}
	if kernel := r.culprit(); kernel != nil {
		id.add(kernel.Name)
	}
	switch kernel := r.culprit(); {
	case id.native:
		id.addStack(r.nativelyBlamed(), identityDepth)
	case r.Kind == KernelTimeout && kernel != nil:
		// Where in its loop a kernel is found is a matter of chance.
		if kernel.Launch != nil {
			id.addStack(kernel.Launch.Stack, identityDepth)
		}
	case r.blamed() == nil:
		id.add(slices.Compact(slices.Sorted(slices.Values(mapped(r.Suspects, func(k Kernel) string { return k.Name })))))
	default:
		id.addStack(r.blamed(), identityDepth)
	}
	if len(r.Stack) == 0 {
		// With no faulting instruction, only the buffer tells two bugs of one kernel apart.
		for _, region := range r.Regions {
			id.add(region.Global)
			if region.Allocated != nil {
				id.addStack(region.Allocated.Stack, identityDepth)
			}
		}
	}
	if r.Kind == BadRegistration || r.Kind == Unsupported || r.Kind == NoCodeForGPU && r.Kernel == nil {
		id.add(r.Detail)
	}
	return id.String()
}

func (l Leak) identity(root SourceRoot) string {
	id := identity{fnv.New64a(), root, !l.Allocated.isFromOutside()}
	id.add(MemoryLeak, l.Pinned)
	id.addStack(l.Allocated, math.MaxInt)
	return id.String()
}

func (id identity) add(parts ...any) { _, _ = fmt.Fprintln(id.hash, parts...) }

func (id identity) addStack(stack Stack, depth int) {
	added, counts := 0, Frame.isUsers
	if id.native {
		stack = stack.native()
	} else if slices.ContainsFunc(stack, Frame.isOwn) {
		counts = Frame.isOwn
	}
	for _, frame := range stack {
		if added < depth && counts(frame) {
			id.addFrame(frame)
			added++
		}
	}
	if frame, ok := stack.UserFrame(); ok && added == 0 {
		id.addFrame(frame)
	}
}

func (id identity) addFrame(f Frame) {
	switch {
	case f.File != "" && f.Line > 0:
		// Not the offset: an unrolled loop makes one bug at many.
		id.add(f.Function, id.root.relative(f.File), f.Line, f.Column)
	case f.Function != "":
		id.add(f.Function, f.Offset)
	case f.Module != "":
		id.add(path.Base(f.Module), f.Offset)
	default:
		id.add(f.PC)
	}
}

func (id identity) String() string { return fmt.Sprintf("%016x", id.hash.Sum64()) }
