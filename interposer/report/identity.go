package report

import (
	"fmt"
	"hash"
	"hash/fnv"
	"path"
)

// identityDepth is how many user frames tell bugs apart: enough to see through a program's
// wrappers, and few enough that recursion makes no new bug.
const identityDepth = 4

// identity hashes what stays the same between occurrences, processes and machines.
type identity struct {
	hash hash.Hash64
	root SourceRoot
}

func (r *Report) identity(root SourceRoot) string {
	id := identity{fnv.New64a(), root}
	id.add(r.Kind)
	if r.Access != nil {
		id.add(r.Access.Direction)
	}
	if kernel := r.culprit(); kernel != nil {
		id.add(kernel.Name)
	}
	id.addStack(r.blamed(), identityDepth)
	if len(r.Stack) == 0 {
		// With no faulting instruction, only the buffer tells two bugs of one kernel apart.
		for _, region := range r.Regions {
			id.add(region.Global)
			if region.Allocated != nil {
				id.addStack(region.Allocated.Stack, identityDepth)
			}
		}
	}
	if r.Kind == BadRegistration {
		id.add(r.Detail)
	}
	return id.String()
}

func (l Leak) identity(root SourceRoot) string {
	id := identity{fnv.New64a(), root}
	id.add(MemoryLeak, l.Pinned)
	id.addStack(l.Allocated, len(l.Allocated))
	return id.String()
}

func (id identity) add(parts ...any) { _, _ = fmt.Fprintln(id.hash, parts...) }

func (id identity) addStack(stack Stack, depth int) {
	added := 0
	for _, frame := range stack {
		if added < depth && frame.isUsers() {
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
