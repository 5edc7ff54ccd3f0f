"""Running GDB commands from an event handler."""

from __future__ import annotations

from typing import Protocol

import gdb


class Runner(Protocol):
    def __call__(self, command: str, show: bool = False) -> None: ...


def execute(command: str, show: bool = False) -> None:
    gdb.execute(command, to_string=not show)


def at_a_stop(command: str, show: bool = False) -> None:
    """Leaves the commands of the breakpoint that was hit for GDB to run afterwards.

    In GDB 13 to 18, gdb.execute runs them itself when it succeeds, and a command that fails
    discards them. An error in the test of an `if` does neither. Only for stops: while the program
    runs, the error would make GDB show its prompt."""
    try:
        gdb.execute(f"{command}\nif 1/0\nend", to_string=not show)
    except gdb.error as error:
        if "Division by zero" not in str(error):
            raise
