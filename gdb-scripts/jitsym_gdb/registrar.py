"""One copy of the library in the process, as seen through the control block in script.c."""

from __future__ import annotations

import contextlib
import os
import struct
from typing import Callable, NamedTuple

import gdb

from . import interrupts, locations, overrides, policy, text
from .symfile import Header, read

_PROTOCOL = 1
_EXTENSION = 0x4A534D34
_MAX_PINS = 256
_TARGET_BYTES = 8192
_FIELDS = (
    "protocol consult armed epoch policy rounds anything_hidden in_round consult_after_round "
    "pin_count pins"
).split()
_OFFSETS = {name: 8 * index for index, name in enumerate(_FIELDS)}
_OFFSETS.update(
    (name, _OFFSETS["pins"] + 8 * _MAX_PINS + _TARGET_BYTES + 8 * index)
    for index, name in enumerate(
        "magic hook may_keep repeat_event copy_to copy_from copy_size"
        " first_overridden last_overridden override".split()
    )
)
_DESCRIPTOR = struct.Struct("<4xIQ")
_OVERRIDE = struct.Struct("<5Q")
_NO_ACTION, REGISTER, UNREGISTER = range(3)
_SYMFILE_FIELD = 16
_NO_FREE_ROUNDS = 1 << 32


class Event(NamedTuple):
    action: int
    entry: int
    symfile: int


class _Trap(gdb.Breakpoint):
    def __init__(self, address: int, should_stop: Callable[[], bool]) -> None:
        super().__init__(f"*{address:#x}", internal=True)
        self.stop = interrupts.shielded(should_stop)


class Registrar:
    def __init__(self, header: Header) -> None:
        self.control = header.control
        self.descriptor = header.descriptor
        self.inferior = gdb.selected_inferior()
        self.pid = self.inferior.pid
        self.library = text.or_unreadable(lambda: gdb.solib_name(self.control))
        self.traps: list[_Trap] = []

    def __getitem__(self, field: str) -> int:
        return int.from_bytes(read(self.control + _OFFSETS[field], 8), "little")

    def __setitem__(self, field: str, value: int) -> None:
        self.inferior.write_memory(self.control + _OFFSETS[field], struct.pack("<Q", value))

    def is_present(self) -> bool:
        """False after an exit, exec or switch of inferior, and for an unknown protocol."""
        if gdb.selected_inferior() != self.inferior or self.inferior.pid != self.pid:
            return False
        try:
            return self["protocol"] == _PROTOCOL and self["magic"] == _EXTENSION
        except gdb.error:
            return False

    def arm(self, on_consult: Callable[[], bool], on_event: Callable[[], bool]) -> None:
        self.start_epoch()
        self.ask_again()
        self.traps.append(_Trap(self["consult"], on_consult))
        self.traps.append(_Trap(self["hook"], on_event))
        self.traps.append(_Trap(self.control + _OFFSETS["armed"] + 4, lambda: False))

    def disarm(self) -> None:
        while self.traps:
            self.traps.pop().delete()

    def start_epoch(self) -> None:
        """Says that GDB knows every symfile on the list."""
        self["epoch"] += 1
        self["anything_hidden"] = 0
        self.note_overrides()

    def ask_for_all(self) -> None:
        """Has the library end its round with all that it has deferred, and then a re-set."""
        self["consult_after_round"] = 1

    def ask_again(self, has_user: bool = True) -> None:
        """For a stop. Has the library consult us before it next defers anything. If no user can
        look at types there, the stop pins nothing."""
        if self["in_round"]:
            self.ask_for_all()
        self["policy"] = policy.UNDECIDED
        self["rounds"] = 0 if has_user else min(self["rounds"], 1)

    def repeat_event_if_at(self, pc: int) -> None:
        """In non-stop mode, GDB 13 to 18 skip the event of a thread that is interrupted at the
        hook. If they have not, `filter_event` cancels the second."""
        if pc == self["hook"]:
            self.inferior.write_memory(self["repeat_event"], b"\1")

    def freeze(self) -> bool:
        """For a running process. Returns whether the list will stay as it is until GDB next handles
        an event. If not, the library is about to tell all by itself."""
        self["policy"] = policy.UNDECIDED
        self["rounds"] = _NO_FREE_ROUNDS
        self.ask_for_all()
        return not self["in_round"]

    def answer(self, decision: policy.Decision) -> None:
        targets = b"".join(
            struct.pack("<I", target.line) + os.fsencode(target.word) + b"\0"
            for target in decision.awaited
        ) + bytes(5)
        pins = decision.pins[:_MAX_PINS]
        table = struct.pack(f"<{_MAX_PINS}Q", *pins, *[0] * (_MAX_PINS - len(pins)))
        answer = decision.policy
        if len(targets) > _TARGET_BYTES:
            answer, targets = policy.TELL_ALL, bytes(5)
        self.inferior.write_memory(self.control + _OFFSETS["pins"], table + targets)
        self["pin_count"] = len(pins)
        self["policy"] = answer if pins == decision.pins else min(answer, policy.KEEP_KNOWN)

    def override(self) -> overrides.Image:
        fields = read(self.control + _OFFSETS["override"], _OVERRIDE.size)
        output, function, address, size, epoch = _OVERRIDE.unpack(fields)
        if address and epoch != self["epoch"]:
            address = size = 0
        return overrides.Image(output, function, address, size)

    def note_overrides(self) -> None:
        functions = overrides.functions()
        self["first_overridden"] = min(functions, default=0)
        self["last_overridden"] = max(functions, default=0)

    def serve_patch(self) -> None:
        """Only GDB can take its breakpoints out of live code, or update the bytes under them."""
        to, start, size = self["copy_to"], self["copy_from"], self["copy_size"]
        with contextlib.suppress(gdb.MemoryError):
            if to:
                self.inferior.write_memory(to, read(start, size))
            else:
                locations.suspend(start, start + size)
            self["copy_size"] = 0

    def keep_if(self, must_keep: Callable[[int], bool]) -> bool:
        """Answers for the symfile that the library offers to keep, if there is one."""
        symfile = self["may_keep"]
        keeps = bool(symfile) and must_keep(symfile)
        if keeps:
            self["may_keep"] = 0
        return keeps

    def event(self) -> Event:
        """At the hook."""
        action, entry = _DESCRIPTOR.unpack(read(self.descriptor, _DESCRIPTOR.size))
        return Event(action, entry, int.from_bytes(read(entry + _SYMFILE_FIELD, 8), "little"))

    def filter_event(self, event: Event, must_keep: Callable[[int], bool]) -> bool:
        """Before GDB looks: cancels an event that is needless or would do harm. Returns whether
        the event stands."""
        is_known = f"\n{event.entry:#018x}" in gdb.execute("maint info jit", to_string=True)
        cancels = is_known != (event.action == UNREGISTER)
        if is_known and event.action == UNREGISTER:
            cancels = self.keep_if(must_keep)
        if cancels:
            self.inferior.write_memory(self.descriptor + 4, struct.pack("<I", _NO_ACTION))
        return not cancels
