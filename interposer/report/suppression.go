package report

import (
	"path"
	"strconv"
	"strings"

	"github.com/hsasan/hsasan/interposer/report/suppress"
)

// subject lists the names that a suppression may match. Allocation and free stacks count only when
// nothing better is known: silencing a buffer's owner would hide the bugs of all its users.
func (r *Report) subject(root SourceRoot) suppress.Subject {
	subject := suppress.Subject{Kind: string(r.Kind)}
	stacks := []Stack{r.Stack, r.blamed()}
	if kernel := r.culprit(); kernel != nil {
		subject.Kernels = spellings(kernel.Name)
		if kernel.Launch != nil {
			stacks = append(stacks, kernel.Launch.Stack)
		}
	}
	if len(r.Stack) == 0 {
		stacks = r.stacks()
	}
	for _, stack := range stacks {
		addFrames(&subject, stack, root)
	}
	return subject
}

func (l Leak) subject(root SourceRoot) suppress.Subject {
	subject := suppress.Subject{Kind: string(MemoryLeak)}
	addFrames(&subject, l.Allocated, root)
	return subject
}

func addFrames(subject *suppress.Subject, stack Stack, root SourceRoot) {
	for _, f := range stack {
		if f.Function != "" {
			subject.Functions = append(subject.Functions, spellings(f.Function)...)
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

func spellings(function string) []string { return []string{function, withoutParameters(function)} }

// withoutParameters turns "ns::f(int) const" into "ns::f".
func withoutParameters(function string) string {
	end := strings.LastIndexByte(function, ')')
	if end < 0 || strings.Contains(function[end:], "::") {
		return function
	}
	for i, depth := end, 0; i > 0; i-- {
		switch function[i] {
		case ')':
			depth++
		case '(':
			if depth--; depth == 0 {
				return function[:i]
			}
		}
	}
	return function
}

// suppressionFor returns the narrowest line that still holds after the program is rebuilt.
func suppressionFor(kind Kind, stack Stack, kernel *Kernel) string {
	frame, _ := stack.UserFrame()
	var name string
	switch {
	case kernel != nil && kernel.Name != "":
		name = withoutParameters(kernel.Name)
	case frame.Function != "":
		name = withoutParameters(frame.Function)
	case frame.File != "":
		name = path.Base(frame.File)
	case frame.Module != "":
		name = path.Base(frame.Module)
	}
	return suppress.Line(string(kind), name)
}
