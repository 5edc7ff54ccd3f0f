"""Keeps watchpoints on JIT variables from crashing GDB.

A watchpoint points into the symbols that its expression and its condition were read with, and
GDB 13 to 18 go on using them after their symfile has gone. So that symfile is kept. If it must go,
the watchpoint is set again: as it was if the program is stopped, and else on the address."""

from __future__ import annotations

import contextlib
import re
from typing import Callable, Iterator, List, NamedTuple

import gdb

from . import overrides, symfile

_CLASSES = {
    gdb.BP_WATCHPOINT: gdb.WP_WRITE,
    gdb.BP_HARDWARE_WATCHPOINT: gdb.WP_WRITE,
    gdb.BP_READ_WATCHPOINT: gdb.WP_READ,
    gdb.BP_ACCESS_WATCHPOINT: gdb.WP_ACCESS,
}
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_FLOATS = {4: "float", 8: "double"}
_LOCATION = "-location "
_NAME = re.compile(r"(?<![.\w])(?<!->)\w+")  # but not a member's
_FOUND_ANEW = (gdb.SYMBOL_LOC_TYPEDEF, gdb.SYMBOL_LOC_CONST)  # types and enumerators
_STATIC = (gdb.SYMBOL_LOC_STATIC, gdb.SYMBOL_LOC_TYPEDEF)


_Test = Callable[[List[gdb.Objfile]], bool]


class _Watch(NamedTuple):
    point: gdb.Breakpoint
    by_address: str | None  # None: the value is not in memory
    objfiles: list[gdb.Objfile] | None  # None for `watch -location`, whose type may come from any
    minimal: list[str]
    thread: gdb.InferiorThread
    frame: gdb.Frame
    is_global: bool  # it outlasts the frame


class _Condition(NamedTuple):
    point: gdb.Breakpoint
    text: str
    objfiles: list[gdb.Objfile]
    minimal: list[str]


_watches: list[_Watch] = []
_conditions: dict[int, _Condition] = {}  # by the watchpoint's number
_disabled: set[int] = set()  # by the user; during a call, GDB shows all as disabled
_is_substituting = False


def _by_address(expression: str) -> str | None:
    try:
        value = gdb.parse_and_eval(expression)
    except gdb.error:
        return None
    if value.address is None:
        return None
    size = value.type.sizeof
    names = _FLOATS if value.type.strip_typedefs().code == gdb.TYPE_CODE_FLT else _INTEGERS
    pointer = f"{names[size]} *" if size in names else f"unsigned char (*)[{size}]"
    return f"*({pointer}) {int(value.address):#x}"


def _is_generated(symbol: gdb.Symbol | None) -> bool:
    return bool(symbol and symbol.symtab and overrides.is_generated(symbol.symtab.objfile))


def _has_frame() -> bool:
    thread = gdb.selected_thread()
    return bool(thread and thread.is_stopped())


def _jit_symbols(expression: str) -> list[gdb.Symbol]:
    """Those that the expression names, as the selected frame sees them."""
    symbols = [gdb.lookup_symbol(word)[0] for word in _NAME.findall(expression)]
    return [symbol for symbol in symbols if symbol and _is_generated(symbol)]


def _exists(name: str) -> bool:
    try:
        gdb.parse_and_eval(f"&{name}")
    except gdb.error:
        return False
    return True


def _minimal_symbols(expression: str) -> list[str]:
    """The names without debug data. Python cannot ask which objfile has one."""
    names = _NAME.findall(expression)
    return [name for name in names if not gdb.lookup_symbol(name)[0] and _exists(name)]


def _has_lost(minimal: list[str]) -> bool:
    return not all(map(_exists, minimal))


def has_scope(point: gdb.Breakpoint) -> bool:
    """Whether it is a new watchpoint that ends with the selected frame."""
    if point.type not in _CLASSES or not point.expression or point.expression.startswith(_LOCATION):
        return False
    symbols = [gdb.lookup_symbol(word)[0] for word in _NAME.findall(point.expression)]
    return any(symbol and symbol.needs_frame for symbol in symbols)


