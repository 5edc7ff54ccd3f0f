"""Keeps the condition of a watchpoint or catchpoint from outlasting the variables that it names.

GDB 13 to 18 go on using their symbols after the symfile has gone. So that is kept. If it must go,
the condition is set again in its frame, or else dropped."""

from __future__ import annotations

import contextlib
from typing import Callable, Iterator, List, NamedTuple

import gdb

from . import names, running, targets, text

ObjfileTest = Callable[[List[gdb.Objfile]], bool]


class _Condition(NamedTuple):
    point: gdb.Breakpoint
    text: str
    variables: list[gdb.Objfile]  # their symfiles
    objfiles: list[gdb.Objfile]  # those of types too, which GDB may find again in only one thread
    minimal: list[str]
    place: tuple[gdb.InferiorThread, gdb.Frame] | None  # where it was set


_conditions: dict[int, _Condition] = {}  # by the breakpoint's number


def _live() -> list[_Condition]:
    for number in [number for number, each in _conditions.items() if not each.point.is_valid()]:
        del _conditions[number]
    return list(_conditions.values())


def _read(point: gdb.Breakpoint, condition: str) -> _Condition:
    found = names.generated(condition)
    variables = names.objfiles(names.variables_among(found))
    objfiles, minimal = names.objfiles(found.values()), names.minimal(condition)
    place = (gdb.selected_thread(), gdb.selected_frame()) if names.has_frame() else None
    return _Condition(point, condition, variables, objfiles, minimal, place)


def on_modified(point: gdb.Breakpoint) -> None:
    """GDB reports each hit too, from any frame, so only a new condition is looked at."""
    if point.type in targets.CODE_TYPES:
        return
    with contextlib.suppress(UnicodeError):
        old, condition = _conditions.pop(point.number, None), point.condition
        if condition:
            is_same = old and old.text == condition
            _conditions[point.number] = old if old and is_same else _read(point, condition)


def held_objfiles() -> list[gdb.Objfile]:
    return [objfile for each in _live() for objfile in each.objfiles]


def needs_its_frame(point: gdb.Breakpoint) -> bool:
    """Whether a watchpoint's condition could not be set on another watchpoint."""
    condition = _conditions.get(point.number)
    return bool(condition and (condition.variables or names.has_lost(condition.minimal)))


def drop(point: gdb.Breakpoint) -> None:
    point.condition = None
    kind = "catchpoint" if point.type == gdb.BP_CATCHPOINT else "watchpoint"
    text.say(f"{kind} {point.number} loses its condition, whose symbols are being replaced")


def _select_frame_of(condition: _Condition) -> bool:
    if not condition.place:
        return False
    thread, frame = condition.place
    if not running.is_stopped(thread):
        return False
    thread.switch()
    if frame.is_valid():
        frame.select()
    return bool(frame.is_valid())


@contextlib.contextmanager
def set_aside() -> Iterator[None]:
    """For a stop at which all symfiles go and come back. It selects other frames."""
    selected = gdb.selected_thread()
    saved = [each for each in _live() if each.variables and _select_frame_of(each)]
    for each in saved:
        each.point.condition = None
    selected.switch()
    try:
        yield
    finally:
        for each in saved:
            with contextlib.suppress(gdb.error):
                if each.point.is_valid() and _select_frame_of(each):
                    each.point.condition = each.text
            if each.point.is_valid() and not each.point.condition:
                drop(each.point)


def drop_those_with_variables_in(is_going: ObjfileTest) -> None:
    for each in _live():
        if is_going(each.variables) or names.has_lost(each.minimal):
            drop(each.point)
