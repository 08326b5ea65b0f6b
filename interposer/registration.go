package interposer

import (
	"cmp"
	"fmt"

	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// RegistrationProblem is what was wrong with a call. The values are those of cbridge/registration.h,
// where the checks are: they run in constructors, and must not start Go.
type RegistrationProblem uint32

const (
	nullHandle RegistrationProblem = iota + 1
	unknownHandle
	foreignHandle
	staleHandle
	badWrapper
	badBundle
	unloadedKernel
	unregisteredKernel
)

// BadRegistration is a mistake in registering GPU code, or in launching it afterwards.
type BadRegistration struct {
	Problem  RegistrationProblem
	Address  Address // the handle, wrapper, bundle or kernel
	Function string  // that was called
	Library  string  // that called it
	Symbol   string  // the kernel or variable, if there is one
	Owner    string  // the library that registered the handle or kernel, if that is known
	Flaw     string  // of a wrapper or bundle
	PCs      []uintptr
	Thread   report.ThreadID
}

// Report explains the mistake.
func (b BadRegistration) Report() *report.Report {
	what, cause := b.explain()
	facts := "The call came from " + cmp.Or(b.Library, "code in no file") + "."
	if b.Symbol != "" {
		facts += "\nIt is about " + symbolize.Demangle(b.Symbol) + "."
	}
	if b.Owner != "" {
		facts += "\nThe GPU code was registered by " + b.Owner + "."
	}
	return &report.Report{
		Kind:    report.BadRegistration,
		Address: report.Address(b.Address),
		Detail:  fmt.Sprintf("%s was given %s", b.Function, what),
		Stack:   symbolize.Host(b.PCs),
		Thread:  b.Thread,
		Hints:   []string{facts, cause},
	}
}

func (b BadRegistration) explain() (what, cause string) {
	const (
		askDoctor  = "\n\"hsasan doctor PROGRAM\" lists the symbols and runtimes that are defined more than once."
		oneRuntime = "\nLink everything with one shared runtime." + askDoctor
	)
	switch b.Problem {
	case nullHandle:
		return "a null module handle", "The handle was used before the constructor that sets it, or after the destructor that clears it.\n" +
			"That happens when several libraries export the same registration symbol, or hold the same GPU object file." + askDoctor
	case unknownHandle:
		return "an unknown module handle", "No RegisterFatBinary call returned this handle. It was overwritten, or it comes from\n" +
			"a statically linked copy of the runtime." + oneRuntime
	case foreignHandle:
		return "a module handle of another copy of the runtime", "The two libraries are bound to different runtimes, yet share a handle." + oneRuntime
	case staleHandle:
		return "a module handle that was already unregistered", "Libraries that export the same registration symbol share one handle,\n" +
			"and the first to be unloaded takes it from the others." + askDoctor
	case badWrapper:
		return "a malformed wrapper: " + b.Flaw, "The object was not compiled for this HIP runtime, or was damaged after linking.\n" +
			"Rebuild it with this ROCm's compiler."
	case badBundle:
		return "a malformed bundle: " + b.Flaw, "The .hip_fatbin section was cut, moved or removed, as strip, objcopy or patchelf can do,\n" +
			"or -fgpu-rdc objects were linked without their device code. Link the library again."
	case unloadedKernel:
		return "a kernel whose library was unloaded", "The kernel's address was kept past dlclose.\n" +
			"Keep the library open, or load it with RTLD_NODELETE."
	case unregisteredKernel:
		return "a kernel that was already unregistered", "Kernels are unregistered at exit or dlclose, and this launch comes later,\n" +
			"probably from a static destructor. Launch it before main returns."
	}
	panic(fmt.Sprint("registration problem ", b.Problem))
}
