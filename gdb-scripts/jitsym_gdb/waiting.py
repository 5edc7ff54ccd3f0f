"""GDB 13 to 18 disable a whole breakpoint once its function has gone. It is enabled again here when
the function is back, unless the user has disabled it too."""

from __future__ import annotations

import contextlib
from typing import Iterator

import gdb

from . import targets, text

_states: dict[int, object] = {}  # by the breakpoint's number
_wanted: set[int] = set()  # the breakpoints that the user has left enabled
_waiting: set[int] = set()
_is_changing = False


@contextlib.contextmanager
def changing() -> Iterator[None]:
    """For changes to breakpoints that are not the user's."""
    global _is_changing
    outer, _is_changing = _is_changing, True
    try:
        yield
    finally:
        _is_changing = outer


def is_wanted(point: gdb.Breakpoint) -> bool:
    return point.enabled or point.number in _wanted


def note_change(point: gdb.Breakpoint) -> bool:
    """Returns whether the change may be the user's. GDB's own disabling is reported only together
    with a later change of locations."""
    state = (
        [place.address for place in point.locations], point.ignore_count,
        text.or_unreadable(lambda: point.condition),
        text.or_unreadable(lambda: text.commands(point)),
    )
    is_otherwise_changed = _states.get(point.number, state) != state
    _states[point.number] = state
    if _is_changing:
        return False
    if point.enabled:
        _wanted.add(point.number)
    # GDB 18 also reports that code has come back at the same address.
    elif not is_otherwise_changed and not (point.number in _waiting and _resolves(point)):
        _wanted.discard(point.number)
    return True


def _resolves(point: gdb.Breakpoint) -> bool:
    location = point.location or ""
    try:
        if not point.locations:
            return False
        # In GDB 13, an error in an address escapes from decode_line past Python, and crashes it.
        if location.startswith("*"):
            return gdb.parse_and_eval(location[1:]) is not None
        return bool(gdb.decode_line(location)[1])
    except (gdb.error, UnicodeError):
        return False


def enable_again() -> None:
    for point in gdb.breakpoints():
        if point.enabled or point.number not in _wanted or point.type not in targets.CODE_TYPES:
            continue
        if _resolves(point):
            _waiting.discard(point.number)
            with changing():
                point.enabled = True
        elif point.number not in _waiting:
            _waiting.add(point.number)
            gdb.write(f"jitsym: breakpoint {point.number} waits for its code to come back.\n")
