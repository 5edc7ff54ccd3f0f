"""GDB deletes all displays when a symbol file is removed, so they have to be made again."""

from __future__ import annotations

import re
from typing import NamedTuple

import gdb

from . import running, text

_DISPLAY = re.compile(
    r"^\d+: +([yn]) +(/\w+ )?(.*?)( \(cannot be evaluated in the current context\))?$", re.MULTILINE
)


class Display(NamedTuple):
    is_enabled: bool
    format: str
    expression: str
    is_here: bool  # its variables are in scope


def exist() -> bool:
    return bool(_DISPLAY.search(running.listing("info display")))


def current(run: running.Runner, scratch: str) -> list[Display]:
    """The oldest comes first."""
    listing = running.output_of(run, "info display", scratch)
    found = [
        (int(match[0].partition(":")[0]),
         Display(match[1] == "y", match[2] or "", match[3], not match[4]))
        for match in _DISPLAY.finditer(listing)
    ]
    return [display for _, display in sorted(found)]


def _is_in_scope(display: Display) -> bool:
    try:
        return display.is_here or gdb.parse_and_eval(display.expression) is not None
    except (gdb.error, UnicodeError):
        return False


def restore(run: running.Runner, displays: list[Display], scratch: str) -> list[Display]:
    """They get new numbers. Returns those that wait for a stop of the thread that they are for."""
    waiting = [each for each in displays if running.has_running_thread() and not _is_in_scope(each)]
    for display in (each for each in displays if each not in waiting):
        try:
            run(f"display {display.format}{display.expression}")
            if not display.is_enabled:
                numbers = re.findall(r"^(\d+):", running.output_of(run, "info display", scratch),
                                     re.MULTILINE)
                run(f"disable display {max(map(int, numbers))}")
        except (gdb.error, UnicodeError):
            text.say(f"GDB has dropped the display of {display.expression}")
    return waiting
