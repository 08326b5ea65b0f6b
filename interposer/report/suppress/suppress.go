// Package suppress reads files of type:pattern lines, and matches reports against them.
package suppress

import (
	"slices"
	"strings"
)

// Subject is what is known of a report: its kind, and every spelling of the names in it.
type Subject struct {
	Kind      string
	Functions []string
	Kernels   []string
	Files     []string
	Libraries []string
}

// scope is the set of a Subject's names that a rule's pattern is tried on.
type scope uint8

const (
	functions scope = 1 << iota
	kernels
	files
	libraries

	everything = functions | kernels | files | libraries
)

// Rule is one line of a file.
type Rule struct {
	Text string // as written, without its comment

	kind  pattern
	name  pattern // matches any report when nil
	scope scope
}

// List is the rules of a file, in order.
type List []*Rule

// Match returns the first rule that suppresses the subject, or nil.
func (l List) Match(subject Subject) *Rule {
	for _, rule := range l {
		if rule.matches(subject) {
			return rule
		}
	}
	return nil
}

func (r *Rule) matches(subject Subject) bool {
	if !r.kind.matches(strings.ToLower(subject.Kind)) {
		return false
	}
	found := func(s scope, names []string) bool {
		return r.scope&s != 0 && slices.ContainsFunc(names, r.name.matches)
	}
	return r.name == nil || found(functions, subject.Functions) || found(kernels, subject.Kernels) ||
		found(files, subject.Files) || found(libraries, subject.Libraries)
}

// Line returns the line that suppresses a kind in exactly one name, or everywhere when name is empty.
func Line(kind, name string) string {
	if name == "" {
		return kind + ":*"
	}
	// What would start a comment or end the line is left to a wildcard.
	name = strings.NewReplacer(" #", "?#", "\t", "?", "\n", "?", "\r", "?").Replace(name)
	return kind + ":^" + name + "$"
}
