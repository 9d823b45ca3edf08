#!/bin/bash
# Makes each target in turn, goes on after a failure, and ends with each one's result and time.
# usage: tools/stages.sh TARGET...
set -u

summary=
status=0
for stage; do
	echo "=== $stage"
	started=$SECONDS
	result=ok
	if ! "${MAKE:-make}" --no-print-directory --keep-going --jobs "$(nproc)" "$stage"; then
		result=FAILED
		status=1
	fi
	summary+=$(printf '\n%-10s %-6s %4d s' "$stage" "$result" $((SECONDS - started)))
done
echo "=== stages$summary"
exit "$status"
