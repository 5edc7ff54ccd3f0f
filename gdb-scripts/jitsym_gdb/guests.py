"""The guest frames of an interpreter's activation, read as registrar/backtrace/guests.c does.

registrar/backtrace/interpreter.h has the formats. Any of this memory may be damaged."""

from __future__ import annotations

import operator
import struct
from typing import Callable, Iterator, NamedTuple

import gdb

from .symfile import TOO_NEW, read

_VERSION = 1
_INTERPRETER_MAGIC = b"JITSYM:I"
_ACTIVATION_MAGIC = int.from_bytes(b"JITSYM:A", "little")
_ACTIVATION = struct.Struct("<6Q")
_RETURN_ADDRESS_FIELD = 32
_HEAD = struct.Struct("<8sQ")
_MAX_OPERATIONS = 24
_PROGRAM = struct.Struct(f"<Q{2 * _MAX_OPERATIONS}Q")
_NAME, _CALLER, _FILE, _LINE, _NAME_LENGTH, _FILE_LENGTH = _FIELDS = range(6)

_MAX_ACTIVATION_DEPTH = 65536
_MAX_FRAMES = 1 << 20
_MAX_LINE = (1 << 31) - 1
_MAX_TEXT = 511
_PAGE = 4096
_WORDS = 1 << 64
_SIGN = 1 << 63

_CONSTANT, _LOAD, _GUEST_FRAME = 1, 4, 14
_ARITHMETIC: dict[int, Callable[[int, int], int]] = {
    5: operator.add,
    6: operator.sub,
    7: operator.mul,
    8: operator.and_,
    9: operator.or_,
    10: operator.xor,
    11: lambda x, y: x << min(y, 64),
    12: lambda x, y: x >> min(y, 64),
    13: lambda x, y: ((x ^ _SIGN) - _SIGN) >> min(y, 64),
}


class Guest(NamedTuple):
    name: bytes
    file: bytes = b""
    line: int = 0


_UNKNOWN = Guest(b"??")


class Host(NamedTuple):
    """A frame on the machine's stack."""

    stack_pointer: int
    frame_pointer: int | None
    cfa: int
    return_address: int


class Activation(NamedTuple):
    current: int
    outer: int
    interpreter: int
    base: int
    return_address: int
    seal: int


def _try_read(address: int, size: int) -> bytes:
    try:
        return read(address, size) if 0 <= address <= _WORDS - size else b""
    except gdb.error:
        return b""


def _top_of(host: Host) -> bytes:
    """As much of the frame as may hold an activation, and can be read."""
    start = host.cfa - min((host.cfa - host.stack_pointer) % _WORDS, _MAX_ACTIVATION_DEPTH)
    top, end = b"", host.cfa
    while end > start:
        low = max(start, (end - 1) // _PAGE * _PAGE)
        part = _try_read(low, end - low)
        if not part:
            break
        top, end = part + top, low
    return top


def activation_in(host: Host) -> Activation | None:
    top, wanted = _top_of(host), struct.pack("<Q", host.return_address)
    found = len(top)
    while (found := top.rfind(wanted, 0, found)) >= _RETURN_ADDRESS_FIELD:
        offset = found - _RETURN_ADDRESS_FIELD
        if offset + _ACTIVATION.size > len(top):
            continue
        activation = Activation(*_ACTIVATION.unpack_from(top, offset))
        is_sealed = activation.seal == _ACTIVATION_MAGIC ^ (host.cfa - len(top) + offset)
        if is_sealed and activation.base in (host.cfa, host.frame_pointer):
            return activation
    return None


class _Layout:
    def __init__(self, programs: bytes) -> None:
        self._programs = [
            list(zip(words[::2], words[1::2]))[:count] if count <= _MAX_OPERATIONS else []
            for count, *words in _PROGRAM.iter_unpack(programs)
        ]

    def value(self, field: int, frame: int) -> int | None:
        stack: list[int] = []
        for kind, operand in self._programs[field]:
            if kind in (_CONSTANT, _GUEST_FRAME):
                result = operand + (frame if kind == _GUEST_FRAME else 0)
            elif kind == _LOAD and stack and operand in (1, 2, 4, 8):
                loaded = _try_read(stack.pop(), operand)
                if not loaded:
                    return None
                result = int.from_bytes(loaded, "little")
            elif kind in _ARITHMETIC and len(stack) >= 2 and not operand:
                result = _ARITHMETIC[kind](stack.pop(-2), stack.pop())
            else:
                return None
            stack.append(result % _WORDS)
        return stack[0] if len(stack) == 1 else None

    def _text(self, address: int | None, length_field: int, frame: int) -> bytes:
        length = self.value(length_field, frame) if self._programs[length_field] else _MAX_TEXT
        text, length = b"", min(length or 0, _MAX_TEXT)
        while address and len(text) < length and 0 not in text:
            part = _try_read(address, min(length - len(text), _PAGE - address % _PAGE))
            if not part:
                return b""
            text, address = text + part, address + len(part)
        return text.partition(b"\0")[0]

    def guest(self, frame: int) -> Guest | None:
        """None for a frame that is to be skipped."""
        name = self.value(_NAME, frame)
        if name == 0:
            return None
        file = self._text(self.value(_FILE, frame), _FILE_LENGTH, frame)
        line = self.value(_LINE, frame) or 0
        return Guest(
            self._text(name, _NAME_LENGTH, frame) or _UNKNOWN.name,
            file,
            line if file and line <= _MAX_LINE else 0,
        )


def of(activation: Activation) -> Iterator[Guest]:
    """From the innermost."""
    head = _try_read(activation.interpreter, _HEAD.size)
    magic, version = _HEAD.unpack(head) if head else (b"", 0)
    if magic != _INTERPRETER_MAGIC:
        return
    if version > _VERSION:
        gdb.write(f"jitsym: {TOO_NEW}\n")
        return
    programs = _try_read(activation.interpreter + _HEAD.size, len(_FIELDS) * _PROGRAM.size)
    if not programs:
        return
    layout = _Layout(programs)
    frame = earlier = activation.current
    for count in range(_MAX_FRAMES):
        if frame in (0, activation.outer):
            return
        guest = layout.guest(frame)
        if guest:
            yield guest
        if not count & (count - 1):
            earlier = frame
        caller = layout.value(_CALLER, frame)
        if caller is None or caller == earlier:
            if not guest or guest.name != _UNKNOWN.name:
                yield _UNKNOWN
            return
        frame = caller
