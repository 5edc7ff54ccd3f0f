"""Follows GDB's events for perf maps and jitdumps: loads what is new at each stop."""

from __future__ import annotations

import contextlib
import time
from typing import Any, Callable, ContextManager, Iterator

import gdb

from . import interrupts, names, perf_files, perf_unwinder, running, text
from .helper import HelperError
from .perf_files import GrowingFile, Refused
from .perf_symbols import Symbols
from .text import say

_FILE_TIME_LAG = 0.02  # seconds: files get their times from a coarser clock


def _local_pid(inferior: gdb.Inferior) -> int | None:
    is_local = inferior.connection and inferior.connection.type == "native"
    return inferior.pid if is_local and inferior.pid else None


@contextlib.contextmanager
def _keeping_selected_frame() -> Iterator[None]:
    """GDB selects the newest when it drops its frames. New rules may leave fewer than before."""
    level = gdb.selected_frame().level() if names.has_frame() else 0
    yield
    if level and gdb.selected_frame().level() != level:
        frame = gdb.newest_frame()
        for _ in range(level):  # a command would read the number in the user's radix
            frame = frame.older() or frame
        frame.select()


class _Process:
    """Symbol files belong to a program space, so there is one of these for each."""

    def __init__(self, inferior: gdb.Inferior) -> None:
        self.pid = inferior.pid
        self.local_pid = _local_pid(inferior)
        self.identity = perf_files.identity(self.local_pid) if self.local_pid else b""
        self.since = perf_files.start_time(self.local_pid) if self.local_pid else 0
        self.exec_time = 0.0
        self.named: list[str] = []  # by `jitsym load`
        self.refused: set[str] = set()
        self.symbols: Symbols | None = None
        self.inferred: perf_unwinder.Inferred | None = None
        self.has_ended = self.has_failed = False

    def is_still(self, inferior: gdb.Inferior) -> bool:
        return (
            not self.has_ended and inferior.pid == self.pid
            and (not self.local_pid or perf_files.identity(self.local_pid) == self.identity)
        )

    def open(self, path: str, is_named: bool) -> None:
        if self.symbols and any(file.is_at(path) for file in self.symbols.files):
            return
        since = 0 if is_named else self.since
        file = GrowingFile(path, perf_files.trusted_users(self.local_pid), is_named, since)
        try:
            self.symbols = self.symbols or Symbols()
        except HelperError:
            file.close()
            raise
        self.symbols.follow(file)

    def open_all(self, searches: bool) -> None:
        found = perf_files.paths_of(self.local_pid) if searches and self.local_pid else []
        for path in self.named + found:
            try:
                self.open(path, path in self.named)
            except Refused as reason:
                if path not in self.refused:
                    self.refused.add(path)
                    say(f"not loading {path}: {reason}")

    def unload(self, run: running.Runner) -> None:
        symbols, self.symbols, self.inferred = self.symbols, None, None
        if symbols:
            try:
                symbols.remove_all(run)
            finally:
                symbols.close()

    def load(self, run: running.Runner, searches: bool) -> None:
        inferior = gdb.selected_inferior()
        is_running = running.has_running_thread()
        if self.symbols and any(file.was_rewritten() for file in self.symbols.files):
            if is_running:
                return
            self.unload(run)
        self.open_all(searches)
        if not self.symbols:
            return
        before = text.position() if names.has_frame() else None
        with _keeping_selected_frame():
            has_news = self.symbols.read(run, inferior.connection.type == "core")
            has_changed = self.symbols.update(run, is_running)
            if has_news or has_changed or not self.inferred:
                self.inferred = perf_unwinder.Inferred(self.symbols)
                gdb.invalidate_cached_frames()
        if (has_news or has_changed) and before:
            # GDB has printed the stop from what it knew then, and has lost its source line.
            run("frame", text.position() != before)


