"""Keeps conditions valid when they name generated types, functions or variables.

GDB 13 to 18 point a condition into the symfiles that it was read with. They read it again only at
the next re-set, and a catchpoint's never. So it is read again here as soon as a symfile goes.
A watchpoint's may only be readable in its own thread, so its symfiles are kept too."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import Callable, List

import gdb

from . import names, targets, text
from .waiting import changing

ObjfileTest = Callable[[List[gdb.Objfile]], bool]


@dataclass
class _Condition:
    point: gdb.Breakpoint
    text: str
    globals: set[names.Name] = field(default_factory=set)
    minimal: list[str] = field(default_factory=list)  # of generated code or data
    is_invalid: bool = False  # GDB has lost one of those names
    addresses: set[int] = field(default_factory=set)  # where it has been looked at
    # Only for a watchpoint or a catchpoint:
    variables: list[gdb.Objfile] = field(default_factory=list)
    objfiles: list[gdb.Objfile] = field(default_factory=list)  # of all its names

    def is_in_code(self) -> bool:
        return self.point.type in targets.CODE_TYPES

    def is_watchpoint(self) -> bool:
        return not self.is_in_code() and self.point.type != gdb.BP_CATCHPOINT

    def has_lost_a_name(self) -> bool:
        return not names.all_exist(self.globals) or names.has_lost(self.minimal)


_conditions: dict[int, _Condition] = {}  # by the breakpoint's number


def _live() -> list[_Condition]:
    for number in [number for number, each in _conditions.items() if not each.point.is_valid()]:
        del _conditions[number]
    return list(_conditions.values())


def _look_in_frame(condition: _Condition) -> None:
    found = names.generated(condition.text)
    condition.globals = names.globals_among(found)
    condition.minimal = names.minimal(condition.text)
    condition.variables = names.objfiles(found[each] for each in found.keys() - condition.globals)
    condition.objfiles = names.objfiles(found.values())


def _look_at_locations(condition: _Condition) -> None:
    for address in {place.address for place in condition.point.locations} - condition.addresses:
        condition.addresses.add(address)
        block = gdb.block_for_pc(address)
        condition.globals |= names.globals_among(names.generated(condition.text, block))
        words = set(names.minimal(condition.text, block)).difference(condition.minimal)
        condition.minimal += filter(names.is_generated_code, words)


def on_modified(point: gdb.Breakpoint) -> None:
    """GDB reports each hit too, from any frame, so only what is new is looked at."""
    with contextlib.suppress(UnicodeError):
        known = _conditions.pop(point.number, None)
        if not point.condition:
            return
        is_new = not known or known.text != point.condition
        condition = known if known and not is_new else _Condition(point, point.condition)
        _conditions[point.number] = condition
        if condition.is_in_code():
            _look_at_locations(condition)
        elif is_new and names.has_frame():
            _look_in_frame(condition)


def name_generated_code() -> bool:
    return any(each.globals or each.minimal for each in _live())


def need_all_symfiles() -> bool:
    """Only a breakpoint in code can do without a name until the deferred symfiles are read."""
    return any(each.is_invalid or (each.globals and not each.is_in_code()) for each in _live())


def held_objfiles() -> list[gdb.Objfile]:
    return [objfile for each in _live() if each.is_watchpoint() for objfile in each.objfiles]


def needs_its_frame(point: gdb.Breakpoint) -> bool:
    """Whether a watchpoint's condition could not be set on another watchpoint."""
    condition = _conditions.get(point.number)
    return bool(condition and (condition.variables or names.has_lost(condition.minimal)))


def _drop(condition: _Condition) -> None:
    condition.point.condition = None
    kind = "watchpoint" if condition.is_watchpoint() else "catchpoint"
    text.say(
        f"{kind} {condition.point.number} loses its condition, whose symbols are being replaced"
    )


def drop_those_with_variables_in(is_going: ObjfileTest) -> None:
    for each in _live():
        if not each.is_in_code() and (is_going(each.variables) or names.has_lost(each.minimal)):
            _drop(each)


def drop_from_catchpoints() -> None:
    for each in _live():
        if each.point.type == gdb.BP_CATCHPOINT and each.objfiles:
            _drop(each)


def read_watchpoint_again(point: gdb.Breakpoint) -> None:
    """Enabling does that. One that is disabled can wait for the re-set."""
    if point.enabled:
        point.enabled = True


def _read_again(condition: _Condition) -> None:
    condition.is_invalid = condition.has_lost_a_name()
    if condition.is_watchpoint():
        if not condition.is_invalid:
            read_watchpoint_again(condition.point)
        return
    try:
        with changing():
            condition.point.condition = condition.text
    except gdb.error:
        if not condition.is_in_code():
            _drop(condition)


def read_again() -> bool:
    """For the time after symfiles have gone. Returns whether a condition has just lost a name. It
    then points into the old symfile until the next re-set."""
    valid = [each for each in _live() if (each.globals or each.minimal) and not each.is_invalid]
    for condition in valid:
        _read_again(condition)
    return any(each.is_invalid and each.point.is_valid() for each in valid)


def validate() -> None:
    """For the time after a re-set. GDB 13 to 18 leave a condition invalid when its name is back."""
    for condition in _live():
        if condition.is_invalid and not condition.has_lost_a_name():
            _read_again(condition)
