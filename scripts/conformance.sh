#!/bin/sh
# Usage: scripts/conformance.sh [SEED] [ARCH] [FLAG...] [HSASAN_OPTION...]
# Installs the ROCm libraries' own tests, and runs a sample of them on the mock device.
# --help lists the flags, and docs/conformance.md gives the method.
set -eu

HSASAN_CHECKOUT=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
build=$HSASAN_CHECKOUT/build

"$HSASAN_CHECKOUT/scripts/deps.sh" build
[ -n "${HSASAN_TEST_BUILD:-}" ] || "$HSASAN_CHECKOUT/scripts/build.sh"
go build -C "$HSASAN_CHECKOUT" -trimpath -buildvcs=false -o "$build/conformance/runner" ./ci/internal/conformance

export HSASAN_CHECKOUT HSASAN_TEST_BUILD="${HSASAN_TEST_BUILD:-$build}"
exec "$build/conformance/runner" "$@"
