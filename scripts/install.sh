#!/bin/sh
# Usage: scripts/install.sh [--from BUILD_DIRECTORY] PREFIX
# Installs bin/hsasan, lib/libhsasan.so and include/hsasan.h. It builds them first unless
# --from names the output of scripts/build.sh. DESTDIR goes before PREFIX, for packagers.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
usage='usage: scripts/install.sh [--from BUILD_DIRECTORY] PREFIX'
die() { printf 'install.sh: %s\n' "$*" >&2; exit 2; }

built=''
if [ "${1:-}" = --from ] && [ $# -ge 2 ]; then
	built=$2
	shift 2
fi
case $#:${1:-} in
1:-h | 1:--help) echo "$usage"; exit ;;
1: | 1:-*) die "$usage" ;;
1:*) prefix=${DESTDIR:-}$1 ;;
*) die "$usage" ;;
esac

umask 022
for directory in "$prefix/bin" "$prefix/lib" "$prefix/include"; do
	if ! mkdir -p -- "$directory" 2>/dev/null || [ ! -w "$directory" ]; then
		die "cannot write to $directory. Choose a prefix of your own, such as ~/.local, or run:
    scripts/build.sh && sudo scripts/install.sh --from build '$1'"
	fi
done

if [ -z "$built" ]; then
	command -v go >/dev/null || die "Go is not on PATH. Install it, or give --from what scripts/build.sh built"
	built=$(mktemp -d)
	trap 'rm -rf "$built"' EXIT
	"$root/scripts/build.sh" "$built"
fi

# install replaces a file rather than write into it, so running programs keep their library.
install -m 755 -- "$built/hsasan" "$prefix/bin/hsasan"
install -m 644 -- "$built/libhsasan.so" "$prefix/lib/libhsasan.so"
install -m 644 -- "$root/cbridge/include/hsasan.h" "$prefix/include/hsasan.h"
printf 'Installed %s\n' "$prefix/bin/hsasan"
