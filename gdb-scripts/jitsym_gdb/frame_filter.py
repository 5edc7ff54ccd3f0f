"""Makes `backtrace` list an interpreter's guest frames under its own.

They are what GDB calls elided frames. As frames in their own right, the first would take the
interpreter's number, since GDB prints each number once."""

from __future__ import annotations

import itertools
import sys
from typing import Any, Iterable, Iterator

import gdb
from gdb.FrameDecorator import FrameDecorator

from . import guests, text
from .commands import _text
from .symfile import read

_FRAME_POINTERS = {"i386": "rbp", "aarch64": "x29", "riscv": "fp"}


def _address_of(symbol: str) -> int:
    """GDB's expressions for Rust cannot name it. A command can, but is kept for when it is safe:
    gdb.execute may run a breakpoint's commands, in the middle of the backtrace."""
    if gdb.current_language() != "rust" or any(point.commands for point in gdb.breakpoints()):
        return int(gdb.parse_and_eval(f"&{symbol}"))
    answer = gdb.execute(f"info address {symbol}", to_string=True)
    return int(answer.partition("0x")[2].split(" ")[0].strip(".\n"), 16)


def _has_interpreters() -> bool:
    try:
        return any(read(_address_of("jitsym_gdb_interpreters"), 8))
    except (gdb.error, ValueError):
        return False


def _register(frame: gdb.Frame, name: str) -> int | None:
    try:
        return int(frame.read_register(name)) % (1 << 64)
    except (gdb.error, ValueError):
        return None


def _activation_in(frame: gdb.Frame) -> guests.Activation | None:
    try:
        if frame.type() != gdb.NORMAL_FRAME:
            return None
        caller = frame.older()
        while caller and caller.type() == gdb.TAILCALL_FRAME:
            caller = caller.older()
        if not caller:
            return None
        return_address = int(caller.pc())
    except gdb.error:
        return None
    stack_pointer, cfa = _register(frame, "sp"), _register(caller, "sp")
    name = _FRAME_POINTERS.get(frame.architecture().name().split(":")[0])
    if not name or not stack_pointer or not cfa:
        return None
    host = guests.Host(stack_pointer, _register(frame, name), cfa, return_address)
    return guests.activation_in(host)


def _for_host(string: str) -> str:
    """GDB abandons a backtrace at a character that the host's set lacks."""
    charset = gdb.host_charset()
    return string.encode(charset, "backslashreplace").decode(charset)


class _GuestFrame(FrameDecorator):
    def __init__(self, host: Any, guest: guests.Guest) -> None:
        super().__init__(host)
        self._guest = guest

    def function(self) -> str:
        return _for_host(_text(self._guest.name))

    def filename(self) -> str | None:
        return _for_host(_text(self._guest.file)) or None

    def line(self) -> int | None:
        return self._guest.line or None

    def address(self) -> Any:
        """It has none, but GDB's debug adapter fails without one."""
        return super().address() if "gdb.dap" in sys.modules else None

    def frame_args(self) -> None:
        return None

    def frame_locals(self) -> None:
        return None

    def elided(self) -> None:
        return None


class _MachineFrame(FrameDecorator):
    """With any filter on, GDB has Python print every frame. This keeps the usual names."""

    def function(self) -> Any:
        try:
            name = super().function()
            if isinstance(name, int):  # a return address, which may be in the next function
                name = self.inferior_frame().name() or "??"
        except UnicodeError:
            return self.address()
        return _for_host(name) if isinstance(name, str) else name

    def filename(self) -> str | None:
        return _for_host(text.or_unreadable(super().filename)) or None

    def elided(self) -> Iterable[Any] | None:
        others: Iterable[Any] | None = super().elided()
        activation = _activation_in(self.inferior_frame())
        if not activation:
            return others
        own = (_GuestFrame(self, guest) for guest in guests.of(activation))
        return itertools.chain(own, others or ())


class _Filter:
    name = "jitsym"
    priority = 100

    def __init__(self) -> None:
        self._is_wanted = True

    @property
    def enabled(self) -> bool:
        return self._is_wanted and _has_interpreters()

    @enabled.setter
    def enabled(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        return map(_MachineFrame, frames)


def install() -> None:
    gdb.frame_filters[_Filter.name] = _Filter()
