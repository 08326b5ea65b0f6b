package main

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer"
	"github.com/hsasan/hsasan/mock/compute"
)

// checker shows the mock the interposer's kernel checker. Neither package knows the other.
type checker struct{ *interposer.KernelChecker }

var (
	_ compute.AlignmentChecker   = checker{}
	_ compute.SuppressingChecker = checker{}
)

func checkerFor(d *compute.Dispatch) compute.Checker {
	if k := sanitizer.CheckKernel(d.GPU, hsabind.Address(d.Packet)); k != nil {
		attach(k, d)
		d.Heap = k.Heap()
	}
	return d.Checker
}

func attach(k *interposer.KernelChecker, d *compute.Dispatch) {
	d.Checker, d.Tools = checker{k}, k.Tools()
}

func (c checker) Extent(address compute.Address) (start, end compute.Address, ok bool) {
	from, to, ok := c.KernelChecker.Extent(hsabind.Address(address))
	return compute.Address(from), compute.Address(to), ok
}

func (c checker) Violated(v compute.Violation)   { c.KernelChecker.Violated(violationOf(v)) }
func (c checker) Misaligned(v compute.Violation) { c.KernelChecker.Misaligned(violationOf(v)) }
func (c checker) Suppresses(v compute.Violation) bool {
	return c.KernelChecker.Suppresses(violationOf(v))
}

func violationOf(v compute.Violation) interposer.Violation {
	return interposer.Violation{
		Site: siteOf(v.Site), Segment: interposer.Segment(v.Space), Address: hsabind.Address(v.Address),
		Size: v.Size, Write: v.Write, ReadOnly: v.ReadOnly, Limit: v.Limit,
	}
}

func siteOf(site compute.Site) interposer.Site {
	converted := interposer.Site{PC: hsabind.Address(site.PC), Workgroup: site.Workgroup, WorkItem: site.WorkItem}
	for _, caller := range site.Callers {
		converted.Callers = append(converted.Callers, hsabind.Address(caller))
	}
	return converted
}