def on_created(point: gdb.Breakpoint) -> None:
    if _is_substituting or point.type not in _CLASSES or not point.expression:
        return
    on_modified(point)
    if not _has_frame():
        return
    expression, frame = point.expression, gdb.selected_frame()
    symbols = _jit_symbols(expression)
    is_global = not has_scope(point) and all(each.addr_class in _STATIC for each in symbols)
    scope = gdb.selected_thread(), frame, is_global
    if not expression.startswith(_LOCATION):
        objfiles = [symbol.symtab.objfile for symbol in symbols]
        minimal = _minimal_symbols(expression)
        if objfiles or minimal:
            _watches.append(_Watch(point, _by_address(expression), objfiles, minimal, *scope))
    elif symbols or _is_generated(frame.function()):
        _watches.append(_Watch(point, _by_address(expression[len(_LOCATION):]), None, [], *scope))


def on_modified(point: gdb.Breakpoint) -> None:
    """GDB reports each hit too, from any frame, so only a new condition is looked at."""
    if point.type not in _CLASSES:
        return
    (_disabled.discard if point.enabled else _disabled.add)(point.number)
    text, known = point.condition, _conditions.get(point.number)
    if not text:
        _conditions.pop(point.number, None)
    elif not known or known.text != text:
        symbols = _jit_symbols(text) if _has_frame() else []
        objfiles = [one.symtab.objfile for one in symbols if one.addr_class not in _FOUND_ANEW]
        minimal = _minimal_symbols(text) if _has_frame() else []
        _conditions[point.number] = _Condition(point, text, objfiles, minimal)


def use(address: int) -> bool:
    """Whether a watchpoint points into the symfile at `address`."""
    uses = [(each.point, each.objfiles or []) for each in _watches]
    uses += [(each.point, each.objfiles) for each in _conditions.values()]
    objfiles = [objfile for point, used in uses if point.is_valid() for objfile in used]
    return any(each.is_valid() and symfile.symfile_address(each) == address for each in objfiles)


class _Settings(NamedTuple):
    number: int
    kind: int
    enabled: bool
    commands: str | None
    condition: str | None
    ignore_count: int


def _delete(point: gdb.Breakpoint) -> _Settings:
    settings = _Settings(
        point.number, _CLASSES[point.type], point.number not in _disabled, point.commands,
        point.condition, point.ignore_count,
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
    new.enabled, new.ignore_count = old.enabled, old.ignore_count
    if old.commands:
        new.commands = old.commands
    with contextlib.suppress(gdb.error):
        new.condition = old.condition
    gdb.write(f"jitsym: watchpoint {old.number} is now {new.number}{how}, {cause}.\n")


def _move_to_address(watch: _Watch) -> None:
    global _is_substituting
    condition = _conditions.get(watch.point.number)
    old, how = _delete(watch.point), ", on the address"
    if condition and (condition.objfiles or _has_lost(condition.minimal)):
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
        if watch.objfiles and watch.point.is_valid() and watch.thread.is_valid()
        and watch.thread.is_stopped()
    ]
    saved = [(watch, watch.point.expression, _delete(watch.point)) for watch in movable]
    _let_go(bool)  # now, as GDB hides what is said during the reading
    try:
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


def _drop_conditions(is_going: _Test) -> None:
    for number, condition in list(_conditions.items()):
        if not condition.point.is_valid():
            del _conditions[number]
        elif is_going(condition.objfiles) or _has_lost(condition.minimal):
            condition.point.condition = None
            gdb.write(
                f"jitsym: watchpoint {number} loses its condition,"
                " whose symbols are being replaced.\n"
            )


def _let_go(is_going: _Test) -> None:
    live = [watch for watch in _watches if watch.point.is_valid()]
    _watches.clear()
    for watch in live:
        if watch.objfiles is None or is_going(watch.objfiles) or _has_lost(watch.minimal):
            _move_to_address(watch)
        else:
            _watches.append(watch)
    _drop_conditions(is_going)


def on_stop(event: gdb.StopEvent) -> None:
    """A call from this stop may free symbols. GDB 13 to 18 crash after one in which the watchpoint
    that they had stopped for was deleted, so that is moved now."""
    hits = event.breakpoints if isinstance(event, gdb.BreakpointEvent) else []
    for watch in [each for each in _watches if each.objfiles is None and each.point in hits]:
        if watch.point.is_valid():
            _move_to_address(watch)


def on_free_objfile(event: gdb.FreeObjFileEvent) -> None:
    if (_watches or _conditions) and overrides.is_generated(event.objfile):
        _let_go(lambda objfiles: event.objfile in objfiles)
