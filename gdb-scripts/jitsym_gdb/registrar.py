"""One copy of the library in the process, as seen through `struct control` in deferral.c."""

from __future__ import annotations

import os
import struct
from typing import Callable

import gdb

from . import policy, text
from .symfile import read

_PROTOCOL = 1
_FIELDS = (
    "protocol consult armed epoch policy rounds anything_hidden in_round consult_after_round "
    "pin_count pins"
).split()
_MAX_PINS = 256
_WATCH_BYTES = 8192


class _Trap(gdb.Breakpoint):
    def __init__(self, address: int, on_hit: Callable[[], None]) -> None:
        super().__init__(f"*{address:#x}", internal=True)
        self.on_hit = on_hit

    def stop(self) -> bool:
        self.on_hit()
        return False


class Registrar:
    def __init__(self, control: int) -> None:
        self.control = control
        self.inferior = gdb.selected_inferior()
        self.pid = self.inferior.pid
        self.library = text.or_unreadable(lambda: gdb.solib_name(control))
        self.traps: list[_Trap] = []

    def _address(self, field: str) -> int:
        return self.control + 8 * _FIELDS.index(field)

    def __getitem__(self, field: str) -> int:
        return int.from_bytes(read(self._address(field), 8), "little")

    def __setitem__(self, field: str, value: int) -> None:
        self.inferior.write_memory(self._address(field), struct.pack("<Q", value))

    def is_present(self) -> bool:
        """False after an exit, exec or switch of inferior, and for an unknown protocol."""
        if gdb.selected_inferior() != self.inferior or self.inferior.pid != self.pid:
            return False
        try:
            return self["protocol"] == _PROTOCOL
        except gdb.error:
            return False

    def arm(self, on_consult: Callable[[Registrar], None]) -> None:
        self.start_epoch()
        self.ask_again()
        self.traps.append(_Trap(self["consult"], lambda: on_consult(self)))
        self.traps.append(_Trap(self._address("armed"), lambda: None))

    def disarm(self) -> None:
        while self.traps:
            self.traps.pop().delete()

    def start_epoch(self) -> None:
        """Says that GDB knows every symfile on the list."""
        self["epoch"] += 1
        self["anything_hidden"] = 0

    def ask_again(self) -> None:
        """Has the library consult us before it next hides anything."""
        if self["in_round"] and self["policy"] > policy.TELL_ALL:
            self["consult_after_round"] = 1
        self["policy"] = policy.UNDECIDED
        self["rounds"] = 0

    def answer(self, decision: policy.Decision) -> None:
        watches = b"".join(
            struct.pack("<I", target.line) + os.fsencode(target.word) + b"\0"
            for target in decision.watches
        ) + bytes(5)
        if len(watches) > _WATCH_BYTES:
            self["policy"] = policy.TELL_ALL
            return
        pins = decision.pins[:_MAX_PINS]
        table = struct.pack(f"<{_MAX_PINS}Q", *pins, *[0] * (_MAX_PINS - len(pins)))
        self.inferior.write_memory(self._address("pins"), table + watches)
        self["pin_count"] = len(pins)
        self["policy"] = decision.policy if pins == decision.pins else policy.KEEP_KNOWN
