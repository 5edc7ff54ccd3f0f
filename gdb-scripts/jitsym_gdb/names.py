"""The names in an expression, and which of them come from generated code."""

from __future__ import annotations

import contextlib
import re
from typing import Iterable, NamedTuple

import gdb

from . import overrides, running, symfile

_STRING = re.compile(r'"(?:\\.|[^"])*"')
# Any but that of a member, a register or a convenience variable.
_NAME = re.compile(r"(?<![.$\w])(?<!->)([^\W\d]\w*)('?\s*::)?")
_VALUE = re.compile(r"\$\$?\w*")
_DOMAINS = (gdb.SYMBOL_VAR_DOMAIN, gdb.SYMBOL_STRUCT_DOMAIN)
_GLOBAL = (gdb.SYMBOL_LOC_TYPEDEF, gdb.SYMBOL_LOC_CONST, gdb.SYMBOL_LOC_BLOCK)


class Name(NamedTuple):
    word: str
    domain: int
    is_scope: bool  # as in function::variable


def _names(expression: str) -> list[Name]:
    words = _NAME.findall(_STRING.sub("", expression))
    return [Name(word, domain, bool(colons)) for word, colons in words for domain in _DOMAINS]


def has_frame() -> bool:
    thread = running.selected_thread()
    return bool(thread and thread.is_stopped())


def _look_up_globally(name: Name) -> gdb.Symbol | None:
    word, domain, _ = name
    return gdb.lookup_global_symbol(word, domain) or gdb.lookup_static_symbol(word, domain)


def look_up(name: Name, block: gdb.Block | None) -> gdb.Symbol | None:
    if block:
        return gdb.lookup_symbol(name.word, block, name.domain)[0]
    if has_frame():
        return gdb.lookup_symbol(name.word, domain=name.domain)[0]
    return _look_up_globally(name)


def symbols(expression: str, block: gdb.Block | None = None) -> dict[Name, gdb.Symbol]:
    """As the block sees them, or else the selected frame."""
    found = ((name, look_up(name, block)) for name in _names(expression))
    return {name: symbol for name, symbol in found if symbol}


def has_function_scope(expression: str) -> bool:
    """Whether it has FUNCTION::VARIABLE, for which GDB searches the stack."""
    scopes = (_look_up_globally(name) for name in _names(expression) if name.is_scope)
    return any(symbol and symbol.is_function for symbol in scopes)


def has_generated_value(expression: str) -> bool:
    """Whether a convenience variable or a value of the history in it has a generated type."""
    with contextlib.suppress(gdb.error):
        for word in _VALUE.findall(_STRING.sub("", expression)):
            objfile = gdb.parse_and_eval(word).type.objfile
            if objfile and overrides.is_generated(objfile):
                return True
    return False


def is_generated(symbol: gdb.Symbol | None) -> bool:
    return bool(symbol and symbol.symtab and overrides.is_generated(symbol.symtab.objfile))


def generated(expression: str, block: gdb.Block | None = None) -> dict[Name, gdb.Symbol]:
    return {name: each for name, each in symbols(expression, block).items() if is_generated(each)}


def globals_among(found: dict[Name, gdb.Symbol]) -> set[Name]:
    """The types, enumerators and functions. GDB can find those again in another symfile."""
    return {name for name, one in found.items() if one.addr_class in _GLOBAL and not name.is_scope}


def variables_among(found: dict[Name, gdb.Symbol]) -> list[gdb.Symbol]:
    """All the others."""
    return [found[name] for name in found.keys() - globals_among(found)]


def objfiles(found: Iterable[gdb.Symbol | None]) -> list[gdb.Objfile]:
    return [symbol.symtab.objfile for symbol in found if symbol and is_generated(symbol)]


def all_exist(names: Iterable[Name]) -> bool:
    return all(map(_look_up_globally, names))


def _address(word: str) -> int | None:
    try:
        return int(gdb.parse_and_eval(f"&{word}"))
    except gdb.error:
        return None


def minimal(expression: str, block: gdb.Block | None = None) -> list[str]:
    """The names without debug data. Python cannot ask which objfile has one."""
    known = {name.word for name in symbols(expression, block)}
    words = {name.word for name in _names(expression)} - known
    return [word for word in words if _address(word) is not None]


def has_lost(words: Iterable[str]) -> bool:
    """Takes what `minimal` returned."""
    return None in map(_address, words)


def names_views(word: str) -> list[gdb.Objfile]:
    """Where a name without debug data is from, if it is one of the reader's functions."""
    address = _address(word) or 0
    files = ((each, symfile.at(symfile.address_of_whole(each))) for each in gdb.objfiles())
    return [objfile for objfile, file in files if file and address in file.header.span]
