package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/ci/harness"
)

const badRegistration = "bad-registration"

type registrationBug struct {
	name, marker string
	texts        []string
}

func badHandles(prefix string) []registrationBug {
	return []registrationBug{
		{"null_kernel", "kernel", []string{prefix + "RegisterFunction", "null", "saxpy(float*)", "by_hand", "hsasan doctor"}},
		{"null_variable", "variable", []string{prefix + "RegisterVar", "null", "counter"}},
		{"null_managed", "", []string{prefix + "RegisterManagedVar", "null", "shared"}},
		{"null_unregister", "unregister", []string{prefix + "UnregisterFatBinary", "null"}},
		{"unknown_kernel", "kernel", []string{"unknown", "saxpy(float*)"}},
		{"stale_kernel", "kernel", []string{"already unregistered", "saxpy(float*)"}},
		{"stale_unregister", "unregister", []string{"already unregistered"}},
	}
}

func requireRegistrationBugs(t *testing.T, program harness.Program, bugs []registrationBug) {
	t.Helper()
	for _, bug := range bugs {
		report := program.Run(t, bug.name).Report(badRegistration).Says(bug.texts...)
		if bug.marker != "" {
			report.Summary(bug.marker)
		}
	}
}

func TestRegistrationHandles(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "registration/by_hand.c")
		for _, name := range []string{"correct", "shared_bundle", "bundle_on_the_heap"} {
			program.Run(t, name).Clean().Prints("returned")
		}
		requireRegistrationBugs(t, program, append(badHandles("__hip"),
			registrationBug{"late_launch", "late-launch", []string{"hipLaunchKernel", "saxpy(float*)", "static destructor"}}))
		program.Options("halt_on_error=0").Run(t, "null_managed").Prints("returned").Report(badRegistration)
	})
}

func TestRegistrationOfMalformedCode(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "registration/by_hand.c")
		requireRegistrationBugs(t, program, []registrationBug{
			{"null_wrapper", "bundle", []string{"malformed wrapper", "not readable"}},
			{"wild_wrapper", "bundle", []string{"malformed wrapper", "not readable"}},
			{"wrapper_magic", "bundle", []string{"malformed wrapper", "0x466243b1", "CUDA"}},
			{"wrapper_version", "bundle", []string{"malformed wrapper", "version 9"}},
			{"null_bundle", "bundle", []string{"malformed bundle", "not readable"}},
			{"bundle_magic", "bundle", []string{"malformed bundle", "magic", "by_hand"}},
			{"bundle_count", "bundle", []string{"malformed bundle", "entries"}},
			{"bundle_id", "bundle", []string{"malformed bundle", "past the end"}},
			{"bundle_entry", "bundle", []string{"malformed bundle", "past the end"}},
			{"compressed_size", "bundle", []string{"malformed bundle", "past the end"}},
		})
		// The calls that follow a refused wrapper are not further bugs.
		program.Options("halt_on_error=0").Run(t, "wrapper_version").Prints("returned").Report(badRegistration)
	})
}

func TestRegistrationAcrossDlclose(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		library := harness.Fixture{Sources: []string{"registration/kernels.hip"}, Shared: true}
		first := rt.BuildFixture(t, library).Path
		library.Flags = []string{"-DSECOND"}
		loader := rt.Build(t, "registration/loader.c").Env("FIRST="+first, "SECOND="+rt.BuildFixture(t, library).Path)

		loader.Run(t, "cycles").Clean()
		loader.Run(t, "unload_another").Clean()
		loader.Run(t, "launch_after_unload").Report(badRegistration).Summary("launch").Says("fetch_answer(int*)", first, "dlclose")

		forgetful := rt.BuildFixture(t, harness.Fixture{
			Sources: []string{"registration/kernels.hip", "registration/forgetful.c"}, Shared: true,
			LinkFlags: []string{"-Wl,--wrap=__hipUnregisterFatBinary"},
		}).Path
		loader.Env("FIRST="+forgetful, "FORGET=1").Run(t, "cycles").Report(badRegistration).Summary("unload").Says("still registered", forgetful)

		// Had registering started Go, there would be threads, and the child would go unchecked.
		loader.Run(t, "fork_after_registration").Prints("1 thread").Report(badRegistration).Summary("launch")

		// Here HIP itself comes and goes with the library, outside the global scope.
		rt.Build(t, "guest/host.c").Run(t, first).Clean()
	})
}

func TestRegistrationOfSeparableCode(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		rt.BuildFixture(t, harness.Fixture{
			Sources: []string{"registration/separable.hip", "registration/kernels.hip"}, Flags: []string{"-fgpu-rdc"},
			Linker: "hipcc",
		}).Run(t).Clean().Prints("84")
	})
}

func TestRegistrationOfThousandsOfKernels(t *testing.T) {
	t.Parallel()
	harness.Debian().Require(t)
	matches, _ := filepath.Glob(harness.Debian().LibraryDirectory() + "/librocsparse.so.?")
	if len(matches) == 0 {
		harness.Missing(t, "rocSPARSE")
	}
	harness.Debian().Build(t, "registration/loader.c").Env("FIRST="+matches[0]).Run(t, "only_load").Clean().Prints("1 thread")
}

func TestRegistrationWithCUDA(t *testing.T) {
	t.Parallel()
	rt := harness.Default()
	const runtime, user = "registration/cudart.c", "registration/cuda_library.c"
	shared := func(flag string, libraries []harness.Program, sources ...string) harness.Program {
		return rt.BuildFixture(t, harness.Fixture{Sources: sources, Shared: true, Flags: strings.Fields(flag), Libraries: libraries})
	}
	cudart, host := []harness.Program{shared("", nil, runtime)}, rt.Build(t, "guest/host.c")

	t.Run("dynamic", func(t *testing.T) {
		program := rt.BuildFixture(t, harness.Fixture{Sources: []string{"registration/by_hand.c"}, Flags: []string{"-DCUDA"}, Libraries: cudart})
		program.Run(t, "correct").Clean().Prints("kernel _Z5saxpyPf -1", "variable counter 4")
		requireRegistrationBugs(t, program, badHandles("__cuda"))
		host.Run(t, shared("", cudart, user).Path).Clean().Prints("kernel scale -1 0x10")
	})
	t.Run("static", func(t *testing.T) {
		// The libraries stay loaded, and each has a runtime of its own.
		var copies []string
		for _, flag := range []string{"-DCOPY=1", "-DCOPY=2", "-fvisibility=hidden"} {
			copies = append(copies, shared(flag+" -Wl,-z,nodelete", nil, user, runtime).Path)
		}
		assert.Equal(t, slices.Repeat([]string{"kernel scale -1 0x10\n"}, 3), slices.Collect(strings.Lines(host.Run(t, copies...).Clean().Stdout)))
		host.Markers(shared("", cudart, user)).Env("FOREIGN=yes").Run(t, copies[:2]...).
			Report(badRegistration).Summary("library-kernel").Says("another copy", "scale", copies[0], copies[1])
	})
	t.Run("absent", func(t *testing.T) {
		rt.Build(t, "registration/optional_cuda.c").Run(t).Clean().Prints("done")
	})
}
