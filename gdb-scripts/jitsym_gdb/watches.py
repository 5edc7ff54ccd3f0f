"""Keeps watchpoints on JIT variables from crashing GDB.

A watchpoint points into the symbols that its expression was read with, and GDB 13 to 18 go on
using them after their symfile has gone. So that symfile is kept. If it must go, the watchpoint is
set again: as it was if the program is stopped, and else on the address. So is one that names a
type which no symfile has any more."""

from __future__ import annotations

import contextlib
import functools
from typing import Iterator, NamedTuple

import gdb

from . import conditions, global_names, names, running, side_effects, text

_CLASSES = {
    gdb.BP_WATCHPOINT: gdb.WP_WRITE,
    gdb.BP_HARDWARE_WATCHPOINT: gdb.WP_WRITE,
    gdb.BP_READ_WATCHPOINT: gdb.WP_READ,
    gdb.BP_ACCESS_WATCHPOINT: gdb.WP_ACCESS,
}
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_FLOATS = {4: "float", 8: "double"}
_LOCATION = "-location "


class _Watch(NamedTuple):
    point: gdb.Breakpoint
    by_address: str | None  # None: the value is not in memory
    objfiles: list[gdb.Objfile] | None  # None for `watch -location`, whose type may come from any
    minimal: list[str]
    globals: set[names.Name]
    thread: gdb.InferiorThread
    frame: gdb.Frame
    is_global: bool  # it outlasts the frame


class _Hit(NamedTuple):
    point: gdb.Breakpoint
    thread: gdb.InferiorThread
    sources: list[gdb.Objfile]  # that the old value's type may be from


_watches: list[_Watch] = []
_hits: list[_Hit] = []
_disabled: set[int] = set()  # by the user; during a call, GDB shows all as disabled
_is_substituting = False


def _object_at(address: int, size: int, words: dict[int, str]) -> str:
    pointer = f"{words[size]} *" if size in words else f"unsigned char (*)[{size:#x}]"
    return f"*({pointer}) {address:#x}"


def _by_address(expression: str) -> str | None:
    try:
        value = gdb.parse_and_eval(expression)
    except gdb.error:
        return None
    if value.address is None:
        return None
    words = _FLOATS if value.type.strip_typedefs().code == gdb.TYPE_CODE_FLT else _INTEGERS
    return _object_at(int(value.address), value.type.sizeof, words)


def _watched_location(point: gdb.Breakpoint) -> str | None:
    """For `watch -location`, whose side effects must happen only once."""
    expression = point.expression[len(_LOCATION):]
    if not side_effects.may_have_any(expression):
        return _by_address(expression)
    if point.type == gdb.BP_WATCHPOINT or not point.locations:  # only hardware has the address
        return None
    try:
        size = int(gdb.parse_and_eval(f"sizeof ({expression})"))
    except gdb.error:
        return None
    return _object_at(point.locations[0].address, size, _INTEGERS)


def has_scope(point: gdb.Breakpoint) -> bool:
    """Whether it is a new watchpoint that ends with the selected frame."""
    if point.type not in _CLASSES or not point.expression or point.expression.startswith(_LOCATION):
        return False
    return any(symbol.needs_frame for symbol in names.symbols(point.expression).values())


def on_created(point: gdb.Breakpoint) -> None:
    if _is_substituting or point.type not in _CLASSES or not point.expression:
        return
    on_modified(point)
    if not names.has_frame():
        return
    expression, frame = point.expression, gdb.selected_frame()
    found = names.generated(expression)
    globals_, variables = names.globals_among(found), names.variables_among(found)
    is_local = has_scope(point)
    is_static = all(symbol.addr_class == gdb.SYMBOL_LOC_STATIC for symbol in variables)
    scope = gdb.selected_thread(), frame, is_static and not is_local
    if not expression.startswith(_LOCATION):
        # GDB reads one with a scope again only in its own thread.
        objfiles = names.objfiles(found.values() if is_local else variables)
        minimal = names.minimal(expression)
        if found or minimal:
            by_address = _by_address(expression)
            _watches.append(_Watch(point, by_address, objfiles, minimal, globals_, *scope))
    elif found or names.is_generated(frame.function()) or names.has_generated_value(expression):
        _watches.append(_Watch(point, _watched_location(point), None, [], set(), *scope))


def adopt(point: gdb.Breakpoint) -> None:
    """For one that is older than the script. Its frame is unknown, so it must not need one."""
    found = names.symbols(point.expression or "")
    needs_frame = any(symbol.needs_frame for symbol in found.values())
    if names.globals_among(found) and not needs_frame and _LOCATION not in point.expression:
        on_created(point)


def on_modified(point: gdb.Breakpoint) -> None:
    if point.type in _CLASSES:
        (_disabled.discard if point.enabled else _disabled.add)(point.number)


def held_objfiles() -> list[gdb.Objfile]:
    return [file for each in _watches if each.point.is_valid() for file in each.objfiles or []]


