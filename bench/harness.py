"""Running the benchmark's programs, alone and under debuggers."""

from __future__ import annotations

import contextlib
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parent.parent
LINES_PER_FUNCTION = 5


@dataclass
class Run:
    seconds: float
    output: str

    def measured(self, name: str) -> float:
        return value_in(self.output, name)

    def expect(self, pattern: str) -> Run:
        """A figure counts only if the debugger really did the job."""
        if not re.search(pattern, self.output, re.MULTILINE):
            raise RuntimeError(f"expected {pattern} in:\n{self.output[-2000:]}")
        return self


def value_in(output: str, name: str) -> float:
    found = re.search(rf"measured {name} (\S+)", output)
    if not found:
        raise RuntimeError(f"no figure for {name} in:\n{output[-2000:]}")
    return float(found[1])


def run(command: list[str]) -> Run:
    start = time.monotonic()
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        text=True, check=True,
    )
    return Run(time.monotonic() - start, done.stdout)


def last_function(count: int) -> str:
    return f"function_{count - 1:07}"


@dataclass
class Harness:
    build: Path
    gdb: str
    scratch: Path

    def source_file(self) -> Path:
        """GDB 13 takes lines from the reader only for a file that exists."""
        path = self.scratch / "workload.src"
        if not path.exists():
            path.write_text("line\n" * LINES_PER_FUNCTION * 1_000_000)
        return path

    def workload(self, engine: str, scenario: str, count: int) -> list[str]:
        program = self.build / "bench/workload"
        return [str(program), engine, scenario, str(count), str(self.source_file())]

    def gdb_command(self, loads: str, commands: list[str], arguments: list[str]) -> list[str]:
        """`loads` is "script", or an engine, of which only "gdb-reader" needs anything loaded."""
        reader = self.build / "jitsym-reader.so"
        setup = {
            "gdb-reader": [f"jit-reader-load {reader}"],
            "script": [f"source {ROOT / 'gdb-scripts/jitsym.py'}"],
        }.get(loads, [])
        # The C library's debug files, where installed, add a constant to every event.
        early = ["set debuginfod enabled off", "set debug-file-directory"]
        early += ["set auto-load python-scripts off", "set breakpoint pending on"]
        command = ["env", f"JITSYM_READER={reader}", self.gdb, "-nx", "-batch"]
        for option, lines in (("-iex", early + setup), ("-ex", commands)):
            command += [word for line in lines for word in (option, line)]
        return command + arguments

    def to_breakpoint(self, loads: str, location: str, function: str, program: list[str]) -> Run:
        commands = [f"break {location}", "run", "backtrace"]
        result = run(self.gdb_command(loads, commands, ["--args"] + program))
        return result.expect(rf"^#0 .*\b{function} ").expect(r"^#[1-9].* main ")

    def to_last_function(self, loads: str, engine: str, count: int) -> Run:
        last = last_function(count)
        return self.to_breakpoint(loads, last, last, self.workload(engine, "run", count))

    def to_last_line(self, loads: str, engine: str, count: int) -> Run:
        line = f"workload.src:{LINES_PER_FUNCTION * count - 3}"
        program = self.workload(engine, "run", count)
        return self.to_breakpoint(loads, line, last_function(count), program)

    @contextlib.contextmanager
    def waiting(self, engine: str, scenario: str, count: int) -> Iterator[subprocess.Popen[str]]:
        """A workload that has done its setup and now waits for its input to close."""
        with subprocess.Popen(
            self.workload(engine, scenario, count),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
        ) as process:
            try:
                assert process.stdout
                while "waiting" not in process.stdout.readline():
                    if process.poll() is not None:
                        raise RuntimeError("the workload failed")
                yield process
            finally:
                process.kill()
