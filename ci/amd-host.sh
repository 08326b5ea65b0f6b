#!/bin/sh
# Usage: ci/amd-host.sh [GO_TEST_FLAG...]
# Runs the test suite on this machine's AMD GPU. With no GPU it fails, rather than test the mock.
set -eu

die() { echo "amd-host.sh: $*" >&2; exit 1; }

[ -c /dev/kfd ] || die 'there is no AMD GPU here: /dev/kfd is missing'
if [ ! -r /dev/kfd ] || [ ! -w /dev/kfd ]; then
	die "$(id -un) cannot open /dev/kfd; add that user to the group $(stat -c %G /dev/kfd)"
fi
# CPUs are nodes of the topology too, with no SIMD units.
grep -qs '^simd_count [1-9]' /sys/class/kfd/kfd/topology/nodes/*/properties ||
	die 'there is no AMD GPU here: the amdgpu driver lists none'

HSASAN_TEST_DEVICE=real exec "$(dirname -- "$0")/../scripts/test.sh" "$@"
