#!/bin/sh
# Usage: scripts/lint.sh
# Installs the linters if they are missing, and runs them all.
set -eu

cd -- "$(dirname -- "$0")/.."
PATH=${XDG_CACHE_HOME:-$HOME/.cache}/hsasan/lint/bin:$PATH
export GOFLAGS="${GOFLAGS:-} -trimpath -buildvcs=false"
# Cached findings hold file names, so they are wrong for any other checkout.
export GOLANGCI_LINT_CACHE="$PWD/build/lint-cache"

scripts/deps.sh lint

status=0
check() {
	if command -v "$1" >/dev/null; then
		echo "lint: $1"
		"$@" || status=1
	else
		echo "lint: $1 is missing, and was skipped"
	fi
}

unformatted=$(gofmt -l .)
[ -z "$unformatted" ] || { printf 'lint: run gofmt on:\n%s\n' "$unformatted"; status=1; }
check go vet ./...
check golangci-lint run ./...
# shellcheck disable=SC2046 # no script has a space in its name
check shellcheck .ci/run $(find scripts ci -name '*.sh')
[ ! -d .github/workflows ] || check actionlint .github/workflows/*.yml
exit $status
