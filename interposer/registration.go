package interposer

import (
	"cmp"
	"fmt"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// RegistrationProblem is what was wrong with a call. The values are those of cabi.Problem.
// The checks are in cbridge's C: they run in constructors, and must not start Go.
type RegistrationProblem uint32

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
	detail := b.Function + " was given " + what
	if cabi.Problem(b.Problem) == cabi.StillRegistered {
		detail = b.Function + " unloaded " + what
	}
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
		Detail:  detail,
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
	switch cabi.Problem(b.Problem) {
	case cabi.NullHandle:
		return "a null module handle", "The handle was used before the constructor that sets it, or after the destructor that clears it.\n" +
			"That happens when several libraries export the same registration symbol, or hold the same GPU object file." + askDoctor
	case cabi.UnknownHandle:
		return "an unknown module handle", "No RegisterFatBinary call returned this handle. It was overwritten, or it comes from\n" +
			"a statically linked copy of the runtime." + oneRuntime
	case cabi.ForeignHandle:
		return "a module handle of another copy of the runtime", "The two libraries are bound to different runtimes, yet share a handle." + oneRuntime
	case cabi.StaleHandle:
		return "a module handle that was already unregistered", "Libraries that export the same registration symbol share one handle,\n" +
			"and the first to be unloaded takes it from the others." + askDoctor
	case cabi.BadWrapper:
		return "a malformed wrapper: " + b.Flaw, "The object was not compiled for this HIP runtime, or was damaged after linking.\n" +
			"Rebuild it with this ROCm's compiler."
	case cabi.BadBundle:
		return "a malformed bundle: " + b.Flaw, "The .hip_fatbin section was cut, moved or removed, as strip, objcopy or patchelf can do,\n" +
			"or -fgpu-rdc objects were linked without their device code. Link the library again."
	case cabi.UnloadedKernel:
		return "a kernel whose library was unloaded", "The kernel's address was kept past dlclose.\n" +
			"Keep the library open, or load it with RTLD_NODELETE."
	case cabi.UnregisteredKernel:
		return "a kernel that was already unregistered", "Kernels are unregistered at exit or dlclose, and this launch comes later,\n" +
			"probably from a static destructor. Launch it before main returns."
	case cabi.StillRegistered:
		return "a library whose GPU code is still registered", "The runtime keeps pointers into the library, and takes the kernels of the next one\n" +
			"at this address for the old ones. Call __hipUnregisterFatBinary from the library's destructor,\n" +
			"or load it with RTLD_NODELETE." + askDoctor
	}
	panic(fmt.Sprint("registration problem ", b.Problem))
}
