package record

import (
	"path/filepath"
	"reflect"
	"strings"
)

// TitledStack is one of a record's stacks, and what happened there.
type TitledStack struct {
	Title  string
	Frames []Frame
}

// Stacks lists the record's stacks, the nearest to the bug first.
func (r *Record) Stacks() []TitledStack {
	var stacks []TitledStack
	add := func(title string, trace *Trace) {
		if trace != nil && len(trace.Stack) > 0 {
			stacks = append(stacks, TitledStack{title, trace.Stack})
		}
	}
	add(r.Kind+" here", &Trace{Stack: r.Stack})
	if r.Kernel != nil {
		add("launched here", r.Kernel.Launch)
	}
	for _, previous := range r.Previous {
		add("previous access here", &Trace{Stack: previous.Stack})
		if previous.Kernel != nil && !reflect.DeepEqual(previous.Kernel, r.Kernel) {
			add("previous access launched here", previous.Kernel.Launch)
		}
	}
	for _, suspect := range r.Suspects {
		add("suspect launched here", suspect.Launch)
	}
	add("noticed here", r.Noticed)
	for _, region := range r.Regions {
		if region.Pinned {
			add("unpinned here", region.Freed)
			add("pinned here", region.Allocated)
		} else {
			add("freed here", region.Freed)
			add("allocated here", region.Allocated)
		}
	}
	return stacks
}

// InProject reports whether the frame is a line of the user's, under the source root.
func (f *Frame) InProject() bool {
	inNoFile := f.Source != "" || strings.HasPrefix(f.File, "<") // as Python's "<string>"
	return f.Line > 0 && !f.Runtime && !inNoFile && filepath.IsLocal(f.File)
}

// Anchor returns the frame to annotate. A review can only show the project's own files, so a bug
// inside a dependency is put on the project's nearest line. It is nil when there is no stack.
func (r *Record) Anchor() *Frame {
	if r.Location != nil && r.Location.InProject() {
		return r.Location
	}
	for _, stack := range r.Stacks() {
		if frame := stack.FirstInProject(); frame != nil {
			return frame
		}
	}
	return r.Location
}

// FirstInProject returns the innermost of the project's own frames, or else of a framework that it holds a copy of, or nil.
func (s TitledStack) FirstInProject() *Frame {
	for _, framework := range []bool{false, true} {
		for i := range s.Frames {
			if s.Frames[i].InProject() && s.Frames[i].Framework == framework {
				return &s.Frames[i]
			}
		}
	}
	return nil
}