def _objfiles_in_use(watch: _Watch) -> list[gdb.Objfile]:
    own = watch.objfiles or []
    if running.is_in_call():  # GDB would not survive the deletion of one that it has hit
        return own
    hits = [hit for hit in _hits if hit.point is watch.point and running.is_stopped(hit.thread)]
    return own + [objfile for hit in hits for objfile in hit.sources]


class _Settings(NamedTuple):
    number: int
    kind: int
    enabled: bool
    commands: str
    condition: str | None
    ignore_count: int
    thread: int | None
    silent: bool


def _delete(point: gdb.Breakpoint) -> _Settings:
    settings = _Settings(
        point.number, _CLASSES[point.type], point.number not in _disabled, text.commands(point),
        point.condition, point.ignore_count, point.thread, point.silent,
    )
    point.delete()
    return settings


def _set_again(old: _Settings, expression: str | None, how: str) -> None:
    cause = "as its symbols may be replaced"
    try:
        new = gdb.Breakpoint(expression, gdb.BP_WATCHPOINT, old.kind) if expression else None
    except gdb.error:  # GDB 13 makes none while the process is being killed
        new = None
    if not new:
        gdb.write(f"jitsym: watchpoint {old.number} is deleted, {cause}.\n")
        return
    new.enabled, new.ignore_count, new.silent = old.enabled, old.ignore_count, old.silent
    if old.commands:
        new.commands = old.commands
    with contextlib.suppress(gdb.error):
        new.condition = old.condition
    with contextlib.suppress(RuntimeError):  # the thread may have ended
        new.thread = old.thread
    gdb.write(f"jitsym: watchpoint {old.number} is now {new.number}{how}, {cause}.\n")


def _move_to_address(watch: _Watch) -> None:
    global _is_substituting
    loses_condition = conditions.needs_its_frame(watch.point)
    old, how = _delete(watch.point), ", on the address"
    if loses_condition:
        old, how = old._replace(condition=None), how + " with no condition"
    _is_substituting = True
    try:
        _set_again(old, watch.by_address, how)
    finally:
        _is_substituting = False


@contextlib.contextmanager
def set_aside() -> Iterator[None]:
    """For a stop at which all symfiles go and come back."""
    selected = gdb.selected_thread()
    movable = [
        watch for watch in _watches
        if _objfiles_in_use(watch) and watch.point.is_valid() and running.is_stopped(watch.thread)
    ]
    saved = [(watch, watch.point.expression, _delete(watch.point)) for watch in movable]
    try:
        with conditions.set_aside():
            _let_go(bool, False)  # now, as GDB hides what is said during the reading
            yield
    finally:
        for watch, expression, settings in saved:
            watch.thread.switch()
            is_in_scope = watch.frame.is_valid()
            if is_in_scope:
                watch.frame.select()
            _set_again(settings, expression if is_in_scope or watch.is_global else None, "")
        selected.switch()
        gdb.newest_frame().select()


def _let_go(is_going: conditions.ObjfileTest, may_lose_types: bool) -> None:
    live = [watch for watch in _watches if watch.point.is_valid()]
    _watches.clear()
    for watch in live:
        if (
            watch.objfiles is None or is_going(_objfiles_in_use(watch))
            or names.has_lost(watch.minimal)
            or (may_lose_types and not names.all_exist(watch.globals))
        ):
            _move_to_address(watch)
        else:
            _watches.append(watch)
    conditions.drop_those_with_variables_in(is_going)


def _note_hits(points: list[gdb.Breakpoint]) -> None:
    """Until a thread goes on from a hit, GDB 13 to 18 copy the old value for each call, even if its
    type has gone. A command that fails drops that value, but also the breakpoints' commands."""
    thread, is_non_stop = running.selected_thread(), gdb.parameter("non-stop")
    _hits[:] = [
        hit for hit in _hits
        if is_non_stop and hit.thread is not thread and running.is_stopped(hit.thread)
    ]
    valid = [point for point in points if point.is_valid()]
    watched = [watch.point for watch in _watches if watch.point in valid]
    if not watched or not thread:
        return
    if any(text.or_unreadable(functools.partial(text.commands, point)) for point in valid):
        _hits.extend(_Hit(point, thread, global_names.sources_of(point)) for point in watched)
    else:
        running.fail()


def on_stop(event: gdb.StopEvent) -> None:
    """A call from this stop may free symbols. GDB 13 to 18 crash after one in which the watchpoint
    that they had stopped for was deleted, so that is moved now."""
    hits = event.breakpoints if isinstance(event, gdb.BreakpointEvent) else []
    _note_hits(hits)
    for watch in [each for each in _watches if each.objfiles is None and each.point in hits]:
        if watch.point.is_valid():
            _move_to_address(watch)


def note_freed(objfile: gdb.Objfile, may_lose_types: bool) -> None:
    _let_go(lambda objfiles: objfile in objfiles, may_lose_types)
