"""`set jitsym-jvm-signals`: a JVM takes signals in normal running, for null checks, safepoints and
division by zero. After a real crash its handler calls abort, and GDB stops there."""

from __future__ import annotations

import contextlib
from typing import Any

import gdb

from . import interrupts, text

_SIGNALS = ("SIGSEGV", "SIGFPE")
# Stop, print and pass, as `info signals` shows them.
_DEFAULT = ["Yes", "Yes", "Yes"]
_PASSED = ["No", "No", "Yes"]


def _handling(signal: str) -> list[str]:
    return gdb.execute(f"info signals {signal}", to_string=True).partition(signal)[2].split()[:3]


class _Setting(gdb.Parameter):
    """When on, GDB does not stop at SIGSEGV and SIGFPE while the program has a JVM loaded."""

    set_doc = "Set whether jitsym lets a JVM have its signals."
    show_doc = "Show whether jitsym lets a JVM have its signals."

    def __init__(self) -> None:
        super().__init__("jitsym-jvm-signals", gdb.COMMAND_RUNNING, gdb.PARAM_BOOLEAN)
        self.changed: dict[str, int] = {}  # for which inferior
        self.users_own: set[str] = set()
        self.is_connected = False

    def get_set_string(self) -> str:
        if self.value and not self.is_connected:
            self.is_connected = True
            interrupts.connect(
                (gdb.events.new_objfile, lambda event: self.consider(event.new_objfile)),
                (gdb.events.exited, self.on_exited),
            )
        for objfile in gdb.objfiles():
            self.consider(objfile)
        if not self.value:
            self.restore(list(self.changed))
        return ""

    def get_show_string(self, value: str) -> str:
        return f"Letting a JVM have its signals is {value}."

    def consider(self, objfile: gdb.Objfile) -> None:
        path = text.or_unreadable(lambda: objfile.username)
        if not self.value or not path.endswith("/libjvm.so"):
            return
        inferior = gdb.selected_inferior()
        if not inferior.connection or inferior.connection.type == "core":
            return
        wanted = [name for name in _SIGNALS if name not in {*self.changed, *self.users_own}]
        signals = [name for name in wanted if _handling(name) == _DEFAULT]
        if signals:
            gdb.execute(f"handle {' '.join(signals)} nostop noprint pass", to_string=True)
            self.changed.update(dict.fromkeys(signals, inferior.num))
            gdb.write(f"jitsym: not stopping at {' or '.join(signals)}, which a JVM uses."
                      " A real crash stops at SIGABRT.\n")

    def restore(self, signals: list[str]) -> None:
        for name in signals:
            del self.changed[name]
            if _handling(name) == _PASSED:
                gdb.execute(f"handle {name} stop print", to_string=True)
            else:
                self.users_own.add(name)

    def on_exited(self, event: Any) -> None:
        with contextlib.suppress(gdb.error):  # GDB itself may be ending
            self.restore([name for name, num in self.changed.items() if num == event.inferior.num])


def define() -> None:
    _Setting()
