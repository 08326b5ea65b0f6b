#!/bin/sh
# Usage: scripts/bench.sh [PATTERN]
# Prints the figures of docs/performance.md, or those of the benchmarks that match PATTERN.
# All of them take about half an hour, on a machine that should be otherwise idle.
set -eu

cd -- "$(dirname -- "$0")/.."
PATH=$PATH:${ROCM_PATH:-/opt/rocm}/bin

scripts/deps.sh bench
go test -trimpath -buildvcs=false -timeout 0 -run '^$' -bench "${1:-.}" -benchtime 1x ./ci/bench
