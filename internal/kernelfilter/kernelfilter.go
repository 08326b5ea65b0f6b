// Package kernelfilter applies the option "kernels".
package kernelfilter

import (
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/pattern"
)

// Filter selects kernels by name. The empty one selects all.
type Filter []pattern.Pattern

// Parse reads patterns with commas between them. A comma inside <> or () is part of a name.
func Parse(text string) Filter {
	var filter Filter
	depth := 0
	for part := range strings.SplitSeq(strings.Map(func(r rune) rune {
		switch {
		case r == '<' || r == '(':
			depth++
		case (r == '>' || r == ')') && depth > 0:
			depth--
		case r == ',' && depth == 0:
			return '\n'
		}
		return r
	}, text), "\n") {
		if part = strings.TrimSpace(part); part != "" {
			filter = append(filter, pattern.Compile(part))
		}
	}
	return filter
}

// Selects takes a demangled name, and tries it as a suppression does.
func (f Filter) Selects(kernel string) bool {
	return len(f) == 0 || slices.ContainsFunc(f, func(p pattern.Pattern) bool {
		return slices.ContainsFunc(pattern.Spellings(kernel), p.Matches)
	})
}
