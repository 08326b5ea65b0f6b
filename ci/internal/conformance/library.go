package main

import "context"

// A library is one project whose own tests are sampled.
type library struct {
	name     string
	release  string   // of ROCm: the Debian root that it is installed in
	packages []string // Debian's
	// code holds patterns for files in the root, each of which must have code for the architecture.
	// It is empty for a library that compiles its kernels at run time.
	code  []string
	quota int     // tests in the default sample
	limit float64 // on a test's size
	// list returns the tests that the sample is drawn from, in the order that their programs run them.
	list func(context.Context, *workspace) ([]test, error)
}

var libraries = []*library{&rocSOLVER, &rocBLAS, &rocPRIM, &miopen, &llamaCpp, &rocSPARSE, &rocFFT, &hipBLASLt}

func libraryNames() []string {
	var names []string
	for _, library := range libraries {
		names = append(names, library.name)
	}
	return names
}

// A test is one case of a library's test program.
type test struct {
	name    string  // as its program knows it
	routine string  // what it tests; the sample is spread over these
	size    float64 // an estimate of its work from its parameters, in its library's own unit
	program *program
}

// A program is an executable in a root, with what it needs to list or run tests.
type program struct {
	path        string
	arguments   []string
	environment []string
	dialect     dialect
}

// A dialect is how a test program is told what to run, and how it tells what happened.
type dialect interface {
	// selection returns the arguments that run these tests.
	selection(names []string) []string
	// parse reads one line of output.
	parse(line string) (event, bool)
	// style says how the program's output marks tests off.
	style() style
}

type style int

const (
	announcesTests    style = iota // a line opens each test, and another gives its outcome
	reportsAfterwards              // a line gives each outcome, in the order of the listing
	oneTestEach                    // a process is one test, which may give several outcomes
)

// An event is the start or the end of a test.
type event struct {
	test    string
	outcome outcome // running at the start
}

const (
	testPrograms    = "/usr/libexec/rocm/"
	systemLibraries = "/usr/lib/x86_64-linux-gnu/"
)
