#!/bin/sh
# Usage: scripts/build.sh [OUTPUT_DIRECTORY]
# Builds libhsasan.so and hsasan, into build/ unless told otherwise.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
mkdir -p -- "${1:-$root/build}"
out=$(CDPATH='' cd -- "${1:-$root/build}" && pwd)
cd "$root"

# Go's cache does not see the linker's input files, so their checksum joins the flags.
checksum=$(cat cbridge/defer.ld cbridge/exports.map | cksum | tr ' ' -)

# The linker runs in a temporary directory, so it needs absolute paths.
linker="-T \"$root/cbridge/defer.ld\" -Xlinker \"--version-script=$root/cbridge/exports.map\""
linker="$linker -Wl,-z,nodelete -Wl,-Bsymbolic-functions -Wl,-soname,libhsasan.so -Wl,--wrap=sigaction"
# Our own calls must reach the program's allocator if it has one, such as a static ASan's.
for function in malloc calloc realloc free memalign aligned_alloc posix_memalign; do
	linker="$linker -Wl,--export-dynamic-symbol=$function"
done

go run -trimpath -buildvcs=false ./cbridge/postlink -check
CGO_ENABLED=1 go build -trimpath -buildvcs=false -buildmode=c-shared -o "$out/libhsasan.so" \
	-ldflags "-X main.linkerInputs=$checksum -extldflags '$linker'" \
	./cbridge
rm -f "$out/libhsasan.h"
go run -trimpath -buildvcs=false ./cbridge/postlink "$out/libhsasan.so"

go build -trimpath -buildvcs=false -o "$out/hsasan" ./cmd/hsasan
