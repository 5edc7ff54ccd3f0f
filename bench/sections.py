"""The measurements, one function for each section. docs/performance.md gives the method."""

from __future__ import annotations

import functools
import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from typing import Callable

import perf_maps
from harness import Harness, Run, last_function, run, value_in
from report import Report, duration, times
from stacks import measure_stacks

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
            by_line = each(self.harness.to_last_line(output, output, 1000))
            what = f"`{output}`, 1,000, breakpoint by line: against by name"
            self.report.figure(what, duration(by_line), times(by_line / small))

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
            by_line = self.harness.to_last_line("script", output, MILLION)
            for how, result, goal in (("name", by_name, 5000), ("line", by_line, 2500)):
                what = f"`{output}`, by {how}: cheaper for each function"
                ratio = baseline / (result.seconds / MILLION)
                self.report.at_least(what, duration(result.seconds), ratio, goal)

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

    def perf_map(self) -> None:
        perf_maps.measure(self.harness, self.report)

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

    def _medians(self, commands: dict[str, list[str]]) -> Callable[[str, str], float]:
        """Of five runs each, taken in turns so that a busy moment hits all alike."""
        rounds = [{case: run(command) for case, command in commands.items()} for _ in range(5)]
        return lambda case, name: statistics.median(r[case].measured(name) for r in rounds)

    def _latency(self, what: str, mean: float, p999: float, worst: float) -> None:
        """Takes nanoseconds."""
        title = f"{what}, 99.9th percentile: against the mean"
        self.report.figure(title, duration(p999 / 1e9), times(p999 / mean))
        title = f"{what}, worst commit: against the mean"
        self.report.at_most(title, duration(worst / 1e9), worst / mean, 500)

    def registration(self) -> None:
        self.report.heading("No debugger, 1,000,000 functions: for each function")
        cases = ["malloc register", "off register", "gdb replacing"]
        cases += ["gdb,unwind register", "gdb,unwind latency"] + [
            f"{output} {scenario}"
            for output in OUTPUTS for scenario in ("register", "latency", "threads", "arenas")
        ]
        median = self._medians({
            case: self.harness.workload(case.split()[0], case.split()[1], MILLION) for case in cases
        })
        copy, off = (median(f"{engine} register", "ns") / 1e9 for engine in ("malloc", "off"))
        self.report.figure("malloc and copy of 1 KB, kept live", duration(copy))
        self.report.figure("`off`: against the copy", duration(off), times(off / copy))
        for output, time_goal, byte_goal in (("gdb", 1, 300), ("gdb-reader", 0.5, 150)):
            one, two, arenas = (
                median(f"{output} {scenario}", "ns") / 1e9
                for scenario in ("register", "threads", "arenas")
            )
            size = median(f"{output} register", "bytes")
            what = f"`{output}`: against the copy"
            self.report.at_most(what, duration(one), one / copy, time_goal)
            what = f"`{output}`, memory: against {byte_goal} bytes"
            self.report.at_most(what, f"{size:.0f} bytes", size / byte_goal, 1)
            p999, worst = (median(f"{output} latency", name) for name in ("p999", "worst"))
            self._latency(f"`{output}`", one * 1e9, p999, worst)
            what = f"`{output}`, two threads: functions a second, against one"
            self.report.at_least(what, duration(two), one / two, 1)
            what = f"`{output}`, 1,000 arenas in turn: against one"
            measured = f"{duration(arenas)}; {median(f'{output} arenas', 'bytes'):.0f} bytes"
            self.report.at_most(what, measured, arenas / one, 3)
        for what, output, scenario in (
            ("with `unwind` too", "gdb,unwind", "latency"),
            ("that replaces code", "gdb", "replacing"),
        ):
            worst = median(f"{output} {scenario}", "worst")
            ratio = times(worst / median(f"{output} register", "ns"))
            what = f"`gdb`, worst commit {what}: against the mean"
            self.report.figure(what, duration(worst / 1e9), ratio)

    def variables(self) -> None:
        self.report.heading("No debugger, 100,000 functions with variables: for each")
        workload = self.harness.workload("gdb", "register", 100_000)
        median = self._medians({
            "none": workload, "one": workload + ["1"], "many": workload + ["100"],
            "ten": workload + ["1", "10"],
            "latency": self.harness.workload("gdb", "latency", 100_000) + ["1", "10"],
        })

        def cost(case: str) -> str:
            return f"{duration(median(case, 'ns') / 1e9)}; {median(case, 'bytes'):.0f} bytes"

        for case, what in (("one", "three variables"), ("ten", "ten variables")):
            ratio = median(case, "ns") / median("none", "ns")
            self.report.figure(f"{what}: against none", cost(case), times(ratio))
        p999, worst = (median("latency", name) for name in ("p999", "worst"))
        self._latency("ten variables", median("ten", "ns"), p999, worst)
        what = "three variables, 100 structures in reach: against one"
        self.report.at_most(what, cost("many"), median("many", "ns") / median("one", "ns"), 2)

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

    def stacks(self) -> None:
        measure_stacks(self.report, self.harness.build)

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
