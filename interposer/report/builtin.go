package report

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/pattern"
	"github.com/hsasan/hsasan/interposer/report/suppress"
)

//go:embed builtin.supp
var builtinText string

func builtinRules() (suppress.List, error) {
	return suppress.Parse("the built-in suppressions", strings.NewReader(builtinText), kindNames())
}

// inKernelsOwnMemory reports whether all the report's memory is LDS or scratch, whose regions start at 0.
func (r *Report) inKernelsOwnMemory() bool {
	regions := r.faultyRegions()
	return r.Kind == LDSBufferOverflow || r.Kind == ScratchOverflow || r.Kind == BarrierDivergence ||
		len(regions) > 0 && !slices.ContainsFunc(regions, func(region Region) bool { return region.Start != 0 })
}

// builtinRule returns the built-in rule that covers a report, or nil. These rules are held to more
// than a user's, so that none can hide a caller's bug: they see only the kernel that is known to have
// made each access, and outside a kernel's own LDS and scratch they must name the memory's owner.
// The exceptions are past= and later_batch, for reads that a buffer which is really too short would
// make further out, or in the first batch, as well.
func (r *Report) builtinRule(rules suppress.List) *suppress.Rule {
	subject := r.conditions()
	subject.NeedsKind, subject.NeedsOwner = true, !r.inKernelsOwnMemory()
	var rule *suppress.Rule
	for _, access := range r.accesses() {
		if access.Kernel == nil {
			return nil
		}
		subject.Kernels = pattern.Spellings(access.Kernel.Name)
		if rule = rules.Match(subject); rule == nil {
			return nil
		}
	}
	return rule
}
