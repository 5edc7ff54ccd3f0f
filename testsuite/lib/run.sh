#!/bin/sh
# Usage: run.sh BUILD [SCRIPT.exp...]
# Runs DejaGnu for `make check`, and sums up its results in one line. JOBS limits the parallelism.
set -eu

testsuite=$(cd "$(dirname "$0")/.." && pwd)
JITSYM_BUILD=$(cd "$1" && pwd)
MAKE_BUILD=$1
export JITSYM_BUILD MAKE_BUILD
shift
results=$JITSYM_BUILD/testsuite

runs=$results/runs
rm -rf "$runs"
mkdir -p "$runs"

scripts() {
    [ $# -gt 0 ] || set -- '*.exp'
    for name; do
        (cd "$testsuite" && find jitsym.* -name "$(basename "$name")")
    done | sort -u
}

# One runtest for each script, as many at a time as there are processors.
status=0
export RUNTEST testsuite runs
# shellcheck disable=SC2016 # the inner shell expands these
scripts "$@" | xargs -r -n 1 -P "${JOBS:-$(nproc)}" sh -c '
    mkdir -p "$runs/$1" && cd "$runs/$1" || exit
    DEJAGNU=/dev/null "$RUNTEST" --tool jitsym --srcdir "$testsuite" "$1" </dev/null >output 2>&1
    status=$?
    if [ $status = 0 ]; then echo "ok: $1"; else cat output; fi
    [ $status = 0 ]' sh || status=$?

cd "$results"
for kind in sum log; do
    cat runs/*/*/"jitsym.$kind" >"jitsym.$kind" || status=1
done

count() {
    grep -Ec "^($1):" jitsym.sum || true
}
grep -E '^(XFAIL|KFAIL|UNSUPPORTED):' jitsym.sum || true
passed=$(count PASS)
failed=$(count 'FAIL|XPASS|KPASS|UNRESOLVED|UNTESTED')
skipped=$(count 'XFAIL|KFAIL|UNSUPPORTED')
# An error outside any test, or a run of no tests, is a failure too.
if [ "$failed" = 0 ] && { [ "$status" != 0 ] || [ "$passed" = 0 ] || [ "$(count ERROR)" != 0 ]; }; then
    failed=1
fi

[ "$failed" = 0 ] || echo "The transcript is in $results/jitsym.log"
if [ "$skipped" = 0 ]; then
    echo "$passed passed, $failed failed"
else
    echo "$passed passed, $failed failed, $skipped skipped"
fi
[ "$failed" = 0 ]
