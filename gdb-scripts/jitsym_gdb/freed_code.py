"""Which of a breakpoint's locations come from the freed functions of a kept symfile.

GDB does not say which file a location is from. So where an override describes new code, a location
counts only if that code explains it."""

from __future__ import annotations

import os
import re
from typing import Iterator

import gdb

from . import holds, overrides, targets


def functions_at(address: int) -> Iterator[gdb.Block]:
    """The inlined calls, and then the function that they are in."""
    block = gdb.block_for_pc(address)
    while block is not None:
        if block.function:
            yield block
        block = block.superblock


def _starts_row(address: int) -> bool:
    return bool(gdb.find_pc_line(address).pc == address)


def _starts_line(place: gdb.BreakpointLocation, target: targets.Target) -> bool:
    functions = [block.function for block in functions_at(place.address)]  # have the calls' lines
    lines = [gdb.find_pc_line(place.address), *functions]
    return (
        _starts_row(place.address)
        and place.source in [(each.symtab.filename, each.line) for each in lines if each.symtab]
        and os.path.basename(place.source[0]) == target.word
        and place.source[1] >= target.line
    )


def _after_prologue(function: gdb.Block, addresses: list[int]) -> int | None:
    """The first that starts a later row, and failing that an instruction."""
    inside = sorted(each for each in addresses if function.start <= each < function.end)
    rows = [each for each in inside if each > function.start and _starts_row(each)]
    if rows:
        return rows[0]
    code = gdb.selected_inferior().architecture().disassemble(function.start, inside[-1])
    return min({each["addr"] for each in code}.intersection(inside), default=None)


def _plain(name: str) -> str:
    """Without the parts that can be spelled in many ways."""
    count = 1
    while count:
        name, count = re.subn(r"(?<!operator)(\([^()]*\)|<[^<>]*>|\[abi:\w+\])|\bconst$", "", name)
    return name.strip()


def _is_named(function: gdb.Symbol, location: str) -> bool:
    """GDB ignores leading scopes, and a template's return type."""
    wanted = _plain(targets.function_name(location)).replace(" ", "")
    pattern = r"(^|::| )" + " *".join(map(re.escape, wanted)) + "$"
    return wanted == function.linkage_name or bool(re.search(pattern, _plain(function.name)))


def _is_explained(point: gdb.Breakpoint, place: gdb.BreakpointLocation) -> bool:
    location = (point.location or "").strip()
    line = targets.line_target(location)
    if line:
        return _starts_line(place, line)
    addresses = [each.address for each in point.locations]
    blocks = list(functions_at(place.address))
    return any(
        place.address == (_after_prologue(block, addresses) if block is blocks[-1] else block.start)
        for block in blocks if _is_named(block.function, location)
    )


def locations_of(point: gdb.Breakpoint) -> set[int]:
    shadowed = holds.shadowed([place.address for place in point.locations])
    return {
        place.address
        for place in point.locations
        if overrides.lingers_at(place.address)
        or (not _is_explained(point, place) if overrides.describe(place.address)
            else place.address in shadowed)
    }
