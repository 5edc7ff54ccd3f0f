#!/bin/sh
# Usage: run.sh BUILD [--gdb] [SCRIPT.exp | jitsym.TOPIC]...
# Runs DejaGnu for `make check`, and sums up its results in one line. --gdb leaves out the scripts
# that do not use GDB. JOBS limits the parallelism. If ALLOWED_SKIPS names a file, a skip fails
# unless one of its extended regular expressions matches the whole reason.
set -eu

testsuite=$(cd "$(dirname "$0")/.." && pwd)
JITSYM_BUILD=$(cd "$1" && pwd)
MAKE_BUILD=$1
shift
results=$JITSYM_BUILD/testsuite
runs=$results/runs
durations=$results/durations
allowed_skips=
if [ -n "${ALLOWED_SKIPS-}" ]; then
    allowed_skips=$(grep -Ev '^(#|$)' "$ALLOWED_SKIPS" | paste -s -d '|')
    # A list that is missing or malformed would let every skip through.
    : | grep -E "$allowed_skips" || [ $? = 1 ]
    [ -n "$allowed_skips" ]
fi

# A script uses GDB if it has one of these words. gdb_start refuses to serve any other.
GDB_SCRIPT_WORDS='^ *(debug|gdb) |gdb_start|gdb_test|in_each_way|env\(GDB\)'
wanted_words=.
if [ "${1-}" = --gdb ]; then
    wanted_words=$GDB_SCRIPT_WORDS
    shift
fi

# The tests run in other folders.
absolute_command() {
    case ${1%% *} in
    [!/]*/*) echo "$PWD/$1" ;;
    *) echo "$1" ;;
    esac
}
GDB=$(absolute_command "$GDB")
GDBSERVER=$(absolute_command "${GDBSERVER-}")
export JITSYM_BUILD MAKE_BUILD GDB GDBSERVER GDB_SCRIPT_WORDS

named() {
    name=$(basename "$1")
    (cd "$testsuite" && find jitsym.* -name '*.exp' \( -name "$name" -o -path "$name/*" \))
}

for name; do
    [ -n "$(named "$name")" ] || { echo "There is no script or topic $name" >&2 && exit 2; }
done

scripts() (
    cd "$testsuite"
    [ $# -gt 0 ] || set -- '*.exp'
    for name; do
        named "$name"
    done | sort -u | xargs -r grep -El "$wanted_words" | xargs -r ls -S
)

# A job is a script, or unit.exp and one of its programs.
jobs_of() {
    while read -r script; do
        if [ "$script" = jitsym.unit/unit.exp ]; then
            for program in $UNIT_TESTS; do echo "$script:${program##*/}"; done
        else
            echo "$script"
        fi
    done
}

# So that no processor waits long at the end. Jobs that have never run come first, in their order.
longest_first() {
    awk -v durations="$durations" '
        BEGIN { while ((getline <durations) > 0) seconds[$2] = $1 }
        { print ($1 in seconds ? seconds[$1] : 1000000), $1 }' | sort -s -k1,1nr | cut -d' ' -f2
}

rm -rf "$runs"
mkdir -p "$runs"

# One runtest for each job, as many at a time as there are processors.
status=0
export RUNTEST testsuite runs
# shellcheck disable=SC2016 # the inner shell expands these
scripts "$@" | jobs_of | longest_first | xargs -r -n 1 -P "${JOBS:-$(nproc)}" sh -c '
    mkdir -p "$runs/$1" && cd "$runs/$1" || exit
    start=$(date +%s)
    TEST_PART=${1#*:} DEJAGNU=/dev/null "$RUNTEST" --tool jitsym --srcdir "$testsuite" "${1%:*}" \
        </dev/null >output 2>&1
    status=$?
    seconds=$(($(date +%s) - start))
    echo "$seconds $1" >duration
    times >cpu-time
    if [ $status = 0 ]; then echo "ok: $1 ($seconds s)"; else cat output; fi
    [ $status = 0 ]' sh || status=$?

cd "$results"
for kind in sum log; do
    cat runs/*/*/"jitsym.$kind" >"jitsym.$kind" || status=1
done
touch "$durations"
sort -s -u -k2,2 -o "$durations" runs/*/*/duration "$durations" || status=1

for sum in runs/*/*/jitsym.sum; do
    grep -Eq '^([KX]?(PASS|FAIL)|UN[A-Z]+):' "$sum" || echo "FAIL: ${sum%/*} checks nothing"
done >lapses
if [ -n "$allowed_skips" ]; then
    grep '^UNSUPPORTED:' jitsym.sum | grep -Ev " \(($allowed_skips)\)$" |
        sed "s/^UNSUPPORTED:/FAIL: this skip is not allowed:/" >>lapses
fi
tee -a jitsym.sum <lapses

count() {
    grep -Ec "^($1):" jitsym.sum || true
}
grep -E '^(XFAIL|KFAIL|UNSUPPORTED):' jitsym.sum || true
passed=$(count PASS)
failed=$(count 'FAIL|XPASS|KPASS|UNRESOLVED|UNTESTED')
expected=$(count 'XFAIL|KFAIL')
skipped=$((expected + $(count UNSUPPORTED)))
# An error outside any test, or a run of no tests, is a failure too.
if [ "$failed" = 0 ] &&
    { [ "$status" != 0 ] || [ $((passed + skipped)) = 0 ] || [ "$(count ERROR)" != 0 ]; }; then
    failed=1
fi

[ "$failed" = 0 ] || echo "The transcript is in $results/jitsym.log"
[ "$expected" = 0 ] || echo "Expected failures, which count as skipped: $expected"
if [ "$skipped" = 0 ]; then
    echo "$passed passed, $failed failed"
else
    echo "$passed passed, $failed failed, $skipped skipped"
fi
[ "$failed" = 0 ]
