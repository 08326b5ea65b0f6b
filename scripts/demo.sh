#!/bin/sh
# Usage: scripts/demo.sh
# Installs what is missing, builds hsasan, and shows it catching a kernel's off-by-one on the
# mock GPU. Exits 0 if the bug was reported at its source line.
set -eu

cd -- "$(dirname -- "$0")/.."
PATH=$PATH:${ROCM_PATH:-/opt/rocm}/bin
show() { printf '\n$ %s\n' "$*"; "$@"; }

scripts/deps.sh demo
show scripts/build.sh
show hipcc -g -O2 --offload-arch=gfx90a scripts/demo.hip -o build/demo
show build/hsasan run --device=mock -- build/demo 2>&1 | tee build/demo.log

line=$(grep -n 'one too far' scripts/demo.hip | cut -d: -f1)
if grep -q "SUMMARY: AddressSanitizer: heap-buffer-overflow .*demo.hip:$line" build/demo.log; then
	printf '\nhsasan caught the off-by-one at scripts/demo.hip:%s, with no GPU and no special build.\n' "$line"
else
	printf '\ndemo.sh: the off-by-one at scripts/demo.hip:%s was NOT reported.\n' "$line" >&2
	exit 1
fi
