"""What the agents cost a busy program, and how many of a busy JVM's backtraces are whole."""

from __future__ import annotations

import argparse
import os
import random
import re
import resource
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

from harness import ROOT, run

JAVA_ROUNDS = 6000
ATTACHES_TO_ONE_JVM = 20

# It has the name of the launcher, which only waits for it.
SELECT_MAIN_THREAD = (
    "python [t.switch() for t in gdb.selected_inferior().threads()"
    " if t.name == 'java' and t.num != 1]"
)


def java_command(build: Path, flags: list[str], rounds: int) -> list[str]:
    home = os.environ.get("JAVA_HOME") or Path(shutil.which("javac") or "").resolve().parents[1]
    return [f"{home}/bin/java", *flags, "-cp", f"{build}/bench/agents", "Busy", str(rounds)]


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report_cost(title: str, plain: list[str], with_agent: list[str], runs: int) -> None:
    pairs = [(cpu_seconds(plain), cpu_seconds(with_agent)) for _ in range(runs)]
    costs = sorted(after / before - 1 for before, after in pairs)
    print(
        f"{title}: {statistics.median(costs):+.1%} of"
        f" {statistics.median(before for before, _ in pairs):.1f} s of CPU time"
        f" (median of {runs} pairs, from {costs[0]:+.1%} to {costs[-1]:+.1%}; target 3%)",
        flush=True,
    )


def main_backtrace(gdb: str, pid: int) -> str:
    """The JVM is stopped first, so that GDB's slow start does not decide the moment."""
    os.kill(pid, signal.SIGSTOP)
    try:
        return run([
            *gdb.split(), "-nx", "-batch", "-iex", "set debuginfod enabled off",
            "-iex", "set debug-file-directory", "-p", str(pid),
            "-ex", SELECT_MAIN_THREAD, "-ex", "backtrace 2000",
        ]).output
    finally:
        os.kill(pid, signal.SIGCONT)


def is_whole(backtrace: str) -> bool:
    """The only `??` that is allowed is a function of libc, which is stripped."""
    found = re.search(r"(?ms)^#0 .* JavaMain ", backtrace)
    return found is not None and not re.search(r"\?\? \(\)(?! from \S*/libc\.so)", found[0])


def sample(gdb: str, command: list[str], count: int) -> list[str]:
    """Each JVM is sampled from its start, while it is still interpreting and compiling."""
    backtraces = []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as jvm:
        try:
            if not jvm.stdout or jvm.stdout.readline() != b"ready\n":
                raise RuntimeError(f"{command} did not start")
            for _ in range(count):
                time.sleep(random.uniform(0, 1))
                backtraces.append(main_backtrace(gdb, jvm.pid))
        finally:
            jvm.terminate()
    return backtraces


def report_backtraces(title: str, gdb: str, command: list[str], count: int, verbose: bool) -> None:
    backtraces: list[str] = []
    while len(backtraces) < count:
        backtraces += sample(gdb, command, min(ATTACHES_TO_ONE_JVM, count - len(backtraces)))
    broken = [backtrace for backtrace in backtraces if not is_whole(backtrace)]
    for backtrace in broken if verbose else []:
        print(*re.findall(r"(?m)^#.*", backtrace)[:30], "", sep="\n")
    whole = count - len(broken)
    print(f"{title}: {whole} of {count} backtraces are whole ({whole / count:.1%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--gdb", default=os.environ.get("GDB", "gdb"))
    parser.add_argument("--attaches", type=int, default=200, help="for each set of flags")
    parser.add_argument("--runs", type=int, default=5, help="pairs of runs for each cost")
    parser.add_argument("--verbose", action="store_true", help="show the broken backtraces")
    options = parser.parse_args()
    build = options.build.resolve()
    agent = f"-agentpath:{build}/libjitsym-jvmti.so"
    for name in ("JITSYM", "JAVA_TOOL_OPTIONS", "INTEL_JIT_PROFILER64"):
        os.environ.pop(name, None)

    if options.runs:
        report_cost("JVMTI agent", java_command(build, [], JAVA_ROUNDS),
                    java_command(build, [agent], JAVA_ROUNDS), options.runs)
        gemm = ["OMP_NUM_THREADS=1", f"{build}/bench/agents/busy-gemm"]
        collector = f"INTEL_JIT_PROFILER64={build}/libjitsym-collector.so"
        report_cost("Collector in oneDNN", ["env", *gemm], ["env", collector, *gemm], options.runs)
    trials: list[tuple[str, list[str], int]] = [
        ("Java, no agent", [], options.attaches // 20),
        ("Java, the agent (target 95%)", [agent], options.attaches),
        ("Java, with frame pointers (target 99%)", [agent, "-XX:+PreserveFramePointer"],
         options.attaches),
    ]
    for title, flags, count in trials:
        if count:
            report_backtraces(title, options.gdb, java_command(build, flags, 10**12), count,
                              options.verbose and bool(flags))


if __name__ == "__main__":
    main()
