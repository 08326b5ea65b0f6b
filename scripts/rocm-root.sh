#!/bin/sh
# Makes and enters Debian roots that hold a current ROCm and its own compiler. RELEASE is 6.4 or 7.2.
#
#   rocm-root.sh check                       fails, and prints why, if this machine cannot have roots
#   rocm-root.sh path RELEASE                prints where the root is, or would be
#   rocm-root.sh create RELEASE              makes it unless it is there; needs mmdebstrap
#   rocm-root.sh install RELEASE PACKAGE...  adds those that it lacks
#   rocm-root.sh run RELEASE COMMAND...      becomes COMMAND inside it, with this environment
#
# COMMAND sees these under their own names: the current directory, the checkout, hsasan's cache,
# /tmp, TMPDIR, and the directories in HSASAN_ROOT_SHARE, which colons separate.
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hsasan
self=$(realpath -- "$0")

say() { echo "rocm-root.sh: $*" >&2; }
die() { say "$@"; exit 1; }
usage() { sed -n '2,11s/^# \{0,1\}//p' "$self" >&2; exit 2; }

check() {
	if [ "$(id -u)" != 0 ]; then
		echo 'only the root user can make or enter a Debian root'
	elif ! unshare --mount mount --rbind /proc /proc 2>/dev/null; then
		echo 'mount namespaces are not allowed here (a container needs --privileged)'
	else
		return 0
	fi
	return 1
}

select_release() {
	release=$1 root=$cache/roots/$1
	case $release in
	6.4) suite=forky packages_from=forky ;;
	7.2) suite=sid packages_from=experimental ;;
	*) die "there is no root for '$release'; the releases are 6.4 and 7.2" ;;
	esac
}

# A root takes its name only once it is whole.
require_root() { [ -d "$root" ] || die "there is no root for ROCm $release; run scripts/deps.sh rocm-$release"; }

share() {
	case $1 in / | /usr | /usr/bin | /usr/sbin | /usr/lib | /usr/lib/* | /etc | /etc/* | /var) return ;; esac
	# shellcheck disable=SC3013 # dash has -ef
	[ "$1" -ef "$root$1" ] || mount --bind -o X-mount.mkdir "$1" "$root$1"
}

# This runs in a mount namespace of its own, so nothing stays mounted, and deleting a root is safe.
enter() {
	for directory in /dev /proc /sys; do mount --rbind "$directory" "$root$directory"; done
	here=$PWD
	set -f
	IFS=:
	# shellcheck disable=SC2086 # the list is split at its colons
	for directory in /tmp "${self%/*/*}" "$cache" ${HSASAN_ROOT_SHARE:-} "${TMPDIR:-/tmp}" "$here"; do
		[ -d "$directory" ] || continue
		cd -P -- "$directory"
		share "$PWD"
		case $directory in /*) share "$directory" ;; esac # its other name, through a symbolic link
		cd -- "$here"
	done
	unset IFS ROCM_PATH HIP_PATH LD_LIBRARY_PATH
	export PATH=/usr/sbin:/usr/bin:/sbin:/bin
	exec chroot "$root" env --chdir="$here" -- "$@"
}

apt_get() {
	unshare --mount "$self" enter "$root" env DEBIAN_FRONTEND=noninteractive LC_ALL=C \
		apt-get -qq -o DPkg::Lock::Timeout=600 -o Acquire::Retries=3 "$@"
}

installed() {
	[ "$(dpkg-query --admindir="$root/var/lib/dpkg" -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

install() {
	missing=''
	for package; do installed "$package" || missing="$missing $package"; done
	[ -n "$missing" ] || return 0
	say "installing$missing for ROCm $release"
	apt_get update || say 'apt-get update failed; trying the package lists that are there'
	# shellcheck disable=SC2086 # the list is split into package names
	apt_get install -y --no-install-recommends -t "$packages_from" $missing >/dev/null
	apt_get clean
}

create() {
	[ ! -d "$root" ] || return 0
	mkdir -p "$cache/roots"
	exec 9>"$root.lock"
	flock 9
	[ ! -d "$root" ] || return 0 # another process has just made it
	command -v mmdebstrap >/dev/null || die "mmdebstrap is missing; run scripts/deps.sh rocm-$release"
	say "making a Debian $suite root for ROCm $release in $root"
	whole=$root root=$root.partial
	rm -rf --one-file-system "$root"

	# The root's apt follows the machine's own setting for the age of package lists.
	check_age=true
	eval "$(apt-config shell check_age Acquire::Check-Valid-Until)"
	unshare --mount mmdebstrap --quiet --mode=root --variant=apt \
		--aptopt="Acquire::Check-Valid-Until \"$check_age\"" \
		--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/man/*' \
		"$suite" "$root" ${HSASAN_DEBIAN_MIRROR:+"$HSASAN_DEBIAN_MIRROR"}
	[ "$packages_from" = "$suite" ] || sed -i "p; s/ $suite / $packages_from /" "$root/etc/apt/sources.list"
	install g++ hipcc libamdhip64-dev libhsa-runtime-dev rocminfo

	found=$(dpkg-query --admindir="$root/var/lib/dpkg" -W -f '${Version}' libhsa-runtime-dev)
	case $found in "$release".*) ;; *) say "Debian $packages_from has moved on: the root for $release holds ROCm $found" ;; esac
	mv "$root" "$whole"
}

[ $# -gt 0 ] || usage
verb=$1
shift
case $verb:$# in
check:0) check ;;
path:1) select_release "$1"; echo "$root" ;;
create:1)
	select_release "$1"
	reason=$(check) || die "$reason"
	create
	;;
install:[01] | run:[01]) usage ;;
install:*)
	select_release "$1"
	shift
	require_root
	install "$@"
	;;
run:*)
	select_release "$1"
	shift
	require_root
	exec unshare --mount "$self" enter "$root" "$@"
	;;
enter:*) root=$1; shift; enter "$@" ;;
*) usage ;;
esac
