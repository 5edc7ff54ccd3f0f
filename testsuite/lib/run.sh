#!/bin/sh
# Usage: run.sh BUILD [SCRIPT.exp...]
# Runs DejaGnu for `make check`, and sums up its results in one line.
set -eu

testsuite=$(cd "$(dirname "$0")/.." && pwd)
JITSYM_BUILD=$(cd "$1" && pwd)
MAKE_BUILD=$1
export JITSYM_BUILD MAKE_BUILD
shift
results=$JITSYM_BUILD/testsuite

mkdir -p "$results"
cd "$results"
rm -f jitsym.sum jitsym.log
status=0
DEJAGNU=/dev/null "$RUNTEST" --tool jitsym --srcdir "$testsuite" "$@" </dev/null || status=$?

count() {
    grep -Ec "^($1):" jitsym.sum || true
}
touch jitsym.sum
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
