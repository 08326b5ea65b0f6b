#!/usr/bin/env bash
# The Action's work: install hsasan, run INPUT_COMMAND under it, and publish what it found.
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
temp=${RUNNER_TEMP:-${TMPDIR:-/tmp}}

if [[ ! ${INPUT_COMMAND:-} =~ [^[:space:]] ]]; then
	echo '::error title=hsasan::The input "command" is empty. Give it what to run, such as ./build/tests.'
	exit 2
fi

results=$(mktemp -d "$temp/hsasan-results.XXXXXX")

# The runner empties RUNNER_TEMP after each job, so a job builds once however many steps it has.
prefix=${RUNNER_TEMP:-$results}/hsasan
hsasan=$prefix/bin/hsasan
if [[ ! -x $hsasan ]]; then
	echo '::group::Install hsasan'
	"$root/scripts/deps.sh" run
	# The job's settings are for its own code.
	(
		export DESTDIR='' GOFLAGS='' GOTOOLCHAIN=auto GOWORK=off
		GOTOOLCHAIN=$(go -C "$root" run -trimpath -buildvcs=false ./cbridge/postlink -toolchain) "$root/scripts/install.sh" "$prefix"
	)
	echo '::endgroup::'
fi

json=$results/hsasan.jsonl sarif=$results/hsasan.sarif junit=$results/hsasan.xml
: >"$json"

status=0
HSASAN_OPTIONS="device=mock:${HSASAN_OPTIONS:-}:${INPUT_OPTIONS:-}" \
	"$hsasan" run --json="${json//%/%%}" --source-root="${GITHUB_WORKSPACE:-$PWD}" -- \
	bash --noprofile --norc -eo pipefail -c "$INPUT_COMMAND" || status=$?

# Statuses 1 and 3 only say that there are bugs or unchecked programs, which the run's own status has said.
report() { "$hsasan" report "$@" "$json" || [[ $? == [13] ]]; }

echo # a workflow command must start a line, and the program may not have ended its last
report --format=github
report --format=sarif --output="$sarif"
report --format=junit --output="$junit"
{
	report --format=markdown
	if ((status != 0)) && [[ ! -s $json ]]; then
		printf '\nThe command failed with status %d, so some of the program may have gone unchecked.\n' "$status"
	fi
} >>"${GITHUB_STEP_SUMMARY:-/dev/null}"
printf 'sarif=%s\njunit=%s\njson=%s\n' "$sarif" "$junit" "$json" >>"${GITHUB_OUTPUT:-/dev/stdout}"
exit "$status"
