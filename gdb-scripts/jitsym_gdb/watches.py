"""Keeps watchpoints on JIT variables from crashing GDB.

A watchpoint points into the symbols that its expression was read with. GDB 13 to 18 go on using
them after their symfile is withdrawn, so just before that we swap it for one on the address.
Its condition has such pointers too, and can only be dropped."""

from __future__ import annotations

import re
from typing import NamedTuple

import gdb

from . import symfile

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
_GLOBAL = (gdb.SYMBOL_LOC_TYPEDEF, gdb.SYMBOL_LOC_CONST)  # types and enumerators are found anew


class _Watch(NamedTuple):
    point: gdb.Breakpoint
    by_address: str | None  # None: the value is not in memory
    objfiles: list[gdb.Objfile] | None  # None for `watch -location`, whose type may come from any


class _Condition(NamedTuple):
    point: gdb.Breakpoint
    text: str
    objfiles: list[gdb.Objfile]


_watches: list[_Watch] = []
_conditions: dict[int, _Condition] = {}  # by the watchpoint's number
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
    return bool(symbol and symbol.symtab and symfile.symfile_address(symbol.symtab.objfile))


def _jit_symbols(expression: str) -> list[gdb.Symbol]:
    """Those that the expression names, as the selected frame sees them."""
    symbols = [gdb.lookup_symbol(word)[0] for word in _NAME.findall(expression)]
    return [symbol for symbol in symbols if symbol and _is_generated(symbol)]


def _may_name_a_local(expression: str) -> bool:
    """From any other frame, that takes FUNCTION::NAME."""
    try:
        return _is_generated(gdb.selected_frame().function()) or "::" in expression
    except gdb.error:
        return False


def on_created(point: gdb.Breakpoint) -> None:
    if _is_substituting or point.type not in _CLASSES or not point.expression:
        return
    on_modified(point)
    expression = point.expression
    if not _may_name_a_local(expression):
        return
    objfiles = [symbol.symtab.objfile for symbol in _jit_symbols(expression)]
    if not expression.startswith(_LOCATION):
        if objfiles:
            _watches.append(_Watch(point, _by_address(expression), objfiles))
    elif objfiles or _is_generated(gdb.selected_frame().function()):
        _watches.append(_Watch(point, _by_address(expression[len(_LOCATION):]), None))


def on_modified(point: gdb.Breakpoint) -> None:
    """GDB reports each hit too, from any frame, so only a new condition is looked at."""
    if point.type not in _CLASSES:
        return
    text, known = point.condition, _conditions.get(point.number)
    if not text:
        _conditions.pop(point.number, None)
    elif not known or known.text != text:
        symbols = _jit_symbols(text) if _may_name_a_local(text) else []
        objfiles = [each.symtab.objfile for each in symbols if each.addr_class not in _GLOBAL]
        _conditions[point.number] = _Condition(point, text, objfiles)


def _create(expression: str, kind: int) -> gdb.Breakpoint | None:
    global _is_substituting
    _is_substituting = True
    try:
        return gdb.Breakpoint(expression, gdb.BP_WATCHPOINT, kind)
    except gdb.error:  # GDB 13 makes none while the process is being killed
        return None
    finally:
        _is_substituting = False


def _substitute(watch: _Watch) -> None:
    old = watch.point
    number, kind, enabled, commands = old.number, _CLASSES[old.type], old.enabled, old.commands
    loss = " with no condition" if old.condition else ""
    old.delete()
    new = _create(watch.by_address, kind) if watch.by_address else None
    if not new:
        gdb.write(f"jitsym: watchpoint {number} is deleted, as its symbols are being replaced.\n")
        return
    new.enabled = enabled
    if commands:
        new.commands = commands
    gdb.write(
        f"jitsym: watchpoint {number} is now {new.number}, on the address{loss},"
        " as its symbols are being replaced.\n"
    )


def _drop_conditions(objfile: gdb.Objfile) -> None:
    for number, condition in list(_conditions.items()):
        if not condition.point.is_valid():
            del _conditions[number]
        elif objfile in condition.objfiles:
            condition.point.condition = None
            gdb.write(
                f"jitsym: watchpoint {number} loses its condition,"
                " whose symbols are being replaced.\n"
            )


def on_free_objfile(event: gdb.FreeObjFileEvent) -> None:
    if not (_watches or _conditions) or not symfile.symfile_address(event.objfile):
        return
    live = [watch for watch in _watches if watch.point.is_valid()]
    _watches.clear()
    for watch in live:
        if watch.objfiles is None or event.objfile in watch.objfiles:
            _substitute(watch)
        else:
            _watches.append(watch)
    _drop_conditions(event.objfile)
