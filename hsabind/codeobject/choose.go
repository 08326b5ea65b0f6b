package codeobject

import "slices"

// Bundles groups entries, in the order that InFile or InProgram gave them, by their bundle.
// A file's bare code objects count as one: OpenMP has an image for each architecture, and loads one of them.
func Bundles(entries []Entry) [][]Entry {
	var bundles [][]Entry
	start := 0
	for i, entry := range entries {
		if i+1 == len(entries) || !entry.isBundledWith(entries[i+1]) {
			bundles = append(bundles, entries[start:i+1:i+1])
			start = i + 1
		}
	}
	return bundles
}

func (e Entry) isBundledWith(other Entry) bool {
	return e.Path == other.Path && (e.Bundle == other.Bundle || e.bare && other.bare)
}

// Runnable picks the entries that a GPU can load.
func Runnable(entries []Entry, gpu Target) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !e.Target.RunsOn(gpu) })
}

// NeedsXNACK reports whether a bundle's only code for some architecture is xnack+, which loads only
// with HSA_XNACK=1. To ask about one architecture, pass Runnable(entries, Target{Arch: arch}).
func NeedsXNACK(entries []Entry) bool {
	for _, bundle := range Bundles(entries) {
		for _, entry := range bundle {
			if entry.Target.XNACK == On && len(Runnable(bundle, Target{Arch: entry.Target.Arch, XNACK: Off})) == 0 {
				return true
			}
		}
	}
	return false
}

// Stranded lists the bundles that have nothing for a GPU.
func Stranded(entries []Entry, gpu Target) [][]Entry {
	return slices.DeleteFunc(Bundles(entries), func(bundle []Entry) bool { return len(Runnable(bundle, gpu)) > 0 })
}

// BestArch picks the candidate that suits most of the first file's bundles, and then most of all
// the bundles. A tie goes to gfx90a, which every supported ROCm knows, and then to the earlier
// candidate. There must be at least one.
func BestArch(entries []Entry, candidates []string) string {
	first := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Path != entries[0].Path })
	cost := func(arch string) []int {
		return []int{len(Stranded(first, Target{Arch: arch})), len(Stranded(entries, Target{Arch: arch}))}
	}
	if slices.Contains(candidates, "gfx90a") {
		candidates = append([]string{"gfx90a"}, candidates...)
	}
	return slices.MinFunc(candidates, func(a, b string) int { return slices.Compare(cost(a), cost(b)) })
}
