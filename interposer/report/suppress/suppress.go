// Package suppress reads files of type:pattern lines, and matches reports against them.
package suppress

import (
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/pattern"
)

// Subject is what is known of a report: its kind, and every spelling of the names in it.
type Subject struct {
	Kind      string
	Functions []string
	Kernels   []string
	Files     []string
	Libraries []string

	ReadsOnly  bool     // every access in the report is a read
	AtEnd      uint64   // the size of the access, if it starts exactly where its buffer ends
	Owners     []string // the library that allocated the memory, or the name of its variable
	Launchers  []string // the libraries on the stack of the kernel's launch
	LaterBatch bool     // the workgroup's z is not 0

	NeedsOwner bool // only a rule that names the owner, or has past= or later_batch, applies
	NeedsKind  bool // only a rule that spells out the kind applies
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

	kind  pattern.Pattern
	name  pattern.Pattern // matches any report when nil
	scope scope

	readsOnly  bool
	past       uint64          // the largest AtEnd that it covers; 0 for any access
	owner      pattern.Pattern // matches any memory when nil
	via        pattern.Pattern // matches any launch when nil
	laterBatch bool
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
	if !r.kind.Matches(strings.ToLower(subject.Kind)) || !r.conditionsHold(subject) {
		return false
	}
	found := func(s scope, names []string) bool {
		return r.scope&s != 0 && slices.ContainsFunc(names, r.name.Matches)
	}
	return r.name == nil || found(functions, subject.Functions) || found(kernels, subject.Kernels) ||
		found(files, subject.Files) || found(libraries, subject.Libraries)
}

func (r *Rule) conditionsHold(subject Subject) bool {
	switch {
	case r.readsOnly && !subject.ReadsOnly, subject.NeedsKind && string(r.kind) != subject.Kind:
		return false
	case r.past > 0 && (subject.AtEnd == 0 || subject.AtEnd > r.past):
		return false
	case r.laterBatch && !subject.LaterBatch, r.via != nil && !slices.ContainsFunc(subject.Launchers, r.via.Matches):
		return false
	case r.owner == nil:
		return !subject.NeedsOwner || r.past > 0 || r.laterBatch
	}
	return slices.ContainsFunc(subject.Owners, r.owner.Matches)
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
