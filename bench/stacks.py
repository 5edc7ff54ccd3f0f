"""Backtraces in the process and the sampler's stacks, against libgcc and perf."""

from __future__ import annotations

import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Counter, Tuple

from harness import ROOT
from report import Report, duration

Stacks = Counter[Tuple[str, ...]]  # samples, by their frames from the root

SECONDS = 30
FUNCTIONS = ("generated", "hash", "sort", "compare_numbers", "format", "mix")


def run(folder: Path, outputs: str, *command: str | Path) -> str:
    settings = {"JITSYM": outputs, "JITSYM_DIR": str(folder), "HOME": str(folder)}
    return subprocess.run(
        command,
        env={**os.environ, **settings, "DEBUGINFOD_URLS": ""},
        cwd=folder,
        check=True,
        text=True,
        stdout=subprocess.PIPE,
    ).stdout


def take_folded(folder: Path) -> Stacks:
    stacks: Stacks = Counter()
    for path in folder.glob("stacks-*.folded"):
        for line in path.read_text().splitlines():
            frames, count = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(count)
        path.unlink()
    return stacks


def read_perf(folder: Path) -> Stacks:
    run(folder, "", "perf", "inject", "--jit", "-i", "perf.data", "-o", "jit.data")
    script = run(folder, "", "perf", "script", "-i", "jit.data", "-F", "ip,sym", "--no-inline")
    return Counter(
        tuple(line.split()[-1] for line in reversed(sample.strip().splitlines()))
        for sample in script.split("\n\n")
        if sample.strip()
    )


def percent_with(stacks: Stacks, name: str) -> float:
    return 100 * sum(n for frames, n in stacks.items() if name in frames) / sum(stacks.values())


def report_roots(report: Report, what: str, stacks: Stacks) -> None:
    share = percent_with(stacks, "_start")
    measured = f"{share:.2f}% of {sum(stacks.values()):,}"
    report.target(f"samples that reach the root, {what}", measured, "at least 99%", share >= 99)


def measure_shares(report: Report, client: Path, folder: Path) -> None:
    record = "perf record -q -e cpu-clock:u -F 997 -k 1 --call-graph dwarf,4096 --user-callchains"
    run(folder, "folded,jitdump", *record.split(), "-operf.data", client, "work", str(SECONDS))
    ours, perfs = take_folded(folder), read_perf(folder)
    report_roots(report, "`-O2 -fomit-frame-pointer`", ours)
    worst = max(abs(percent_with(ours, name) - percent_with(perfs, name)) for name in FUNCTIONS)
    what = f"largest difference from perf in the shares of {len(FUNCTIONS)} functions"
    report.target(what, f"{worst:.2f} points", "at most 2", worst <= 2)


def measure_costs(report: Report, client: Path, folder: Path) -> None:
    times: dict[str, list[float]] = {}
    for line in run(folder, "folded", client, "costs").splitlines():
        times.setdefault(line.split()[0], []).append(float(line.split()[1]))
    frame, libgcc, sample = (statistics.median(times[k]) for k in ("frame", "libgcc", "sample"))
    slowdown = statistics.median(b / a for a, b in zip(times["alone"], times["sampled"])) - 1
    report.at_most("a native frame: against libgcc", duration(frame), frame / libgcc, 1)
    report.target("slowdown at 1 kHz", f"{slowdown:.2%}", "at most 2%", slowdown <= 0.02)
    report.figure("a sample of 28 frames, with its signal", duration(sample))


def measure_stacks(report: Report, build: Path) -> None:
    report.heading("Stacks inside the process")
    with tempfile.TemporaryDirectory(prefix="jitted-") as name:
        folder = Path(name)
        for _ in range(20):
            run(folder, "folded", build / "examples/tiny", ROOT / "examples/tinyjit/profile.tiny")
        report_roots(report, "the example", take_folded(folder))
        measure_shares(report, build / "bench/stacks", folder)
        measure_costs(report, build / "bench/stacks", folder)
