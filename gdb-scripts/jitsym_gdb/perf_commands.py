"""`set jitsym-perf-files` and `jitsym load`. Until one is used, nothing else is even imported."""

from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING, Callable, ContextManager

import gdb

from . import commands, interrupts, running

if TYPE_CHECKING:
    from .perf_session import Sources


class _Setting(gdb.Parameter):
    """When on, what is new in a local process's perf map and jitdump is loaded at each stop."""

    set_doc = "Set whether jitsym looks for perf maps and jitdumps."
    show_doc = "Show whether jitsym looks for perf maps and jitdumps."

    def __init__(self, sources: Callable[[], Sources]) -> None:
        super().__init__("jitsym-perf-files", gdb.COMMAND_FILES, gdb.PARAM_BOOLEAN)
        self.sources = sources

    def get_set_string(self) -> str:
        self.sources().searches = bool(self.value)
        if self.value:
            interrupts.shielded(self.sources().update)(running.execute)
        return ""

    def get_show_string(self, value: str) -> str:
        return f"Looking for perf maps and jitdumps is {value}."


class _Load(commands.Subcommand):
    """Load a perf map or a jitdump for the current process or core.
Usage: jitsym load FILE
What is added to the file later is loaded at each stop."""

    def __init__(self, sources: Callable[[], Sources]) -> None:
        super().__init__("jitsym load", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)
        self.sources = sources

    def run(self, argument: str) -> None:
        if not argument:
            raise gdb.GdbError("Usage: jitsym load FILE")
        interrupts.shielded(self.sources().load)(os.path.abspath(commands.path_from(argument)))


def define(quietly: Callable[[], ContextManager[None]]) -> None:
    """`quietly` keeps the rest of the script from reacting to our commands."""

    @functools.lru_cache(maxsize=None)
    def sources() -> Sources:
        from .perf_session import Sources

        return Sources(quietly)

    _Setting(sources)
    _Load(sources)
