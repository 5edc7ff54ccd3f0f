"""`jitsym stackmap`. It reads the maps that libjitsym-object has parsed: see stackmap_list.h."""

from __future__ import annotations

import struct
from typing import Any, Iterator

import gdb

from .commands import Subcommand
from .rules import AARCH64, RISCV64, X86_64
from .symfile import TOO_NEW, read

_PROTOCOL = 1
_REGISTER, _DIRECT, _INDIRECT, _CONSTANT, _LARGE_CONSTANT = range(1, 6)
_ARCHITECTURES = {"i386": X86_64, "aarch64": AARCH64, "riscv": RISCV64}
_WORD = 8


def _unpack(layout: str, address: int, index: int = 0) -> tuple[Any, ...]:
    size = struct.calcsize(layout)
    return struct.unpack(layout, read(address + index * size, size))


def _maps() -> Iterator[tuple[int, int]]:
    """The count and address of each map's sorted keys."""
    try:
        # `info address` works the same in every language.
        text = gdb.execute("info address jitsym_gdb_stack_maps", to_string=True)
    except gdb.error:
        raise gdb.GdbError("The program does not use libjitsym-object.")
    protocol, node = _unpack("<QQ", int(text[text.index("0x"):].split()[0].rstrip("."), 16))
    if protocol != _PROTOCOL:
        raise gdb.GdbError(TOO_NEW)
    seen = set()
    while node and node not in seen:
        seen.add(node)
        node, count, keys = _unpack("<QQQ", node)
        yield count, keys


def _records_at(count: int, keys: int, pc: int) -> Iterator[int]:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if _unpack("<QQ", keys, middle)[0] < pc else (low, middle)
    for index in range(low, count):
        address, record = _unpack("<QQ", keys, index)
        if address != pc:
            return
        yield record


def _register_name(frame: gdb.Frame, number: int) -> str:
    names = _ARCHITECTURES[frame.architecture().name().split(":")[0]].registers
    return names[number] if number < len(names) else f"reg{number}"


def _register_value(frame: gdb.Frame, name: str) -> int:
    value = frame.read_register(name)
    if value.type.sizeof <= _WORD:
        return int(value) % (1 << 8 * _WORD)
    halves = value["v2_int64"] if name.startswith("xmm") else value["d"]["u"]
    return int(halves[0]) % (1 << 64) | int(halves[1]) % (1 << 64) << 64


def _value(frame: gdb.Frame, kind: int, size: int, name: str, number: int) -> str:
    try:
        base = _register_value(frame, name)
        if kind == _REGISTER:
            value = base >> number
        elif kind == _DIRECT:
            value = base + number
        else:
            value = int.from_bytes(read((base + number) % (1 << 8 * _WORD), size), "little")
    except (gdb.error, ValueError):
        return "<unavailable>"
    return f"{value % (1 << 8 * size):#x}"


def _location(frame: gdb.Frame, kind: int, size: int, register: int, number: int) -> str:
    if kind >= _CONSTANT:
        return f"{'large ' if kind == _LARGE_CONSTANT else ''}constant {number}, size {size}"
    name = _register_name(frame, register)
    if kind == _REGISTER:
        place = f"in {name} from bit {number}" if number else f"in {name}"
    else:
        place = f"{'at ' if kind == _INDIRECT else ''}{name}{number:+}"
    return f"{place}, size {size} = {_value(frame, kind, size, name, number)}"


def _describe(frame: gdb.Frame, record: int) -> str:
    fields = _unpack("<Q16xQQIHH", record)
    id_, locations, live_outs, offset, location_count, live_out_count = fields
    lines = [f"record {id_}: offset {offset}"]
    for index in range(location_count):
        lines.append(f"  location {index}: {_location(frame, *_unpack('<IHHq', locations, index))}")
    for index in range(live_out_count):
        register, size = _unpack("<HH", live_outs, index)
        lines.append(f"  live-out: {_register_name(frame, register)}, size {size}")
    return "\n".join(lines) + "\n"


class _StackMap(Subcommand):
    """Show the LLVM stack map record at the selected frame, with its live values.
Usage: jitsym stackmap
In a caller's frame, that is the record at the return address."""

    def __init__(self) -> None:
        super().__init__("jitsym stackmap", gdb.COMMAND_DATA, gdb.COMPLETE_NONE)

    def run(self, argument: str) -> None:
        if argument:
            raise gdb.GdbError("Usage: jitsym stackmap")
        frame = gdb.selected_frame()
        pc = int(frame.pc())
        # The importer and the program may each have parsed the same map.
        for count, keys in _maps():
            records = list(_records_at(count, keys, pc))
            if records:
                gdb.write("".join(_describe(frame, record) for record in records))
                return
        raise gdb.GdbError(f"No stack map record is at {pc:#x}.")


def define() -> None:
    _StackMap()
