package interposer

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
	"github.com/hsasan/hsasan/shadow"
)

// trace is a stored stack and its thread. The zero trace stands for something that has not happened.
type trace struct {
	stack  shadow.StackID
	thread report.ThreadID
	known  bool
}

// traceOf stores the stack of an allocation or a free. The caller holds mu.
func (s *Sanitizer) traceOf(c *Call) trace {
	pcs := c.pcs()
	return trace{s.heap.stacks.Put(pcs[:min(len(pcs), s.options.MallocContextSize)]), c.Thread, true}
}

// describeTrace symbolizes a trace. The caller holds mu.
func (s *Sanitizer) describeTrace(t trace) *report.Trace {
	if !t.known {
		return nil
	}
	return &report.Trace{Thread: t.thread, Stack: symbolize.Host(s.heap.stacks.Get(t.stack))}
}

// reportAt starts a report of a bug in a call.
func reportAt(c *Call, kind report.Kind, address Address) *report.Report {
	return &report.Report{Kind: kind, Address: report.Address(address), Stack: symbolize.Host(c.pcs()), Thread: c.Thread}
}

// describeFrame names a place in one line.
func describeFrame(f report.Frame) string {
	switch {
	case f.File != "":
		return fmt.Sprintf("%s:%d in %s", f.File, f.Line, f.Function)
	case f.Module != "":
		return strings.TrimSpace(fmt.Sprintf("%s+%#x %s", f.Module, f.Offset, f.Function))
	}
	return "at an unknown place"
}

// owner says on whose behalf a call is made.
type owner uint8

const (
	ownerProgram owner = iota
	ownerHIP
	ownerOffload // an OpenMP, OpenCL or network runtime
	ownerHSA
)

// ownerOfModule goes by file names, which bundling tools lengthen but do not otherwise change.
func ownerOfModule(path string) owner {
	name := filepath.Base(path)
	for prefix, who := range map[string]owner{
		"libamdhip64": ownerHIP, "libhsa-runtime64": ownerHSA, "libhsasan": ownerHSA,
		"libomptarget": ownerOffload, "libgomp": ownerOffload, "libamdocl": ownerOffload,
		"libuct": ownerOffload, "libfabric": ownerOffload,
	} {
		if strings.HasPrefix(name, prefix) {
			return who
		}
	}
	return ownerProgram
}

// ownerOf says who made an HSA call. The caller does not hold mu.
func (s *Sanitizer) ownerOf(c *Call) owner {
	if c.Outer != nil {
		return ownerHIP
	}
	for _, pc := range c.pcs()[1:] {
		known, ok := s.callers.Load(pc)
		if !ok {
			known = ownerOfModule(s.ModuleAt(pc))
			s.callers.Store(pc, known)
		}
		if who, _ := known.(owner); who != ownerHSA {
			return who
		}
	}
	return ownerHSA
}
