package main

import (
	"fmt"
	"go/version"
	"os"
	"slices"
	"strings"
)

// testedReleases has the newest patch of each Go release that the guest tests have passed with, oldest first.
//
// The library rests on more of Go's internals than postlink can check: the order of its start-up,
// its signal handling, its poller's descriptors. A change there shows only in a user's program.
var testedReleases = []string{"go1.26.8"}

const untestedVariable = "HSASAN_UNTESTED_GO"

// isTested takes a version as Go gives it, such as "go1.26.3 X:experiment". Patches keep those internals.
func isTested(goVersion string) bool {
	goVersion, _, _ = strings.Cut(goVersion, " ")
	return slices.ContainsFunc(testedReleases, func(tested string) bool { return version.Lang(tested) == version.Lang(goVersion) })
}

func newestTested() string { return testedReleases[len(testedReleases)-1] }

// toolchainFor is a value of GOTOOLCHAIN with which the build works on a machine that has this Go.
func toolchainFor(goVersion string) string {
	if isTested(goVersion) {
		return "auto"
	}
	return newestTested()
}

func checkRelease(goVersion string) error {
	if isTested(goVersion) || os.Getenv(untestedVariable) == "1" {
		return nil
	}
	return fmt.Errorf("hsasan has not been tested with %s, and depends on the internals of Go's runtime.\n"+
		"Build again with GOTOOLCHAIN=%s in the environment, and Go will fetch that release.\n"+
		"To adopt the new release, run %s=1 scripts/test.sh, and add it to cbridge/postlink/release.go if that passes",
		goVersion, newestTested(), untestedVariable)
}
