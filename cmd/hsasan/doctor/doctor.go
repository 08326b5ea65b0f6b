// Package doctor says whether a machine, and a program, are ready for the sanitizer.
// It only reads files: it runs none of the program, and loads no GPU runtime.
package doctor

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/options"
)

// Machine is what the doctor reads of the system.
type Machine struct {
	Files       fs.FS                   // the root directory, for /dev, /proc and /sys
	Access      func(path string) error // tries read and write permission
	Getenv      func(name string) string
	FindLibrary func(name string) string // "" if the loader would not find it
	Limit       func(resource int) uint64

	Library      string // the path of libhsasan.so
	LibraryError error
}

// ThisMachine is the real system. The caller fills in Library.
func ThisMachine() Machine {
	return Machine{
		Files:       os.DirFS("/"),
		Access:      func(path string) error { return unix.Access(path, unix.R_OK|unix.W_OK) },
		Getenv:      os.Getenv,
		FindLibrary: func(name string) string { return codeobject.FindLibrary(name, os.Getenv) },
		Limit: func(resource int) uint64 {
			limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
			_ = unix.Getrlimit(resource, &limit) // it fails only for an unknown resource
			return limit.Cur
		},
	}
}

// examination is one run of the doctor.
type examination struct {
	Diagnosis
	machine Machine
	options options.Options
	program program // empty if none was named

	gpus    []gpu // the real ones that a run would use; none means the mock
	runtime runtimeVersion
}

// Examine checks the machine and, unless its path is empty, a program. The error is for a program
// that cannot be read at all.
func Examine(machine Machine, o options.Options, path string) (*Diagnosis, error) {
	e := &examination{machine: machine, options: o}
	if path != "" {
		var err error
		if e.program, err = readProgram(path, machine.Getenv); err != nil {
			return nil, err
		}
	}

	e.section("Machine")
	e.checkDevice()
	e.checkOverride()
	e.checkRuntimes()
	e.checkXNACK()
	e.checkAddressSpace()
	e.checkSanitizer()

	if path != "" {
		e.section("Program " + path)
		e.checkFiles()
		e.listCode()
		e.checkTargets()
		e.checkInstructions()
		e.checkRuntimeCopies()
		e.checkRegistrationSymbols()
	}
	return &e.Diagnosis, nil
}
