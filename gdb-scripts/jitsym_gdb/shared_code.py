"""Breakpoints in code that runs from a read-only shared mapping.

Linux lets no debugger write there, and GDB 13 to 18 pass over such a breakpoint without a word. In
a memory region that is marked `ro`, they use a hardware breakpoint instead.
"""

from __future__ import annotations

import re
from typing import Tuple

import gdb

Span = Tuple[int, int]

_MAPPING = re.compile(rb"^(\w+)-(\w+) (\S+)", re.MULTILINE)
_REGION = re.compile(r"^(\d+) +[yn]\s+(0x\w+) (0x\w+)", re.MULTILINE)

_mappings: list[Span] = []  # all of them, as last read
_wanted: set[Span] = set()
_marked: set[Span] = set()


def _is_mapped(address: int) -> bool:
    return any(start <= address < end for start, end in _mappings)


def note_code(start: int, end: int) -> None:
    """Runs no command, so it is safe at any time."""
    inferior = gdb.selected_inferior()
    if not inferior.connection or inferior.connection.type != "native":
        return
    if _is_mapped(start) and _is_mapped(end - 1):
        return
    try:
        with open(f"/proc/{inferior.pid}/maps", "rb") as maps:
            rows = _MAPPING.findall(maps.read())
    except OSError:
        return
    access = {(int(low, 16), int(high, 16)): flags for low, high, flags in rows}
    _mappings[:] = access
    _wanted.clear()
    _wanted.update(span for span, flags in access.items() if flags.endswith(b"-xs"))


def _regions() -> dict[Span, str]:
    rows = _REGION.findall(gdb.execute("info mem", to_string=True))
    return {(int(low, 16), int(high, 16)): number for number, low, high in rows}


def update_regions() -> None:
    if _wanted == _marked:
        return
    regions = _regions()
    for span in _marked - _wanted:
        if span in regions:
            gdb.execute(f"delete mem {regions[span]}", to_string=True)
    if regions.keys() <= _marked:  # else the user has regions, and they are left alone
        gdb.execute(f"set mem inaccessible-by-default {'off' if _wanted else 'on'}")
        for start, end in _wanted - _marked:
            gdb.execute(f"mem {start:#x} {end:#x} ro", to_string=True)
    _marked.clear()
    _marked.update(_wanted)


def note_stop() -> None:
    _mappings.clear()


def forget() -> None:
    _mappings.clear()
    _wanted.clear()
    update_regions()
