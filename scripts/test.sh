#!/bin/sh
# Usage: scripts/test.sh [GO_TEST_FLAG...]
# Installs what is missing, and runs every test. See docs/testing.md.
set -eu

cd -- "$(dirname -- "$0")/.."
PATH=$PATH:${ROCM_PATH:-/opt/rocm}/bin:${XDG_CACHE_HOME:-$HOME/.cache}/hsasan/lint/bin
export GOFLAGS="${GOFLAGS:-} -trimpath -buildvcs=false"

scripts/deps.sh test
scripts/build.sh

# The end-to-end tests run the product in other processes, where the race detector cannot see.
raced=$(go list ./... | grep -v '/ci/e2e$')
# Some tests are left out of race builds, which change allocation counts and the memory layout, or are cut short there.
unraced=$(grep -rlE --include='*_test.go' '^//go:build.*!race|\.Brief\(\)' . | sed 's|/[^/]*$||' | sort -u)

# Go's test cache does not see the product or the compilers, hence -count=1.
status=0
# shellcheck disable=SC2086 # the lists are split into packages
{
	go test -count=1 -race -timeout 30m $raced "$@" || status=1
	go test -count=1 -timeout 30m ./ci/e2e $unraced "$@" || status=1
}
exit $status
