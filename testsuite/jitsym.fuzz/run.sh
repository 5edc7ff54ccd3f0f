#!/bin/sh
# Usage: run.sh BUILD NAME CORPUS [LIBFUZZER-OPTION...]
# Adds the seeds to the folder CORPUS, and runs a target on it. A finding is written beside CORPUS.
set -eu

here=$(dirname "$0")
build=$1
name=$2
corpus=$3
shift 3

mkdir -p "$corpus"
if [ "$name" = reader ]; then
    cp "$here"/../unit/data/*.symfile "$corpus"
    "$build/testsuite/jitsym.fuzz/symfiles" "$corpus"
    longest=8192
elif [ "$name" = eh_frame ] || [ "$name" = perf_files ] || [ "$name" = infer ]; then
    grep -v '^#' "$here/$name.seeds" | python3 -c 'import sys
for i, line in enumerate(sys.stdin):
    open(f"{sys.argv[1]}/seed-{i}", "wb").write(bytes.fromhex(line))' "$corpus"
    longest=256
    [ "$name" != perf_files ] || longest=512
else
    grep -v '^#' "$here/$name.seeds" | split -l 1 - "$corpus/seed-"
    longest=72
fi

# The entropic schedule, stack traces, a large quarantine and a search for leaks after each run would
# cost most of the time. Leaks are still reported at the end.
unset JITSYM JITSYM_DIR
quick=malloc_context_size=0:quarantine_size_mb=1:allocator_release_to_os_interval_ms=-1
ASAN_OPTIONS=$quick:${ASAN_OPTIONS:-} exec "$build/fuzz/$name-fuzzer" -entropic=0 -detect_leaks=0 \
    -reload=0 -max_len=$longest -timeout=120 -print_funcs=0 -artifact_prefix="$corpus-" "$@" "$corpus"
