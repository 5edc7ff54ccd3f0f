"""The time that a listener adds to an ORC program under GDB: orc_modules.py BUILD GDB"""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

MODULES = 4000
TARGET = 20
LONG_CAP_SECONDS = 20
SHORT_CAP_SECONDS = 4
SCRIPT = Path(__file__).resolve().parent.parent / "gdb-scripts" / "jitsym.py"


def measure(listener: str, cap: float, with_script: bool, variables: int = 0) -> tuple[int, float]:
    """Returns the number of modules that were loaded, and the seconds added."""
    build, gdb = Path(sys.argv[1]), sys.argv[2]
    commands = ["set startup-with-shell off", "set breakpoint pending on"]
    if with_script:
        commands += [f"jit-reader-load {build / 'jitsym-reader.so'}", f"source {SCRIPT}"]
    commands += ["break last.src:2", "run", "continue"]
    output = subprocess.run(
        [gdb, "-nx", "-batch", "-iex", "set debuginfod enabled off"]
        + ["-iex", "set debug-file-directory"]
        + [word for command in commands for word in ("-ex", command)]
        + ["--args", str(build / "bench" / "orc_modules"), listener, str(MODULES), str(cap)]
        + [str(variables)],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
    ).stdout
    found = re.search(r"^measured (\d+) (\S+)", output, re.MULTILINE)
    has_stopped = f"Breakpoint 1, function_{MODULES - 1} " in output
    if not found or (int(found[1]) == MODULES and not has_stopped):
        sys.exit(f"orc_modules {listener} failed, or missed its breakpoint:\n{output}")
    return int(found[1]), float(found[2])


def report(name: str, result: tuple[int, float]) -> tuple[int, float]:
    count, seconds = result
    each = 1000 * seconds / count
    print(f"  {name:38}{seconds:7.2f} s for {count:4} modules, {each:6.2f} ms each", flush=True)
    return result


def main() -> None:
    print(f"ORC under GDB, {MODULES} one-function modules, one pending breakpoint: time added")
    ours = report("jitsym, lines only, script", measure("lines-only", LONG_CAP_SECONDS, True))
    report("jitsym, lines only, stock GDB", measure("lines-only", SHORT_CAP_SECONDS, False))
    report("the script, and a variable in each", measure("lines-only", LONG_CAP_SECONDS, True, 1))
    peer = report("LLVM's GDB listener", measure("llvm", LONG_CAP_SECONDS, False))
    if ours[0] < MODULES:
        sys.exit("The run with the script reached its cap.")
    # A module costs the peer no less than the one before, so its mean so far is a lower bound.
    print(
        f"  With the script: {peer[1] / ours[1]:.1f}x less than the peer's run as it stopped,"
        f" and at least {peer[1] * MODULES / peer[0] / ours[1]:.0f}x less than a whole one"
        f" (target {TARGET}x)"
    )


if __name__ == "__main__":
    main()
