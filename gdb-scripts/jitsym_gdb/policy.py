"""Decides which symfiles the library may defer until the next stop: none, if there is doubt."""

from __future__ import annotations

import re
import sys
from typing import NamedTuple

import gdb

from . import displays, frame_holds, global_names, holds, names, reader, running, targets, waiting

# enum jsym_policy in the library.
UNDECIDED, TELL_ALL, KEEP_KNOWN, KEEP_PINNED = range(4)


class Decision(NamedTuple):
    policy: int
    reason: str = ""  # for TELL_ALL
    awaited: list[targets.Target] = []
    pins: list[int] = []


# Rows of `maint info breakpoints`, whose types Python cannot see.
_ROW = re.compile(r"^-?\d+ +(\S+(?: \S+)*?) +(?:keep|del|dis|dstp) +y", re.MULTILINE)
_NEEDS_SYMBOLS_EARLY = re.compile(r"dprintf|.*tracepoint|watchpoint scope")
_RUNS_TO_A_FRAME = {"finish", "until"}
_STEPS = {"step resume", "high-priority step resume", "longjmp"}

_NEXT_MARK = "_jitsym_in_next"


def _hooks() -> set[str]:
    # Not by trying a command: one that fails during an auto-load makes GDB show its prompt.
    return set(gdb.execute("complete hook", to_string=True).split())


def _define_unless_taken(statements: dict[str, str]) -> None:
    """They are in Python, since an assignment differs from one of GDB's languages to another."""
    if statements.keys() & _hooks():
        return
    for hook, statement in statements.items():
        gdb.execute(f"define {hook}\npython {statement}\nend")
        gdb.execute(f"document {hook}\nTells jitsym.py which command is running.\nend")


def define_hooks() -> None:
    """Nothing else tells `next`, which can defer, from `step`, which may enter any new function."""
    mark = f"__import__('gdb').set_convenience_variable('{_NEXT_MARK}', %d)"
    _define_unless_taken({"hook-next": mark % 1, "hook-step": mark % 0})
    call = f"__import__('sys').modules['{frame_holds.__name__}'].%s()"
    _define_unless_taken({"hook-while": call % "begin_loop", "hookpost-while": call % "end_loop"})


def note_stop() -> None:
    gdb.set_convenience_variable(_NEXT_MARK, 0)


def _reason_in_settings() -> str | None:
    connection = gdb.selected_inferior().connection
    if gdb.parameter("non-stop"):
        return "threads can be examined while the program runs"
    if (gdb.parameter("mi-async") or "gdb.dap" in sys.modules) and connection.type != "native":
        return "breakpoints can be set while a remote program runs"
    if displays.exist():
        return "catching up would delete the displays"
    if gdb.parameter("case-sensitive") == "off" or gdb.parameter("basenames-may-differ"):
        return "GDB is set to match names loosely"
    if gdb.parameter("language") in ("ada", "fortran", "objective-c"):
        return "the language matches names in its own way"
    if "hook-stop" in _hooks():
        return "hook-stop runs before the script can catch up"
    if not reader.active_path():
        return "jitsym's reader is not loaded"
    return None


def _may_unwind(condition: str) -> bool:
    return bool(re.search(r"\$_|\$\w+\s*\(", condition)) or names.has_function_scope(condition)


def _reason_in_breakpoint(point: gdb.Breakpoint) -> str | None:
    if hasattr(point, "stop") or _may_unwind(point.condition or ""):
        return f"breakpoint {point.number} may look at the stack without stopping"
    if point.location and targets.of(point) is None:
        return f"the location of breakpoint {point.number} is not understood"
    if point.type in targets.CODE_TYPES and len(point.locations) > 1:
        return f"catching up would make GDB forget which location of {point.number} was hit"
    return None


def is_against_deferring(point: gdb.Breakpoint) -> bool:
    try:
        return bool(_reason_in_breakpoint(point))
    except UnicodeError:
        return True


def _decide(own: set[int], awaits_reset: bool) -> Decision:
    points = [each for each in gdb.breakpoints() if waiting.is_wanted(each)]
    points = [each for each in points if each.number not in own]
    code = [point for point in points if point.type in targets.CODE_TYPES]
    pins = [*{place.address for point in code for place in point.locations}, *holds.pins()]
    awaited = list({target for point in code for target in targets.of(point) or []})
    if awaits_reset:  # GDB 13 to 18 can crash on showing a breakpoint whose symfile has gone
        return Decision(UNDECIDED, "", awaited, pins)

    kinds = set(_ROW.findall(running.listing("maint info breakpoints")))
    runs_to_a_frame = bool(kinds & _RUNS_TO_A_FRAME or gdb.convenience_variable(_NEXT_MARK))

    reason = _reason_in_settings() or next(filter(None, map(_reason_in_breakpoint, points)), None)
    if any(map(_NEEDS_SYMBOLS_EARLY.fullmatch, kinds)):
        reason = "a dprintf, tracepoint or local watchpoint may need any function"
    if kinds & _STEPS and not runs_to_a_frame:
        reason = "a step may enter any new function"
    if global_names.need_all_symfiles():
        reason = "a watchpoint or a condition names a generated type or function"
    if holds.keeps_any() and frame_holds.objfiles():
        reason = "a loop, FinishBreakpoint or watchpoint holds an outdated symfile"
    if "call dummy" in kinds:
        reason = "no stop follows a call made from an expression"

    # GDB finds its way back to a frame by the unwind rules that it has now.
    deferring = KEEP_KNOWN if runs_to_a_frame else KEEP_PINNED
    return Decision(TELL_ALL if reason else deferring, reason or "", awaited, pins)


def decide(own: set[int], awaits_reset: bool) -> Decision:
    """`own` has the numbers of the script's own breakpoints."""
    try:
        return _decide(own, awaits_reset)
    except UnicodeError:
        return Decision(TELL_ALL, "a breakpoint has text that is not in GDB's character set")
