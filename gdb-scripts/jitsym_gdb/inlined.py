"""Threads that stand before an inlined call, which GDB then shows as not yet entered.

GDB 13 to 18 keep that call's symbol until the thread's pc changes, even if its symfile goes."""

from __future__ import annotations

import contextlib
from typing import Iterator

import gdb

from . import names, running


def is_before_a_call() -> bool:
    frame = gdb.newest_frame()
    if not frame.function():
        return False
    innermost, shown = gdb.block_for_pc(frame.pc()), frame.block()
    return bool((innermost.start, innermost.end) != (shown.start, shown.end))


@contextlib.contextmanager
def _keeping_selection() -> Iterator[None]:
    thread, frame = gdb.selected_thread(), gdb.selected_frame()
    try:
        yield
    finally:
        thread.switch()
        if frame.is_valid():
            frame.select()


def _threads_with_generated_calls() -> Iterator[gdb.InferiorThread]:
    """Selects each in turn."""
    for thread in [each for each in gdb.selected_inferior().threads() if each.is_stopped()]:
        thread.switch()
        if is_before_a_call() and names.is_generated(gdb.newest_frame().function()):
            yield thread


def can_forget_calls() -> bool:
    """A recording would take the changes of the pc for the program's own."""
    if not gdb.current_recording():
        return True
    with _keeping_selection():
        return not any(_threads_with_generated_calls())


def forget_calls(run: running.Runner) -> None:
    """Changes the pc and puts it back. GDB then shows those calls as entered."""
    with _keeping_selection():
        for _ in _threads_with_generated_calls():
            pc = gdb.newest_frame().pc()
            for value in (pc + 1, pc):
                # GDB may have selected another frame, where $pc is a return address on the stack.
                gdb.newest_frame().select()
                run(f"with language c -- set variable $pc = {value:#x}")
                with contextlib.suppress(gdb.error):
                    gdb.newest_frame().older()
