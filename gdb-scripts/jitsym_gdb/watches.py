"""Keeps watchpoints on JIT variables from crashing GDB.

A watchpoint points into the symbols that its expression was read with. GDB 13 to 18 go on using
them after their symfile is withdrawn, so just before that we swap it for one on the address."""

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


class _Watch(NamedTuple):
    point: gdb.Breakpoint
    by_address: str | None  # None: the value is not in memory
    objfile: gdb.Objfile | None  # None for `watch -location`, whose type may come from any


_watches: list[_Watch] = []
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


def _names_a_jit_symbol(expression: str) -> bool:
    for word in re.findall(r"\w+", expression):
        symbol = gdb.lookup_symbol(word)[0]
        if symbol and symbol.symtab and symfile.symfile_address(symbol.symtab.objfile):
            return True
    return False


def on_created(point: gdb.Breakpoint) -> None:
    if _is_substituting or point.type not in _CLASSES or not point.expression:
        return
    try:
        function = gdb.selected_frame().function()
    except gdb.error:
        return
    if not function or not symfile.symfile_address(function.symtab.objfile):
        return
    expression = point.expression
    if expression.startswith(_LOCATION):
        _watches.append(_Watch(point, _by_address(expression[len(_LOCATION):]), None))
    elif _names_a_jit_symbol(expression):
        _watches.append(_Watch(point, _by_address(expression), function.symtab.objfile))


def _substitute(watch: _Watch) -> None:
    global _is_substituting
    old = watch.point
    number, kind, enabled, commands = old.number, _CLASSES[old.type], old.enabled, old.commands
    loss = " with no condition" if old.condition else ""
    old.delete()
    if not watch.by_address:
        gdb.write(f"jitsym: watchpoint {number} is deleted, as its symbols are being replaced.\n")
        return
    _is_substituting = True
    try:
        new = gdb.Breakpoint(watch.by_address, gdb.BP_WATCHPOINT, kind)
    finally:
        _is_substituting = False
    new.enabled = enabled
    if commands:
        new.commands = commands
    gdb.write(
        f"jitsym: watchpoint {number} is now {new.number}, on the address{loss},"
        " as its symbols are being replaced.\n"
    )


def on_free_objfile(event: gdb.FreeObjFileEvent) -> None:
    if not _watches or not symfile.symfile_address(event.objfile):
        return
    live = [watch for watch in _watches if watch.point.is_valid()]
    _watches.clear()
    for watch in live:
        if watch.objfile in (None, event.objfile):
            _substitute(watch)
        else:
            _watches.append(watch)
