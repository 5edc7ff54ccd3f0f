"""The time that a listener adds to an ORC program under GDB: orc_modules.py BUILD GDB"""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

MODULES = 4000
TARGET = 20
LONGEST_PEER_SECONDS = 20
SCRIPT = Path(__file__).resolve().parent.parent / "gdb-scripts" / "jitsym.py"


def measure(listener: str, cap: float, with_script: bool) -> tuple[int, float]:
    """Returns the number of modules that were loaded, and the seconds added."""
    build, gdb = Path(sys.argv[1]), sys.argv[2]
    commands = ["set startup-with-shell off", "set breakpoint pending on"]
    if with_script:
        commands += [f"jit-reader-load {build / 'jitsym-reader.so'}", f"source {SCRIPT}"]
    commands += ["break last.src:2", "run", "continue"]
    output = subprocess.run(
        [gdb, "-nx", "-batch", "-iex", "set debuginfod enabled off"]
        + [word for command in commands for word in ("-ex", command)]
        + ["--args", str(build / "bench" / "orc_modules"), listener, str(MODULES), str(cap)],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
    ).stdout
    found = re.search(r"^measured (\d+) (\S+)", output, re.MULTILINE)
    if not found or (int(found[1]) == MODULES and f"Breakpoint 1, function_{MODULES - 1} " not in output):
        sys.exit(f"orc_modules {listener} failed, or missed its breakpoint:\n{output}")
    return int(found[1]), float(found[2])


def main() -> None:
    print(f"ORC under GDB, {MODULES} one-function modules, one pending breakpoint: time added", flush=True)
    runs = {
        "jitsym, lines only, with the script": measure("lines-only", LONGEST_PEER_SECONDS, True),
        "jitsym, lines only, stock GDB": measure("lines-only", LONGEST_PEER_SECONDS, False),
    }
    peer_count, peer_seconds = peer = measure("llvm", LONGEST_PEER_SECONDS, False)
    for name, (count, seconds) in {**runs, "LLVM's GDB listener": peer}.items():
        print(f"  {name:38}{seconds:7.2f} s" + (f", stopped at {count} modules" if count < MODULES else ""))
    # A module costs the peer no less than the one before, so its mean so far is a lower bound.
    bound = peer_seconds * MODULES / peer_count
    for name, (count, seconds) in runs.items():
        if count == MODULES:
            print(
                f"  {name}: at least {peer_seconds / seconds:.1f}x less than the capped run, and"
                f" {bound / seconds:.0f}x at its mean rate (target {TARGET}x)"
            )


if __name__ == "__main__":
    main()
