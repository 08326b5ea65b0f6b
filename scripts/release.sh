#!/bin/sh
# Usage: scripts/release.sh [--from BUILD_DIRECTORY] [OUTPUT_DIRECTORY]
# Writes a tarball, a Debian package and their checksums, into dist/ unless told otherwise.
# They run on this machine's glibc or a later one, so build them on the oldest that is to be served.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
die() { printf 'release.sh: %s\n' "$*" >&2; exit 2; }
command -v dpkg-deb >/dev/null || die 'dpkg-deb is missing; it is in the package dpkg'

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

built=''
if [ "${1:-}" = --from ] && [ $# -ge 2 ]; then
	built=$2
	shift 2
fi
case $#:${1:-} in
0: | 1:[!-]*) ;;
*) die 'usage: scripts/release.sh [--from BUILD_DIRECTORY] [OUTPUT_DIRECTORY]' ;;
esac
mkdir -p -- "${1:-$root/dist}"
out=$(CDPATH='' cd -- "${1:-$root/dist}" && pwd)
if [ -z "$built" ]; then
	built=$work/build
	"$root/scripts/build.sh" "$built"
fi

prefix=$work/package/usr
DESTDIR='' "$root/scripts/install.sh" --from "$built" "$prefix" >/dev/null
version=$("$prefix/bin/hsasan" version | cut -d' ' -f2)
tarball=hsasan-$version-linux-amd64
package=hsasan_${version}_amd64.deb

manual=$prefix/share/doc/hsasan
mkdir -p "$manual"
cp -R "$root/README.md" "$root/docs" "$manual"

# The licences of the Go code that is linked in ask to travel with it.
{
	echo "Go $(go env GOROOT)"
	go -C "$root" list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cbridge ./cmd/hsasan
} | sort -u | while read -r module directory; do
	for licence in "$directory"/LICENSE*; do
		[ ! -f "$licence" ] || { printf '\n==== %s\n\n' "$module" && cat "$licence"; }
	done
done >"$manual/THIRD-PARTY-LICENSES"

tar -C "$work/package" --sort=name --owner=0 --group=0 --transform "s|^usr|$tarball|" -czf "$out/$tarball.tar.gz" usr

glibc=$(objdump -p "$prefix/lib/libhsasan.so" "$prefix/bin/hsasan" | sed -n 's/.* GLIBC_\([0-9]\)/\1/p' | sort -V | tail -n 1)
mkdir "$work/package/DEBIAN"
cat >"$work/package/DEBIAN/control" <<CONTROL
Package: hsasan
Version: $version
Architecture: amd64
Section: devel
Priority: optional
Maintainer: The hsasan maintainers
Installed-Size: $(du -sk "$prefix" | cut -f1)
Depends: libc6 (>= $glibc)
Recommends: libunwind8, libhsa-runtime64-1 | hsa-rocr
Description: AddressSanitizer for AMD GPU programs
 Finds overflows, uses after free and other memory bugs in HIP, HSA and OpenMP
 offload programs, with no rebuild, on a GPU or on a mock one.
CONTROL
dpkg-deb --root-owner-group -Zgzip --build "$work/package" "$out/$package" >/dev/null

cd "$out"
sha256sum "$tarball.tar.gz" "$package" >SHA256SUMS
printf '%s\n' "$out/$tarball.tar.gz" "$out/$package"
