"""GDB's symbol files for one process's perf map and jitdump."""

from __future__ import annotations

import re
from typing import Iterable

import gdb

from . import displays, helper, known_code, running, symbol_files, targets, text
from .known_code import KnownCode
from .perf_files import GrowingFile
from .text import say

_MOST_FILES = 256


def _bounds(places: Iterable[range]) -> bytes:
    return helper.words([bound for place in places for bound in (place.start, place.stop)])


def _has_name(address: int) -> bool:
    return not re.fullmatch(r"0x\w+", text.or_unreadable(lambda: gdb.format_address(address)))


class Symbols:
    def __init__(self) -> None:
        self.helper = helper.Helper()
        self.files: list[GrowingFile] = []
        self.spans: dict[str, range] = {}  # of GDB's files, by path
        self.known: KnownCode | None = None
        self.knows_sections = False
        self.switched_off: set[tuple[int, int]] = set()
        self.mappings: list[known_code.Mapping] = []  # as of the latest news
        self.linked_functions: list[str] = []
        self.copied: dict[int, list[str]] = {}
        self.removals = 0
        self.is_behind = False
        self.has_told_of_waiting = False

    def follow(self, file: GrowingFile) -> None:
        if len(self.files) == _MOST_FILES:
            file.close()
            raise gdb.GdbError(f"No more than {_MOST_FILES} files can be loaded.")
        self.files.append(file)

    def _note_mappings(self, run: running.Runner) -> None:
        self.mappings = known_code.mappings(run, self.helper.folder)
        data = [mapping.place for mapping in self.mappings if mapping.is_data]
        self.helper.ask(helper.DATA, 0, _bounds(data))

    def read(self, run: running.Runner, are_complete: bool) -> bool:
        """Returns whether there was anything new."""
        has_news = False
        for number, file in enumerate(self.files):
            for piece in file.news():
                if not has_news:
                    self._note_mappings(run)
                has_news = self.is_behind = True
                for line in self.helper.ask(helper.READ, number, piece):
                    if line == "abandoned":
                        file.is_abandoned = True
                    else:
                        say(f"{file.path} is damaged: {line.partition(' ')[2]}")
            if are_complete:
                self.helper.ask(helper.END, number)
        return has_news

    def _remove(self, run: running.Runner, path: str) -> None:
        del self.spans[path]
        self.removals += 1
        symbol_files.remove(run, path)

    def _write(self, run: running.Runner, may_remove: bool) -> bool:
        """Returns whether all is up to date."""
        answer = self.helper.ask(helper.WRITE, may_remove)
        for word, _, rest in (line.partition(" ") for line in answer):
            number, *span = rest.split(" ")
            path = f"{self.helper.folder}/{number}.elf"
            if word == "remove":
                self._remove(run, path)
            elif word == "add":
                self.spans[path] = range(*map(int, span))
                symbol_files.add(run, path)
            elif word == "problem":
                raise helper.HelperError(f"cannot write in {self.helper.folder}: {rest}")
        return "outdated" not in answer

    def _list_linked_code(self, known: KnownCode) -> list[str]:
        listed = self.helper.ask(helper.LIST, 0, _bounds(known.linked_code))
        for piece, address in known.second_mappings(self.mappings) if listed else []:
            if self.copied.get(address) != listed:
                self.copied[address] = listed
                self.helper.ask(helper.COPY, address, _bounds([piece]))
        return listed

    def _name_linked_code(self, run: running.Runner, listed: list[str], may_remove: bool) -> None:
        """Distributions strip the symbols of V8's builtins."""
        path = f"{self.helper.folder}/0.elf"
        if listed == self.linked_functions or (path in self.spans and not may_remove):
            return
        self.linked_functions = listed
        if path in self.spans:
            self._remove(run, path)
        unnamed = sorted(start for start in set(map(int, listed)) if not _has_name(start))
        starts = _bounds(range(start, start + 1) for start in unnamed)
        if unnamed and not self.helper.ask(helper.NAME, 0, starts):
            self.spans[path] = range(unnamed[0], unnamed[-1] + 1)
            symbol_files.add(run, path)

    def update(self, run: running.Runner, is_running: bool) -> bool:
        """Returns whether GDB's files have changed."""
        if self.knows_sections and not self.is_behind:
            return False
        if not self.known or not self.knows_sections:  # a second section would hide the first
            self.known, self.knows_sections = KnownCode(run, self.helper.folder), True
            self.helper.ask(helper.AVOID, 0, helper.words(self.known.bounds()))
        listed = self._list_linked_code(self.known)
        before, removals = set(self.spans), self.removals
        shown = displays.current(run, self.helper.folder) if before else []
        obstacle = (
            "a thread is running" if is_running
            else "a display belongs to another frame" if not all(each.is_here for each in shown)
            else None
        )
        try:
            self.is_behind = not self._write(run, not obstacle)
            self._name_linked_code(run, listed, not obstacle)
        finally:
            if self.removals != removals:
                displays.restore(run, shown, self.helper.folder)
        if self.is_behind and not self.has_told_of_waiting:
            self.has_told_of_waiting = True
            say(f"some names of generated code stay out of date while {obstacle}")
        return before != set(self.spans) or self.removals != removals

    def _is_ours(self, address: int) -> bool:
        """A file's span may run across the executable and libraries."""
        if not self.known or not self.known.holds(address):
            return any(address in span for span in self.spans.values())
        block = gdb.block_for_pc(address)
        objfile = block.function.symtab.objfile if block is not None and block.function else None
        return bool(objfile and symbol_files.path_of(objfile) in self.spans)

    def breakpoints(self) -> list[tuple[gdb.Breakpoint, gdb.BreakpointLocation]]:
        """Those that may have got their addresses from our files."""
        return [
            (point, place)
            for point in gdb.breakpoints()
            if point.type in targets.CODE_TYPES and not targets.is_address(point)
            for place in point.locations if self._is_ours(place.address)
        ]

    def switch_breakpoints_off(self) -> None:
        """Until the files are removed."""
        for point, place in self.breakpoints():
            if place.enabled:
                place.enabled = False
                self.switched_off.add((point.number, place.address))

    def has_displays(self, run: running.Runner) -> bool:
        return bool(self.spans and displays.current(run, self.helper.folder))

    def remove_all(self, run: running.Runner) -> None:
        shown = displays.current(run, self.helper.folder) if self.spans else []
        for point, place in self.breakpoints():
            if (point.number, place.address) in self.switched_off:
                place.enabled = True
        for path in list(self.spans):
            self._remove(run, path)
        displays.restore(run, shown, self.helper.folder)

    def close(self) -> None:
        while self.files:
            self.files.pop().close()
        self.helper.close()
