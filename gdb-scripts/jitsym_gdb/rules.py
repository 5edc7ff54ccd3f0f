"""The unwind rules in force at an address, in words."""

from __future__ import annotations

import struct
from typing import NamedTuple

from .symfile import COMPACT, Function, Symfile


class Architecture(NamedTuple):
    registers: list[str]  # by DWARF number
    stack_pointer: int
    entry_distance: int
    saved_at_entry: dict[int, int]


_X86_64 = Architecture(
    "rax rdx rcx rbx rsi rdi rbp rsp".split()
    + [f"r{number}" for number in range(8, 16)]
    + ["rip"]
    + [f"xmm{number}" for number in range(16)],
    7,
    8,
    {16: -8},
)
_ARCHITECTURES = {62: _X86_64}


class _Cursor:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data = data
        self.at = at

    def more(self) -> bool:
        return self.at < len(self.data)

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size:self.at]

    def unsigned(self, size: int = 1) -> int:
        return int.from_bytes(self.take(size), "little")

    def leb(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.unsigned()
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value


_ADVANCE_LOC4 = b"\x04"


def _program_in_record(file: Symfile, function: Function) -> bytes | None:
    record = _Cursor(file.strings(), function.record + len(function.name) + 1)
    flags, files = divmod(record.leb(), 1 << 14)
    if flags & 1:  # optional sections
        record.take(record.leb())
    for _ in range(files >> 1):
        record.leb()
    if record.leb():  # the line of the declaration, and then its file
        record.leb()
    shape_id = record.leb()
    if not shape_id:
        return None
    gaps = _Cursor(record.take(record.leb()))
    shape = _Cursor(file.shared_item(shape_id))
    phrases = []
    while shape.more():
        phrases += [_ADVANCE_LOC4, struct.pack("<I", gaps.leb()), shape.take(shape.unsigned())]
    return b"".join(phrases)


def _program_in_dwarf(file: Symfile, function: Function) -> bytes | None:
    entries = _Cursor(file.section(b".debug_frame"))
    while entries.more():
        entry = entries.take(entries.unsigned(4))
        if struct.unpack_from("<IQQ", entry) == (0, function.start, function.size):
            return entry[20:]
    return None


class _State:
    """Runs the call frame instructions that jitsym writes. Its data alignment factor is -1."""

    def __init__(self, arch: Architecture) -> None:
        self.arch = arch
        self.offset = 0
        self.cfa_register = arch.stack_pointer
        self.cfa_distance = arch.entry_distance
        self.saved = dict(arch.saved_at_entry)

    def step(self, program: _Cursor) -> None:
        opcode = program.unsigned()
        operand = opcode & 0x3F
        if opcode >= 0xC0:  # DW_CFA_restore
            self.saved.pop(operand, None)
            self.saved = {**self.arch.saved_at_entry, **self.saved}
        elif opcode >= 0x80:  # DW_CFA_offset
            self.saved[operand] = -program.leb()
        elif opcode >= 0x40:  # DW_CFA_advance_loc
            self.offset += operand
        elif opcode in (2, 3, 4):  # DW_CFA_advance_loc1, 2 and 4
            self.offset += program.unsigned(1 << (opcode - 2))
        elif opcode == 0x0C:  # DW_CFA_def_cfa
            self.cfa_register, self.cfa_distance = program.leb(), program.leb()
        elif opcode == 0x0E:  # DW_CFA_def_cfa_offset
            self.cfa_distance = program.leb()
        elif opcode == 0x11:  # DW_CFA_offset_extended_sf
            register = program.leb()
            self.saved[register] = -program.leb(signed=True)
        elif opcode == 0x12:  # DW_CFA_def_cfa_sf
            self.cfa_register, self.cfa_distance = program.leb(), -program.leb(signed=True)
        elif opcode:
            raise ValueError(f"unknown call frame instruction {opcode:#x}")

    def __str__(self) -> str:
        names = self.arch.registers
        slots = sorted(self.saved.items(), key=lambda item: -item[1])
        return ", ".join(
            [f"CFA = {names[self.cfa_register]}{self.cfa_distance:+}"]
            + [f"{names[register]} at CFA{slot:+}" for register, slot in slots]
        )


def describe(file: Symfile, function: Function, address: int) -> str:
    find_program = _program_in_record if file.header.magic == COMPACT else _program_in_dwarf
    instructions = find_program(file, function)
    if instructions is None:
        return "none were given, so GDB guesses"
    state = _State(_ARCHITECTURES[file.header.machine])
    program = _Cursor(instructions)
    while program.more() and state.offset <= address - function.start:
        state.step(program)
    return str(state)
