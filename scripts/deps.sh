#!/bin/sh
# Usage: scripts/deps.sh GROUP...
# Installs what is missing for each group: build, run, demo, test, lint, bench, rocm-6.4 or rocm-7.2.
# Packages come from apt, and from conda-forge where micromamba is on PATH.
# ROCm 6.4 and 7.2 go into Debian roots, which rocm-root.sh makes.
# What the tests can skip is optional, except under CI=true.
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hsasan
required=''
optional=''
prefixes=''
roots=''
test_roots=false
bench_roots=false
rocm_root=$(dirname -- "$0")/rocm-root.sh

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

# Usage: select_root RELEASE WHAT_TO_DO_IF_IT_CANNOT_BE_HAD
select_root() {
	if ! reason=$("$rocm_root" check); then
		$2 "ROCm $1 needs a Debian root, and $reason"
		return
	fi
	if [ ! -d "$("$rocm_root" path "$1")" ]; then
		have apt-get || { $2 "ROCm $1 needs a Debian root, and there is no apt here"; return; }
		required="$required mmdebstrap debian-archive-keyring"
	fi
	case $roots in *" $1"*) ;; *) roots="$roots $1" ;; esac
}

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
		have_vendor_rocm || required="$required hipcc libamdhip64-dev libhsa-runtime-dev"
		;;
	test)
		select_group demo
		have_vendor_rocm || optional="$optional rocminfo rocm-smi libhsakmt-dev librocsparse-dev librocrand-dev"
		optional="$optional clang-15 clang-19 clang-tools-19 lld-19 llvm-19 libomp-19-dev libclang-rt-19-dev"
		optional="$optional clang-22 lld-22 llvm-22"
		optional="$optional gcc-offload-amdgcn libgomp-plugin-amdgcn1 libdrm-dev pkg-config"
		optional="$optional cmake make openmpi-bin libopenmpi-dev python3 python3-pytest git"
		prefixes="$prefixes rocm-6.3.3 device-libs libgomp"
		if [ "${HSASAN_TEST_DEVICE:-}" != real ]; then # a GPU is tested with the machine's own ROCm
			select_root 6.4 do_without
			select_root 7.2 do_without
			test_roots=true
		fi
		;;
	rocm-6.4 | rocm-7.2) select_root "${1#rocm-}" die ;;
	lint)
		required="$required shellcheck"
		prefixes="$prefixes lint"
		;;
	bench)
		select_group demo
		optional="$optional oclgrind ocl-icd-opencl-dev pocl-opencl-icd valgrind"
		select_root 6.4 do_without
		select_root 7.2 do_without
		bench_roots=true
		prefixes="$prefixes rocm-6.3.3"
		;;
	*) die "unknown group '$1'; the groups are build, run, demo, test, lint, bench, rocm-6.4 and rocm-7.2" ;;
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

install_test_packages_in_root() {
	packages='python3 libdrm-dev rocm-smi'
	if [ "$1" = 6.4 ]; then
		llvm=$("$rocm_root" run "$1" hipcc --version | sed -n 's/.*clang version \([0-9]*\).*/\1/p')
		packages="$packages libomp-$llvm-dev liboffload-$llvm-dev rocm-opencl-icd python3-pyopencl"
	else
		packages="$packages gcc-offload-amdgcn libgomp-plugin-amdgcn1"
		packages="$packages amd-smi librccl-dev librocblas-dev librocblas5-bench librocsolver-dev"
	fi
	# shellcheck disable=SC2086 # the list is split into package names
	"$rocm_root" install "$1" $packages
}

install_root() {
	"$rocm_root" create "$1"
	if $test_roots; then install_test_packages_in_root "$1"; fi
	case $bench_roots:$1 in
	true:6.4) "$rocm_root" install "$1" llama.cpp-tools libggml0-backend-hip python3-gguf ;;
	true:7.2) "$rocm_root" install "$1" librocblas-dev libopenblas0-pthread ;;
	esac
}

[ $# -gt 0 ] || die "usage: scripts/deps.sh build|run|demo|test|lint|bench|rocm-6.4|rocm-7.2 ..."
[ "$(uname -sm)" = 'Linux x86_64' ] || die "hsasan needs Linux on x86-64"
have go || die "Go is not on PATH; see https://go.dev/doc/install"
for group; do select_group "$group"; done

install_prefixes &
jobs=$!
install_packages
for release in $roots; do
	install_root "$release" &
	jobs="$jobs $!"
done
status=0
for job in $jobs; do wait "$job" || status=1; done
exit $status