class Sources:
    def __init__(self, quietly: Callable[[], ContextManager[None]]) -> None:
        self.quietly = quietly
        self.processes: dict[gdb.Progspace, _Process] = {}
        self.searches = self.is_busy = False
        with _keeping_selected_frame():
            perf_unwinder.install(self.inferred)
        interrupts.connect(
            (gdb.events.stop, lambda _: self.update(running.at_a_stop)),
            (gdb.events.exited, self.on_exited),
            (gdb.events.clear_objfiles, self.on_clear_objfiles),
            (gdb.events.new_objfile, self.on_other_sections),
            (gdb.events.free_objfile, self.on_other_sections),
            (gdb.events.gdb_exiting, self.on_gdb_exiting),
        )

    def inferred(self) -> perf_unwinder.Inferred | None:
        process = self.processes.get(gdb.current_progspace())
        return process.inferred if process else None

    def change(self, process: _Process, action: Callable[[], None]) -> None:
        """Our commands cause events too. A failure ends the work for that process."""
        self.is_busy = True
        try:
            with self.quietly():
                action()
        except (HelperError, OSError, gdb.error) as error:
            process.has_failed, process.inferred = True, None
            say(f"no longer loading this process's perf files: {str(error).rstrip('.')}")
        finally:
            self.is_busy = False

    def current(self, run: running.Runner) -> _Process:
        inferior = gdb.selected_inferior()
        old = self.processes.get(inferior.progspace)
        if old and old.is_still(inferior):
            return old
        if old:
            self.forget(old, run)
        process = self.processes[inferior.progspace] = _Process(inferior)
        if old:  # the earlier program's map keeps its name
            process.since = max(process.since, old.exec_time)
        return process

    def forget(self, process: _Process, run: running.Runner) -> None:
        self.change(process, lambda: process.unload(run))
        del self.processes[gdb.current_progspace()]

    def update(self, run: running.Runner) -> None:
        if gdb.selected_inferior().pid and not self.is_busy:
            process = self.current(run)
            if not process.has_failed:
                self.change(process, lambda: process.load(run, self.searches))

    def load(self, path: str) -> None:
        if not gdb.selected_inferior().pid:
            raise gdb.GdbError("There is no process or core to load the file for.")
        process = self.current(running.execute)
        if process.has_failed:
            self.change(process, lambda: process.unload(running.execute))
            process.has_failed = False
        try:
            process.open(path, is_named=True)
        except (Refused, HelperError) as reason:
            raise gdb.GdbError(f"Cannot load {path}: {reason}.")
        if path not in process.named:
            process.named.append(path)
        self.update(running.execute)

    def on_exited(self, event: gdb.ExitedEvent) -> None:
        """In the next run, GDB would plant breakpoints at the old addresses. But if there are
        displays to keep, or other processes run, the files must wait for a stop."""
        process = self.processes.get(event.inferior.progspace)
        if not process or event.inferior.pid not in (0, process.pid):
            return
        process.has_ended, process.inferred = True, None
        symbols = process.symbols
        if not symbols or event.inferior.progspace != gdb.current_progspace():
            return
        has_others = any(other.pid for other in gdb.inferiors() if other != event.inferior)
        if has_others or symbols.has_displays(running.execute):
            self.change(process, symbols.switch_breakpoints_off)
        else:
            self.forget(process, running.execute)

    def on_clear_objfiles(self, event: gdb.ClearObjFilesEvent) -> None:
        """The same at an exec. But removing a file now would plant the other breakpoints before
        GDB has relocated the program."""
        process = self.processes.get(event.progspace)
        if not process or self.is_busy or event.progspace != gdb.current_progspace():
            return
        if not process.has_ended and not process.is_still(gdb.selected_inferior()):
            process.has_ended, process.inferred = True, None
            process.exec_time = time.time() - _FILE_TIME_LAG
            if process.symbols:
                self.change(process, process.symbols.switch_breakpoints_off)

    def on_other_sections(self, _: Any) -> None:
        process = self.processes.get(gdb.current_progspace())
        if process and process.symbols and not self.is_busy:
            process.symbols.knows_sections = False

    def on_gdb_exiting(self, _: Any) -> None:
        while self.processes:
            symbols = self.processes.popitem()[1].symbols
            if symbols:
                symbols.close()
