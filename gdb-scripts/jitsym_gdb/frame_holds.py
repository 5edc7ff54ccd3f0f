"""What points into the symfile of a frame, and cannot be set again by the script.

That is Python's FinishBreakpoint, a watchpoint from before the script was loaded, and the condition
of a `while` loop. While one lasts, its symfiles are kept, and GDB must not be made to read them all
again."""

from __future__ import annotations

import contextlib
import itertools
from typing import Iterator

import gdb

from . import names

_MOST_FRAMES = 1000

_holds: list[tuple[gdb.Breakpoint, list[gdb.Objfile]]] = []
_held_by_loops: list[list[gdb.Objfile]] = []


def begin_loop() -> None:
    function = gdb.selected_frame().function() if names.has_frame() else None
    _held_by_loops.append(names.objfiles([function]))


def end_loop() -> None:
    del _held_by_loops[-1:]


def forget_loops() -> None:
    """For a prompt, as no hook runs after an error."""
    _held_by_loops.clear()


def _frames() -> Iterator[gdb.Frame]:
    with contextlib.suppress(gdb.error):
        frame = gdb.newest_frame()
        while frame:
            yield frame
            frame = frame.older()


def _objfiles_in_frame(point: gdb.Breakpoint, frame: gdb.Frame) -> list[gdb.Objfile]:
    if not names.is_generated(frame.function()):
        return []
    if not isinstance(point, gdb.FinishBreakpoint):
        return _objfiles_of_variables(point, frame.block())
    caller = frame.older()
    returns_there = caller and any(place.address == caller.pc() for place in point.locations)
    return names.objfiles([frame.function()] if returns_there else [])


def _objfiles_of_variables(point: gdb.Breakpoint, block: gdb.Block | None) -> list[gdb.Objfile]:
    found = names.generated(f"{point.expression} {point.condition or ''}", block)
    return names.objfiles(names.variables_among(found))


def _note(point: gdb.Breakpoint) -> None:
    """Python does not tell which frame it is for, so each that would fit counts."""
    frames = itertools.islice(_frames(), _MOST_FRAMES)
    objfiles = [each for frame in frames for each in _objfiles_in_frame(point, frame)]
    if point.expression:
        objfiles += _objfiles_of_variables(point, None)
    if objfiles:
        _holds.append((point, objfiles))


def on_created(point: gdb.Breakpoint) -> None:
    if isinstance(point, gdb.FinishBreakpoint):
        _note(point)


def adopt(point: gdb.Breakpoint) -> None:
    """For one that is older than the script, and so may be for any thread."""
    selected = gdb.selected_thread()
    if not names.has_frame() or not (point.expression or isinstance(point, gdb.FinishBreakpoint)):
        return
    frame = gdb.selected_frame()
    try:
        for thread in [each for each in gdb.selected_inferior().threads() if each.is_stopped()]:
            thread.switch()
            _note(point)
    finally:
        selected.switch()
        frame.select()


def _has_ended(point: gdb.Breakpoint) -> bool:
    """GDB deletes a FinishBreakpoint only after it has reported the stop."""
    return not point.is_valid() or (not point.expression and point.hit_count > 0)


def objfiles() -> list[gdb.Objfile]:
    _holds[:] = [hold for hold in _holds if not _has_ended(hold[0])]
    held = itertools.chain(*(objfiles for _, objfiles in _holds), *_held_by_loops)
    return [objfile for objfile in held if objfile.is_valid()]
