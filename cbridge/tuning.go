package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

// These variables are for measuring the executor; see docs/performance.md. Results do not depend on them.
const (
	vectorsVariable = "HSASAN_MOCK_VECTORS"
	profileVariable = "HSASAN_MOCK_PROFILE"
)

func chooseTuning() *compute.Tuning {
	return &compute.Tuning{Vectors: chooseVectors(strings.TrimSpace(getenv(vectorsVariable))), Profile: openProfile(getenv(profileVariable))}
}

func chooseVectors(name string) jit.Vectors {
	for _, vectors := range []jit.Vectors{jit.NoVectors, jit.AVX2, jit.AVX512} {
		if strings.EqualFold(name, vectors.String()) {
			return min(vectors, jit.Widest())
		}
	}
	if name != "" {
		sink.Notice("ignoring %s=%s: it may be portable, AVX2 or AVX512", vectorsVariable, name)
	}
	return jit.Widest()
}

func openProfile(path string) *compute.Profile {
	const appending = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if path == "" {
		return nil
	}
	times, err := os.OpenFile(path, appending, 0o600)
	if err != nil {
		sink.Notice("ignoring %s: %v", profileVariable, err)
		return nil
	}
	profile := &compute.Profile{Times: times}
	if getenv("PERF_BUILDID_DIR") == "" { // which perf sets for what it runs
		return profile
	}
	// perf looks nowhere else. A file that is there already is not ours to write to.
	if symbols, err := os.OpenFile(fmt.Sprintf("/tmp/perf-%d.map", os.Getpid()), appending|os.O_EXCL, 0o600); err == nil {
		profile.Symbols = symbols
	}
	return profile
}
