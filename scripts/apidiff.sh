#!/bin/sh
# Usage: scripts/apidiff.sh
# Fails if a Go name that has been released, and that another module could import, no longer works as it did.
set -eu

released=fe768cda08180f3cd616bf31f886aff4c1a71c6d
apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

cd -- "$(dirname -- "$0")/.."
export GOFLAGS="${GOFLAGS:-} -trimpath -buildvcs=false"
module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if ! git cat-file -e "$released^{commit}" 2>/dev/null && ! git fetch -q origin "$released"; then
	echo "apidiff.sh: this checkout lacks the released commit, $released; use a clone with its history" >&2
	exit 1
fi
mkdir "$work/released"
git archive -o "$work/released.tar" "$released"
tar -xf "$work/released.tar" -C "$work/released"

GOBIN=$work go install "$apidiff"
(cd "$work/released" && "$work/apidiff" -m -w "$work/released.api" "$module")
if ! "$work/apidiff" -m -incompatible "$work/released.api" "$module" >"$work/changes" 2>"$work/errors"; then
	cat "$work/errors" >&2
	exit 1
fi

# Nothing can import a command.
(cd "$work/released" && go list -f '{{if eq .Name "main"}}{{.ImportPath}}{{end}}' ./...) |
	sed "s|^$module\\(.*\\)|^- \\\\.\\1\\\\.|" >"$work/commands"
if grep -v -f "$work/commands" "$work/changes"; then
	echo 'apidiff.sh: these changes break released Go names' >&2
	exit 1
fi
echo 'apidiff.sh: every released Go name still works'
