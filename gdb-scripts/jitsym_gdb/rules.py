"""The unwind rules in force at an address, in words."""

from __future__ import annotations

import struct
from typing import NamedTuple

from .symfile import COMPACT, Function, Symfile


class Architecture(NamedTuple):
    registers: list[str]  # by DWARF number
    stack_pointer: int
    return_column: int
    entry_distance: int
    places_at_entry: dict[int, str]


X86_64 = Architecture(
    "rax rdx rcx rbx rsi rdi rbp rsp".split()
    + [f"r{number}" for number in range(8, 16)]
    + ["rip"]
    + [f"xmm{number}" for number in range(16)],
    7,
    16,
    8,
    {16: "at CFA-8"},
)
AARCH64 = Architecture(
    [f"x{number}" for number in range(31)]
    + ["sp"]
    + ["?"] * 32
    + [f"v{number}" for number in range(32)],
    31,
    30,
    0,
    {},
)
RISCV64 = Architecture(
    "zero ra sp gp tp t0 t1 t2 fp s1".split()
    + [f"a{number}" for number in range(8)]
    + [f"s{number}" for number in range(2, 12)]
    + [f"t{number}" for number in range(3, 7)]
    + [f"f{number}" for number in range(32)],
    2,
    1,
    0,
    {},
)
_ARCHITECTURES = {62: X86_64, 183: AARCH64, 243: RISCV64}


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


_UNDEFINED = "undefined"


def _stack_order(place: str) -> tuple[bool, int]:
    """Slots come first, from the highest down."""
    _, is_slot, distance = place.partition("at CFA")
    return not is_slot, -int(distance or 0)


class _State:
    """Runs the call frame instructions that jitsym writes. Its data alignment factor is -1."""

    def __init__(self, arch: Architecture) -> None:
        self.arch = arch
        self.offset = 0
        self._reset()

    def _reset(self) -> None:
        self._set_cfa(self.arch.stack_pointer, self.arch.entry_distance)
        self.places = dict(self.arch.places_at_entry)

    def _set_cfa(self, register: int, distance: int) -> None:
        self.cfa_register = register
        self.cfa = f"{self.arch.registers[register]}{distance:+}"

    def _load_cfa(self, expression: _Cursor) -> None:
        self._set_cfa(expression.unsigned() - 0x70, expression.leb(signed=True))  # DW_OP_breg0
        expression.take(2)  # DW_OP_deref, DW_OP_plus_uconst
        self.cfa = f"[{self.cfa}]{expression.leb():+}"

    def _restore(self, register: int) -> None:
        self.places.pop(register, None)
        self.places = {**self.arch.places_at_entry, **self.places}

    def _step_register(self, opcode: int, register: int, program: _Cursor) -> None:
        if opcode == 0x06:  # DW_CFA_restore_extended
            self._restore(register)
        elif opcode == 0x07:  # DW_CFA_undefined
            self.places[register] = _UNDEFINED
        elif opcode == 0x09:  # DW_CFA_register
            self.places[register] = f"in {self.arch.registers[program.leb()]}"
        else:  # DW_CFA_offset_extended, and its signed form
            self.places[register] = f"at CFA{-program.leb(signed=opcode == 0x11):+}"

    def step(self, program: _Cursor) -> None:
        opcode = program.unsigned()
        operand = opcode & 0x3F
        if opcode >= 0xC0:  # DW_CFA_restore
            self._restore(operand)
        elif opcode >= 0x80:  # DW_CFA_offset
            self._step_register(0x05, operand, program)
        elif opcode >= 0x40:  # DW_CFA_advance_loc
            self.offset += operand
        elif opcode in (2, 3, 4):  # DW_CFA_advance_loc1, 2 and 4
            self.offset += program.unsigned(1 << (opcode - 2))
        elif opcode in (0x05, 0x06, 0x07, 0x09, 0x11):
            self._step_register(opcode, program.leb(), program)
        elif opcode == 0x0B:  # DW_CFA_restore_state: only the entry state is ever remembered
            self._reset()
        elif opcode == 0x0C:  # DW_CFA_def_cfa
            self._set_cfa(program.leb(), program.leb())
        elif opcode == 0x0E:  # DW_CFA_def_cfa_offset
            self._set_cfa(self.cfa_register, program.leb())
        elif opcode == 0x0F:  # DW_CFA_def_cfa_expression
            self._load_cfa(_Cursor(program.take(program.leb())))
        elif opcode == 0x10:  # DW_CFA_expression: only ever the entry's rule, respelt for LLDB
            self._restore(program.leb())
            program.take(program.leb())
        elif opcode == 0x12:  # DW_CFA_def_cfa_sf
            self._set_cfa(program.leb(), -program.leb(signed=True))
        elif opcode not in (0, 0x0A):  # DW_CFA_nop, DW_CFA_remember_state
            raise ValueError(f"unknown call frame instruction {opcode:#x}")

    def __str__(self) -> str:
        if self.places.get(self.arch.return_column) == _UNDEFINED:
            return "outermost frame"
        places = sorted(self.places.items(), key=lambda item: _stack_order(item[1]))
        return ", ".join(
            [f"CFA = {self.cfa}"]
            + [f"{self.arch.registers[register]} {place}" for register, place in places]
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
