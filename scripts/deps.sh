#!/bin/sh
# Usage: scripts/deps.sh GROUP...
# Installs what is missing for each group: build, run, demo, test, lint or bench.
# Packages come from apt, and from conda-forge where micromamba is on PATH.
# What the tests can skip is optional, except under CI=true.
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hsasan
required=''
optional=''
prefixes=''

say() { echo "deps.sh: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

do_without() {
	[ "${CI:-}" != true ] || die "$1"
	say "$1; what needs it will be skipped"
}

# AMD's own packages conflict with the distribution's.
have_vendor_rocm() { [ -x "${ROCM_PATH:-/opt/rocm}/bin/hipcc" ]; }
have_rocr() { ls "${ROCM_PATH:-/opt/rocm}"/lib/libhsa-runtime64.so* >/dev/null 2>&1; }

select_group() {
	case $1 in
	build)
		required="$required gcc libc6-dev"
		;;
	run)
		select_group build
		required="$required libunwind8"
		have_rocr || required="$required libhsa-runtime64-1"
		;;
	demo)
		select_group build
		required="$required g++ libunwind8"
		have_vendor_rocm || required="$required hipcc libamdhip64-dev libhsa-runtime-dev rocm-device-libs"
		;;
	test)
		select_group demo
		have_vendor_rocm || optional="$optional rocminfo libhsakmt-dev librocsparse-dev librocrand-dev"
		optional="$optional clang-15 clang-19 clang-tools-19 lld-19 llvm-19 libomp-19-dev libclang-rt-19-dev"
		optional="$optional gcc-12 gcc-12-offload-amdgcn libgomp-plugin-amdgcn1 libdrm-dev pkg-config"
		optional="$optional cmake make openmpi-bin libopenmpi-dev python3 python3-pytest git"
		prefixes="$prefixes rocm-6.3.3 device-libs libgomp"
		;;
	lint)
		required="$required shellcheck"
		prefixes="$prefixes lint"
		;;
	bench)
		select_group demo
		optional="$optional oclgrind ocl-icd-opencl-dev valgrind"
		prefixes="$prefixes rocm-6.3.3"
		;;
	*) die "unknown group '$1'; the groups are build, run, demo, test, lint and bench" ;;
	esac
}

not_installed() {
	for package; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package:amd64" "$package:all" 2>/dev/null)" = installed ] ||
			echo "$package"
	done | sort -u
}

available() { LC_ALL=C apt-cache policy "$1" | grep -q 'Candidate: [0-9]'; }

apt_get() {
	set -- env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 "$@"
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# shellcheck disable=SC2086 # the lists are split into package names
install_packages() {
	if ! have apt-get; then
		say "there is no apt here, so install the equivalents of these yourself:$required$optional"
		return
	fi
	required=$(not_installed $required | xargs)
	optional=$(not_installed $optional | xargs)
	[ -n "$required$optional" ] || return 0
	if [ "$(id -u)" != 0 ] && ! have sudo; then
		[ -z "$required" ] || die "there is no sudo here; as root, run: apt-get install $required $optional"
		do_without "there is no sudo here to install $optional"
		return
	fi

	apt_get update || say "apt-get update failed; trying the package lists that are here"
	for package in $required; do
		available "$package" ||
			die "apt has no $package; use Debian 12 or Ubuntu 24.04 (with universe), or later"
	done
	for package in $optional; do
		if available "$package"; then
			required="$required $package"
		else
			do_without "apt has no $package"
		fi
	done
	[ -n "$required" ] || return 0
	say "installing $required"
	apt_get install -y --no-install-recommends $required >/dev/null
}

# Usage: conda_prefix NAME FILE_THAT_IT_HOLDS PACKAGE...
conda_prefix() {
	name=$1 proof=$2
	shift 2
	[ ! -e "$cache/$name/$proof" ] || return 0
	if ! have micromamba; then
		do_without "$name comes from conda-forge, and micromamba is not on PATH"
		return
	fi
	say "installing $name into $cache"
	rm -rf "${cache:?}/$name"
	micromamba create -y -q -p "$cache/$name" --override-channels -c conda-forge "$@" >/dev/null || {
		rm -rf "${cache:?}/$name"
		do_without "micromamba could not install $name"
	}
}

install_prefixes() {
	for prefix in $prefixes; do
		case $prefix in
		rocm-6.3.3)
			[ -n "${HSASAN_TEST_ROCM6:-}" ] ||
				conda_prefix rocm-6.3.3 lib/libamdhip64.so rocr-runtime=6.3.3 hip-runtime-amd=6.3.3
			;;
		device-libs)
			[ -n "${HSASAN_TEST_DEVICE_LIBS:-}" ] ||
				conda_prefix device-libs lib/amdgcn/bitcode/ockl.bc --no-deps rocm-device-libs=6.4.3
			;;
		libgomp) conda_prefix libgomp lib/libgomp.so --no-deps libgomp=15.2.0 ;;
		lint) conda_prefix lint bin/golangci-lint golangci-lint=2.12.2 actionlint=1.7.12 ;;
		esac
	done
}

[ $# -gt 0 ] || die "usage: scripts/deps.sh build|run|demo|test|lint|bench ..."
[ "$(uname -sm)" = 'Linux x86_64' ] || die "hsasan needs Linux on x86-64"
have go || die "Go is not on PATH; see https://go.dev/doc/install"
for group; do select_group "$group"; done

install_prefixes &
conda=$!
install_packages
wait "$conda"
