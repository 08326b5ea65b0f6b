package doctor

import (
	"slices"
	"strings"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/internal/device"
	"github.com/hsasan/hsasan/interposer/options"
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
	arch := device.ChooseArch(e.options.MockArch, e.program.entries(), e.machine.Getenv)
	return device.MockTarget(arch, e.xnack() == codeobject.On)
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

// checkOverride is for a variable that stays in a profile long after the GPU that needed it.
func (e *examination) checkOverride() {
	if notice := device.OverrideNotice(e.mockTarget().Arch, e.machine.Getenv); len(e.gpus) == 0 && notice != "" {
		e.add(Note, "%s", notice)
	}
}

func (e *examination) checkTargets() {
	if len(e.program.entries()) == 0 {
		return
	}
	name := "this GPU"
	if len(e.gpus) == 0 {
		name = "the mock GPU"
	}
	for _, target := range e.targets() {
		before := len(e.Findings)
		for _, f := range e.program.files {
			if stranded := codeobject.Stranded(f.entries, target); len(stranded) > 0 {
				e.add(Warning, "no code for %s (%s) in %s", name, target, f.path).
					details(strandedDetail(f, stranded)).advise("%s", e.targetAdvice(f, slices.Concat(stranded...), target))
			}
		}
		e.checkRuntimeKnows(target.Arch)
		if len(e.Findings) == before {
			e.add(OK, "there is code for %s (%s)", name, target)
		}
	}
}

func strandedDetail(f *file, stranded [][]codeobject.Entry) string {
	detail := "it has only " + device.Targets(slices.Concat(stranded...))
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
	mockArch := device.WorkingArch(has)
	switch {
	case otherMode && target.XNACK == codeobject.On:
		return "run with HSA_XNACK=0, or " + rebuild + ", which suits both XNACK modes"
	case otherMode && !slices.ContainsFunc(e.gpus, func(g gpu) bool { return !g.hasXNACK() }):
		return "run with HSA_XNACK=1"
	case mockArch != "":
		return rebuild + ", or run with --device=mock --mock-arch=" + mockArch
	case len(e.gpus) == 0:
		return rebuild + "; the mock can be " + strings.Join(options.MockArchs(), ", ")
	}
	return rebuild
}
