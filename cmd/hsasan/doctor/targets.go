package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/mock/isa"
)

// xnack is the mode that the program would run in, on a GPU that has both.
func (e *examination) xnack() codeobject.Setting {
	value := e.machine.Getenv("HSA_XNACK")
	if value == "1" || value == "" && codeobject.NeedsXNACK(e.program.entries()) {
		return codeobject.On
	}
	return codeobject.Off
}

func (e *examination) mockTarget() codeobject.Target {
	arch := cmp.Or(e.options.MockArch, codeobject.BestArch(e.program.entries(), options.MockArchs()))
	return codeobject.Target{Arch: arch, XNACK: e.xnack()}
}

// targets lists the distinct GPUs that the program would be given.
func (e *examination) targets() []codeobject.Target {
	if len(e.gpus) == 0 {
		return []codeobject.Target{e.mockTarget()}
	}
	var targets []codeobject.Target
	for _, g := range e.gpus {
		target := g.target
		if target.XNACK = codeobject.Off; g.hasXNACK() {
			target.XNACK = e.xnack()
		}
		if target.Arch != unknownArch && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}

func (e *examination) checkTargets() {
	if len(e.program.entries()) == 0 {
		return
	}
	device := "this GPU"
	if len(e.gpus) == 0 {
		device = "the mock GPU"
	}
	for _, target := range e.targets() {
		before := len(e.Findings)
		for _, f := range e.program.files {
			if stranded := codeobject.Stranded(f.entries, target); len(stranded) > 0 {
				e.add(Warning, "no code for %s (%s) in %s", device, target, f.path).
					details(strandedDetail(f, stranded)).advise("%s", e.targetAdvice(f, slices.Concat(stranded...), target))
			}
		}
		if target.Arch == string(isa.GFX942) && e.runtime.beforeROCm6() {
			e.add(Warning, "this HSA runtime is older than ROCm 6.0, and does not know gfx942").
				advise("use ROCm 6 or later, or add --offload-arch=gfx90a and use the mock")
		}
		if len(e.Findings) == before {
			e.add(OK, "there is code for %s (%s)", device, target)
		}
	}
}

func strandedDetail(f *file, stranded [][]codeobject.Entry) string {
	var names []string
	for _, entry := range slices.Concat(stranded...) {
		names = append(names, entry.Target.String())
	}
	detail := "it has only " + strings.Join(distinct(names), ", ")
	if len(stranded) < len(codeobject.Bundles(f.entries)) {
		detail += " for " + counted(len(stranded), "source file")
	}
	return detail
}

func (e *examination) targetAdvice(f *file, has []codeobject.Entry, target codeobject.Target) string {
	rebuild := "rebuild it with --offload-arch=" + target.Arch
	if f.fromGCC {
		rebuild = "rebuild it with -foffload-options=-march=" + target.Arch + ", if this GCC knows it"
	}
	otherMode := len(codeobject.Runnable(has, codeobject.Target{Arch: target.Arch, SRAMECC: target.SRAMECC})) > 0
	mockArch := codeobject.BestArch(has, options.MockArchs())
	switch {
	case otherMode && target.XNACK == codeobject.On:
		return "run with HSA_XNACK=0, or " + rebuild + ", which suits both XNACK modes"
	case otherMode && !slices.ContainsFunc(e.gpus, func(g gpu) bool { return !g.hasXNACK() }):
		return "run with HSA_XNACK=1"
	case len(codeobject.Stranded(has, codeobject.Target{Arch: mockArch})) == 0:
		return rebuild + ", or run with --device=mock --mock-arch=" + mockArch
	case len(e.gpus) == 0:
		return rebuild + "; the mock can be " + strings.Join(options.MockArchs(), ", ")
	}
	return rebuild
}
