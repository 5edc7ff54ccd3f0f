"""What a breakpoint waits for, in the terms that the library matches new functions against."""

from __future__ import annotations

import re
from typing import NamedTuple

import gdb

from . import text


class Target(NamedTuple):
    line: int  # 0: `word` is part of a function's name; else it is a file's base name
    word: str


CODE_TYPES = (gdb.BP_BREAKPOINT, gdb.BP_HARDWARE_BREAKPOINT)

_FILE_AND_LINE = re.compile(r"""(['"]?)(?P<file>[^-*].*)\1\s*:\s*(?P<line>\d+)""")
_SOURCE_AND_LINE = re.compile(r"""-source (['"]?)(?P<file>.+)\1 -line (?P<line>\d+)""")
_FIXED_ADDRESS = re.compile(r"\*\s*(0x[0-9a-fA-F]+|\d+)")
_NAME_OPTIONS = re.compile(r"(-qualified |-function |-source \S+ )*")


def line_target(location: str) -> Target | None:
    found = _SOURCE_AND_LINE.fullmatch(location) or _FILE_AND_LINE.fullmatch(location)
    if not found or not 0 < int(found["line"]) < 1 << 31:
        return None
    return Target(int(found["line"]), found["file"].strip("'\" ").rsplit("/", 1)[-1])


def _without_options(location: str) -> str:
    options = _NAME_OPTIONS.match(location)
    return location[options.end() if options else 0:]


def function_name(location: str) -> str:
    """Without options, quotes or a file."""
    return re.split(r"(?<!:)(?<!abi):(?!:)", _without_options(location))[-1].strip("'\" ")


def _name_target(location: str) -> Target | None:
    """Picks a word that every function the location can mean has in its name."""
    name = _without_options(location)
    if name[:1] in "-+*" or name[:1].isdigit() or re.search(r"\$|\boperator\b| -", name):
        return None
    # Parameters and template arguments can be spelled in many ways, and a file may come first.
    name = re.split(r"[(<\[]", name)[0]
    parts = re.split(r"(?<!:):(?!:)", name)
    if len(parts) > 2:
        return None
    words = re.findall(r"\w+", parts[-1], re.ASCII)
    return Target(0, words[-1]) if words else None


def is_address(point: gdb.Breakpoint) -> bool:
    return bool(_FIXED_ADDRESS.fullmatch(text.location(point).strip()))


def of(point: gdb.Breakpoint) -> list[Target] | None:
    """None if the location is not understood."""
    location = (point.location or "").strip()
    if is_address(point):
        return []
    line = line_target(location)
    # "a:b" is also "function:label", "function:line" or a name with a colon in it.
    before_colon = re.fullmatch(r"[^./:]*?(\w+)\W*:[^:]+", location, re.ASCII)
    also = [Target(0, before_colon[1])] if before_colon else []
    target = line or _name_target(location)
    return [target] + also if target else None
