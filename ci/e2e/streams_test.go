package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

const streamRace, freeWhileInUse = "stream-race", "free-while-in-use"

func streamsProgram(t *testing.T, rt harness.Runtime) harness.Program {
	t.Helper()
	harness.MockOnly(t)
	return rt.Build(t, "streams.hip", "-I"+filepath.Join(harness.Root(t), "cbridge", "include")).Options("mock_gpus=2")
}

func forCurrentReleases(t *testing.T, test func(*testing.T, harness.Program)) {
	t.Helper()
	t.Parallel()
	for _, rt := range []harness.Runtime{harness.ROCm64(), harness.ROCm72()} {
		t.Run(rt.Name, func(t *testing.T) {
			t.Parallel()
			test(t, streamsProgram(t, rt))
		})
	}
}

// racesOfCalls are those that need no kernel's footprint.
func racesOfCalls() []plantedBug {
	return []plantedBug{
		planted("copies", streamRace, 0, "copy vs copy", "READ of size 4", "16380 bytes inside of", "Call hipEventRecord on stream 1", "hipStreamWaitEvent on stream 2"),
		planted("interleaved", streamRace, 0, "fill vs fill", "28 bytes inside of"),
		planted("threads", streamRace, 0, "in stream 1", "in stream 2"),
		planted("malloc_async", streamRace, allocated, "Previous ALLOCATION"),
		planted("pool_free", freeWhileInUse, 0, "Before hsasan_pool_free, call hipStreamSynchronize on stream 1"),
		planted("pool_reuse", streamRace, 0),
	}
}

const correctOrders = "unlocked_threads,waits,polling,handovers,neighbours,forked,pools,held_frees"

func TestStreamRaces(t *testing.T) {
	forCurrentReleases(t, func(t *testing.T, program harness.Program) {
		program = program.Options("detect_races=1")
		checkGoingOn(t, program, append(racesOfCalls(),
			planted("kernels", streamRace, noSummary|launched, "kernel vs kernel", "READ of size 16384", "in stream 2 (", "Previous WRITE", "in stream 1 ("),
			planted("lookups", streamRace, 0, "fill vs kernel", "in look_up"),
			planted("recorded_too_soon", streamRace, 0, "fill vs kernel"),
			planted("null_stream", streamRace, 0, "in the null stream", "hipStreamNonBlocking"),
			planted("per_thread", streamRace, 0, "in the per-thread stream of T0"),
			planted("symbol", streamRace, 0, "global variable 'factor'"),
			planted("atomics", streamRace, 0, "Previous ATOMIC UPDATE"),
			planted("kernel_flags", streamRace, noSummary|launched),
			planted("values", streamRace, 0),
			planted("devices", streamRace, 0, "device 1", "different devices"),
			planted("foreign_memory", streamRace, 0, "copy vs kernel"),
			planted("shared_event", streamRace, 0, "fill vs kernel"),
			planted("free_async", streamRace, allocated, "FREE of size", "free vs kernel"),
			planted("unmap", freeWhileInUse, 0, "Before hipMemUnmap"),
			planted("graph_branches", streamRace, 0, "in a graph on stream 3", "No path of the graph", "replayed by"),
			planted("graph_and_stream", streamRace, 0),
			planted("graph_updated", streamRace, 0, "fill vs copy"),
			planted("node_disabled", streamRace, 0, "fill vs copy"),
			planted("child_graph", streamRace, 0, "fill vs copy"),
			planted("read_too_soon", streamRace, 0, "host access vs copy", "call hipStreamSynchronize on stream 1"),
			planted("word_read_too_soon", streamRace, 0),
			planted("source_changed", streamRace, 0, "WRITE of size 4", "Previous READ"),
			planted("registered", streamRace, 0, "pinned by thread"),
			planted("registered_block", streamRace, 0),
			planted("managed", streamRace, allocated, "host access vs kernel"),
			planted("managed_pointers", streamRace, 0),
			planted("managed_variable", streamRace, 0, "global variable 'tally'"),
			planted("written_to_a_file", streamRace, 0),
		)...)
		program.Run(t, correctOrders).Clean().Prints("finished")
		program.Options("mock_svm=1").Run(t, "managed,managed_variable,registered,"+correctOrders).Clean().Prints("finished")
	})
}

func TestStreamRacesOnARealGPU(t *testing.T) {
	forCurrentReleases(t, func(t *testing.T, program harness.Program) {
		program = program.Options("detect_races=1", "mock_checks=0", "halt_on_error=0")
		bugs := racesOfCalls()
		program.Run(t, caseNames(bugs)+","+correctOrders).NoReport().Exits(0).Prints("finished")
		// Nothing is guessed from a kernel's arguments.
		run := program.Run(t, caseNames(bugs)+",kernels,free_async,managed", "bug").Exits(1).Prints("finished")
		require.Len(t, run.Reports(), len(bugs), run.String())
		for i, report := range run.Reports() {
			bugs[i].describes(report)
		}
	})
}

func TestStreamRaceReportsNameBothSides(t *testing.T) {
	t.Parallel()
	program, jsonPath, sarifPath := writingFiles(t, streamsProgram(t, harness.ROCm72()).Options("thorough=1"))
	program.Run(t, "kernels", "bug").Report(streamRace).
		Summary("load").Stack("^Previous WRITE", "store").Launched("kernels_launched").Launched("kernels_first").Allocated("buffers")
	records := jsonRecords(t, jsonPath)
	require.Equal(t, streamRace, records[0].Kind)
	require.Contains(t, records[0].Stream, "stream 2")
	require.Contains(t, records[0].Previous[0].Stream, "stream 1")
	require.Contains(t, readText(t, sarifPath), `"stream-race"`)

	for _, rule := range []string{"stream-race:^set", "stream-race:^add"} {
		program.Options("suppressions="+writeText(t, filepath.Join(t.TempDir(), "rules"), rule, 0o644)).Run(t, "kernels", "bug").NoReport().Exits(0)
	}
}

func TestFreesAndGraphsFollowStreamOrderByDefault(t *testing.T) {
	forCurrentReleases(t, func(t *testing.T, program harness.Program) {
		program.Run(t, "held_frees,replay_after_free").Clean().Prints("finished")
		program.Run(t, "kernels,read_too_soon", "bug").Clean()
		program.Run(t, "replay_after_free", "bug").Report("heap-use-after-free").
			Summary("replay_after_free").Freed("replay_after_free_freed").Launched("node")
	})
}

func TestStreamRacesUnderHSA(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "streams_hsa.c").Options("detect_races=1")
		program.Run(t, "gated").Clean()
		checkGoingOn(t, program,
			planted("dependency", streamRace, noSummary, "copy vs copy", "wait for the completion signal"),
			planted("read_too_soon", streamRace, 0, "in an HSA copy"))
	})
}

func TestStreamRacesUnderOpenMP(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	fixture := offloadFixture(t, harness.Default(), "LLVM")
	fixture.Sources = []string{"streams_offload.c"}
	program := harness.Default().BuildFixture(t, fixture).Options("detect_races=1")
	program.Run(t, "depend,halves").Clean().Prints("finished")
	program.Run(t, "depend", "bug").Report(streamRace).Stack("READ", "load").Stack("WRITE", "store").Says("depend clause")
}
