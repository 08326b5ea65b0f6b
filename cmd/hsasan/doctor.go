package main

import (
	"errors"
	"os"

	"github.com/hsasan/hsasan/cmd/hsasan/doctor"
)

func doctorHelp() string {
	return "\n" + wrap("", "PROGRAM may also be a shared library, an object file or a code object. None of it is run. "+
		"The options are those of \"hsasan run\"; --device and --mock-arch say which GPU to check for.") +
		"\n" + wrap("", "The exit status is 1 if something stops a run from starting, 2 if PROGRAM cannot be read, "+
		"and otherwise 0, with or without warnings.")
}

func doctorCommand(arguments []string) (int, error) {
	settings, program, err := parseDoctorArguments(arguments)
	if err != nil {
		return statusUsage, err
	}
	o, err := exportOptions(settings)
	if err != nil {
		return statusUsage, err
	}
	if program != "" {
		if program, err = findSubject(program); err != nil {
			return statusUsage, err
		}
	}
	machine := doctor.ThisMachine()
	machine.Library, machine.LibraryError = findLibrary()
	diagnosis, err := doctor.Examine(machine, o, program)
	if err != nil {
		return statusUsage, err
	}
	if err := diagnosis.Write(os.Stdout); err != nil {
		return statusOwnFailure, err
	}
	if diagnosis.Count(doctor.Error) > 0 {
		return statusFindings, nil
	}
	return 0, nil
}

// findSubject prefers a file in this directory to one on PATH, since it is only going to be read.
func findSubject(name string) (string, error) {
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		return name, nil
	}
	return findProgram(name)
}

func parseDoctorArguments(arguments []string) (settings []string, program string, err error) {
	settings, files, err := parseOptions(arguments, anywhere)
	if err != nil {
		return nil, "", err
	}
	switch len(files) {
	case 0:
		return settings, "", nil
	case 1:
		return settings, files[0], nil
	}
	return nil, "", errors.New("doctor takes one program, without its arguments")
}
