"""What a perf map costs `jitsym gdb`: its first load, and each later stop."""

from __future__ import annotations

import re
import statistics

from harness import Harness, run
from report import Report, duration, times

# For GDB's Python. The functions lie where the workload has nothing.
_WRITER = """
import os, time
path = f"/tmp/perf-{gdb.selected_inferior().pid}.map"
def add(numbers):
    with open(path, "a") as file:
        file.writelines(f"{0x200000000 + 64 * n:x} 30 JS:*function_{n} a.js:1\\n" for n in numbers)
def time_a_stop(name):
    start = time.monotonic()
    gdb.execute("stepi", to_string=True)
    print("took", name, time.monotonic() - start)
try:
    add(range(count))
    time_a_stop("first")
    for batch in range(5):
        time_a_stop("nothing")
        add(range(count + 1000 * batch, count + 1000 * (batch + 1)))
        time_a_stop("new")
        add([count // 2 + batch])
        time_a_stop("replaced")
    gdb.execute(f"info symbol {0x200000000 + 64 * (count + 4999)}")
finally:
    os.unlink(path)
"""


def _stops(harness: Harness, count: int) -> dict[str, float]:
    script = harness.scratch / "write_map.py"
    script.write_text(f"count = {count}{_WRITER}")
    command = ["env", f"JITSYM_GDB={harness.gdb}", str(harness.build / "jitsym"), "gdb", "-nx"]
    command += ["-batch", "-iex", "set debuginfod enabled off", "-iex", "set debug-file-directory"]
    command += ["-ex", "tbreak main", "-ex", "run", "-x", str(script), "--args"]
    result = run(command + harness.workload("off", "run", 1))
    result.expect(rf"^JS:\*function_{count + 4999} ")
    return {
        name: statistics.median(map(float, re.findall(rf"took {name} (\S+)", result.output)))
        for name in ("first", "nothing", "new", "replaced")
    }


def measure(harness: Harness, report: Report) -> None:
    report.heading("`jitsym gdb` with a perf map of 1,000,000 lines: one stop")
    small, large = _stops(harness, 10_000), _stops(harness, 1_000_000)
    report.figure("the first, which loads the map", duration(large["first"]))
    for name, what in (
        ("nothing", "no new line"),
        ("new", "1,000 new lines"),
        ("replaced", "one function replaced"),
    ):
        ratio = times(large[name] / small[name])
        report.figure(f"{what}: against 10,000 lines", duration(large[name]), ratio)
