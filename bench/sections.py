"""The measurements, one function for each section. docs/performance.md gives the method."""

from __future__ import annotations

import functools
import re
import subprocess
import time
from dataclasses import dataclass

from harness import LINES_PER_FUNCTION, Harness, Run, last_function, run, value_in
from report import Report, duration, times

OUTPUTS = ("gdb", "gdb-reader")
MILLION = 1_000_000


def each(result: Run) -> float:
    """The seconds for each function, as the workload's own clock saw them."""
    return result.measured("ns") / 1e9


@dataclass
class Sections:
    harness: Harness
    report: Report

    @functools.cached_property
    def baseline(self) -> Run:
        """One ELF file for each of 1,000 functions."""
        for count in (100, 300, 1000):
            result = self.harness.to_last_function("baseline", "baseline", count)
            self.report.point("one ELF for each function", count, result.seconds)
        return result

    def stock(self) -> None:
        self.report.heading("Stock GDB, one pending breakpoint: time for each function")
        self.report.figure("baseline, 1,000", duration(each(self.baseline)))
        for output in OUTPUTS:
            results = {}
            for count in (100, 1000, 10_000, 100_000):
                results[count] = self.harness.to_last_function(output, output, count)
                self.report.point(f"{output}, no script", count, results[count].seconds)
            small = each(results[1000])
            what = f"`{output}`, 1,000: faster than the baseline"
            self.report.at_least(what, duration(small), each(self.baseline) / small, 3)
            for count in (10_000, 100_000):
                large = each(results[count])
                what = f"`{output}`, {count:,}: against 1,000"
                self.report.at_most(what, duration(large), large / small, 1.5)

    def orc(self) -> None:
        self.report.heading("LLVM 14's ORC, one pending breakpoint: time that its listener adds")
        peer = str(self.harness.build / "bench/orc-peer")
        for count in (1000, 2000):
            last = last_function(count)
            listening = self.harness.to_breakpoint("", last, last, [peer, "listen", str(count)])
            arguments = ["--args", peer, "quiet", str(count)]
            quiet = run(self.harness.gdb_command("", [f"break {last}", "run"], arguments))
            added = each(listening) - each(quiet)
            ours = each(self.harness.to_last_function("gdb", "gdb", count))
            self.report.figure(f"{count:,}: against `gdb`", duration(added), times(added / ours))

    def lldb(self) -> None:
        self.report.heading("LLDB, one pending breakpoint: time for each function")
        for engine, count in (("baseline", 1000), ("gdb", 1000), ("gdb", 10_000)):
            last = last_function(count)
            command = ["lldb", "-x", "-b", "-o", f"b {last}", "-o", "run", "-o", "bt", "--"]
            result = run(command + self.harness.workload(engine, "run", count))
            result.expect(rf"frame #0: .*{last}")
            self.report.figure(f"`{engine}`, {count:,}", duration(each(result)))

    def script(self) -> None:
        self.report.heading("With jitsym.py, 1,000,000 functions: the whole run of GDB")
        baseline = self.baseline.seconds / 1000
        self.report.figure("baseline, 1,000", duration(self.baseline.seconds))
        for output in OUTPUTS:
            for count in (100, 1000, 10_000, 100_000, MILLION):
                by_name = self.harness.to_last_function("script", output, count)
                self.report.point(f"{output}, with jitsym.py", count, by_name.seconds)
            by_line = self.harness.to_breakpoint(
                "script", f"workload.src:{LINES_PER_FUNCTION * MILLION - 3}",
                last_function(MILLION), self.harness.workload(output, "run", MILLION),
            )
            for how, result in (("name", by_name), ("line, all in one file", by_line)):
                what = f"`{output}`, by {how}: cheaper for each function"
                ratio = baseline / (result.seconds / MILLION)
                self.report.at_least(what, duration(result.seconds), ratio, 1000)

    def catch_up(self) -> None:
        self.report.heading("With jitsym.py: from one stop to the next, over 1,000 new functions")
        for output in OUTPUTS:
            small = self._between_stops(output, 10_000)
            self.report.figure(f"`{output}`, 10,000 loaded", duration(small))
            large = self._between_stops(output, MILLION)
            what = f"`{output}`, 1,000,000 loaded: against 10,000"
            self.report.figure(what, duration(large), times(large / small))

    def _between_stops(self, output: str, count: int) -> float:
        """The median of five."""
        clock = "python import time; print('at', time.time())"
        commands = ["break between_batches", "run", clock] + ["continue", clock] * 5
        commands.append(f"info line {last_function(count + 5000)}")
        program = ["--args"] + self.harness.workload(output, "batches", count)
        result = run(self.harness.gdb_command("script", commands, program))
        result.expect(rf"<{last_function(count + 5000)}>")
        moments = [float(at) for at in re.findall(r"^at (\S+)$", result.output, re.MULTILINE)]
        return sorted(after - before for before, after in zip(moments, moments[1:]))[2]

    def ide(self) -> None:
        self.report.heading("With jitsym.py under MI, 100,000 functions: the whole run of GDB")
        synchronous, asynchronous = (self._mi_run(setting) for setting in ("off", "on"))
        self.report.figure("synchronous", duration(synchronous))
        what = "asynchronous, as IDEs use it: against synchronous"
        self.report.at_most(what, duration(asynchronous), asynchronous / synchronous, 2)

    def _mi_run(self, asynchronous: str) -> float:
        last = last_function(100_000)
        program = ["--interpreter=mi", "--args"] + self.harness.workload("gdb", "run", 100_000)
        command = self.harness.gdb_command("script", [f"set mi-async {asynchronous}"], program)
        command.remove("-batch")
        start = time.monotonic()
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as gdb:
            assert gdb.stdin and gdb.stdout
            print(f"-break-insert -f {last}\n-exec-run", file=gdb.stdin, flush=True)
            next(line for line in gdb.stdout if line.startswith("*stopped"))
            frames = gdb.communicate("-stack-list-frames\n-gdb-exit\n")[0]
        return Run(time.monotonic() - start, frames).expect(rf'"{last}".*"main"').seconds

    def example(self) -> None:
        self.report.heading("The example JIT, one pending breakpoint: time for each function")
        for output in OUTPUTS:
            start_up, small, large = (self._example_run(output, n) for n in (2, 1000, 10_000))
            small, large = (small - start_up) / 1000, (large - start_up) / 10_000
            self.report.figure(f"`{output}`, 1,000", duration(small))
            what = f"`{output}`, 10,000: against 1,000"
            self.report.at_most(what, duration(large), large / small, 1.5)

    def _example_run(self, output: str, count: int) -> float:
        # A loop in each function keeps the example from inlining it.
        script = self.harness.scratch / "generated.tiny"
        body = "(x) {\n    while x > 0 {\n        x = x - 1;\n    }\n    return x;\n}\n"
        calls = "".join(f"    f{number}(1);\n" for number in range(count))
        functions = "".join(f"fn f{number}{body}" for number in range(count))
        script.write_text(f"fn main() {{\n{calls}}}\n{functions}")
        program = [str(self.harness.build / "examples/tiny"), str(script)]
        last = f"f{count - 1}"
        commands = [f"set environment JITSYM={output}", f"break {last}", "run", "backtrace"]
        result = run(self.harness.gdb_command(output, commands, ["--args"] + program))
        return result.expect(rf"^#0 .*\b{last} ").seconds

    def registration(self) -> None:
        self.report.heading("No debugger, 1,000,000 functions: for each function")
        cases = [(engine, "register") for engine in ("malloc", "off") + OUTPUTS]
        cases += [(output, "threads") for output in OUTPUTS]
        # Taken in turns, so that a busy moment on the machine hits all alike.
        rounds = [
            {case: run(self.harness.workload(*case, MILLION)) for case in cases} for _ in range(5)
        ]
        median = {case: sorted((r[case] for r in rounds), key=each)[2] for case in cases}
        copy = each(median["malloc", "register"])
        self.report.figure("malloc and copy of 1 KB, kept live", duration(copy))
        off = each(median["off", "register"])
        self.report.figure("`off`: against the copy", duration(off), times(off / copy))
        for output, time_goal, byte_goal in (("gdb", 1, 300), ("gdb-reader", 0.5, 150)):
            one, two = median[output, "register"], each(median[output, "threads"])
            size = one.measured("bytes")
            what = f"`{output}`: against the copy"
            self.report.at_most(what, duration(each(one)), each(one) / copy, time_goal)
            what = f"`{output}`, memory: against {byte_goal} bytes"
            self.report.at_most(what, f"{size:.0f} bytes", size / byte_goal, 1)
            what = f"`{output}`, two threads: against one"
            self.report.figure(what, duration(two), times(two / each(one)))

    def variables(self) -> None:
        self.report.heading("No debugger, 100,000 functions with three variables: for each")
        workload = self.harness.workload("gdb", "register", 100_000)
        plain = each(run(workload))
        for structures in (1, 100):
            result = run(workload + [str(structures)])
            self.report.figure(
                f"structures in reach, {structures}: against no variables",
                f"{duration(each(result))}; {result.measured('bytes'):.0f} bytes",
                times(each(result) / plain),
            )

    def churn(self) -> None:
        self.report.heading("Churn, no debugger: for each operation")
        for output in OUTPUTS:
            small, large = (
                run(self.harness.workload(output, "churn", count)) for count in (10_000, MILLION)
            )
            self.report.figure(f"`{output}`, 10,000 live", duration(each(small)))
            what = f"`{output}`, 1,000,000 live: against 10,000"
            self.report.at_most(what, duration(each(large)), each(large) / each(small), 3)
            sizes = [large.measured(f"bytes_{when}") for when in ("early", "late", "shrunk")]
            self.report.figure(
                f"`{output}`, bytes for each: after 2 and 4 million operations; with 1% left",
                "; ".join(f"{size:.0f}" for size in sizes),
            )

    def churn_in_gdb(self) -> None:
        self.report.heading("Churn in stock GDB, one pending breakpoint: for each operation")
        for output in OUTPUTS:
            small = self._churn_attached(output, 1000)
            self.report.figure(f"`{output}`, 1,000 live", duration(small))
            for count in (10_000, 100_000):
                large = self._churn_attached(output, count)
                what = f"`{output}`, {count:,} live: against 1,000"
                self.report.figure(what, duration(large), times(large / small))

    def _churn_attached(self, output: str, count: int) -> float:
        with self.harness.waiting(output, "churn-attached", count) as process:
            commands = ["break never_compiled", "echo attached\\n", "continue"]
            command = self.harness.gdb_command(output, commands, ["-p", str(process.pid)])
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            ) as gdb:
                assert gdb.stdout
                next(line for line in gdb.stdout if line == "attached\n")
                result = process.communicate("")[0]
                gdb.communicate()
        return value_in(result, "ns") / 1e9

    def attach(self) -> None:
        self.report.heading("Attach and core: time to the first backtrace")
        baseline = self._first_backtraces("baseline", 10_000)
        results = {
            (output, count): self._first_backtraces(output, count)
            for output in OUTPUTS for count in (10_000, 100_000, MILLION)
        }
        for how in ("attach", "core"):
            self.report.figure(f"{how}, baseline, 10,000", duration(baseline[how]))
            for output in OUTPUTS:
                small, middle, large = (results[output, n][how] for n in (10_000, 100_000, MILLION))
                what = f"{how}, `{output}`, 10,000: faster than the baseline"
                self.report.at_least(what, duration(small), baseline[how] / small, 20)
                what = f"{how}, `{output}`, 100,000 and 1,000,000: the latter against 10,000"
                measured = f"{duration(middle)}; {duration(large)}"
                self.report.at_most(what, measured, large / small, 100)

    def _first_backtraces(self, engine: str, count: int) -> dict[str, float]:
        core = self.harness.scratch / "workload.core"

        def time_to_backtrace(afterwards: list[str], arguments: list[str]) -> float:
            commands = ["backtrace", "python import time; print('at', time.time())"] + afterwards
            start = time.time()
            result = run(self.harness.gdb_command(engine, commands, arguments))
            result.expect(rf"^#\d.* {last_function(count)} ").expect(r"^#\d.* main ")
            return float(re.findall(r"^at (\S+)$", result.output, re.MULTILINE)[0]) - start

        with self.harness.waiting(engine, "wait", count) as process:
            attach = time_to_backtrace([f"gcore {core}"], ["-p", str(process.pid)])
        from_core = time_to_backtrace([], [self.harness.workload(engine, "", 0)[0], str(core)])
        core.unlink()
        return {"attach": attach, "core": from_core}
