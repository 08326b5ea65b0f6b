package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestMockGivesHIPTheSharedMemoryThatItNeeds(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "mock/shared_memory.hip")
		for _, options := range []string{"checks=1", "checks=0", "mock_checks=0", "mock_svm=1"} {
			runCases(t, program.Options(options), "managed_variable", "pins_with_one_start").Clean()
		}
	})
}

func TestMockSVMWithoutXNACK(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		api := rt.Build(t, "mock/hip_api.hip").Options("mock_svm=1", "mock_gpus=2")
		runCases(t, api, "managed", "managed_attributes", "host_memory", "copies", "every_gpu").Clean()

		program := rt.Build(t, "mock/shared_memory.hip").Options("mock_svm=1")
		unreachable := []string{"never_given_access"}
		if rt.HasROCr6() { // ROCr 5 pins without SVM
			runCases(t, program, "access_outlives_pin").Clean()
			unreachable = append(unreachable, "access_ends_with_mapping", "access_ends_when_replaced")
		}
		for _, name := range unreachable {
			program.Run(t, name).Report("wild-access").Summary("store")
		}
	})
}
