"""Keeps Ctrl-C out of the script's handlers.

There it would raise KeyboardInterrupt, leave the work half done and never reach the program."""

from __future__ import annotations

import ctypes
import signal
from types import FrameType
from typing import Any, Callable, TypeVar

import gdb

from . import running

_Result = TypeVar("_Result")

_depth = 0


def _interrupt_program() -> None:
    if running.has_running_thread():
        gdb.execute("interrupt")


def shielded(handler: Callable[..., _Result]) -> Callable[..., _Result]:
    def run_shielded(*arguments: Any) -> _Result:
        global _depth
        _depth += 1
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            return handler(*arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            _depth -= 1

    return run_shielded


def connect(*handlers: tuple[Any, Callable[..., None]]) -> None:
    """Each is one of gdb.events, with its handler."""
    for event, handler in handlers:
        event.connect(shielded(handler))


def install() -> None:
    """One that came earlier is raised before a handler's first statement, so `try` cannot do."""
    previous = signal.getsignal(signal.SIGINT)

    def on_interrupt(number: int, frame: FrameType | None) -> None:
        if not _depth and not (frame and frame.f_globals is globals()):
            (previous if callable(previous) else signal.default_int_handler)(number, frame)
        else:
            gdb.post_event(shielded(_interrupt_program))

    # GDB's own handler passes the signal on to Python's, and must stay.
    libc = ctypes.CDLL(None)
    action = ctypes.create_string_buffer(256)
    libc.sigaction(signal.SIGINT, None, action)
    signal.signal(signal.SIGINT, on_interrupt)
    libc.sigaction(signal.SIGINT, action, None)
