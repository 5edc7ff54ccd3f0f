"""Running GDB commands from an event handler."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from typing import Iterator, Protocol

import gdb

_SET_IN_PASSING = ("_", "_shell_exitcode", "_shell_exitsignal")  # by `info` and `pipe`
_NO_EXPRESSION = ")"
_GOES_ON = re.compile(r"^(c|cont|continue)\s*\Z", re.MULTILINE)

_calls = 0


class Runner(Protocol):
    def __call__(self, command: str, show: bool = False) -> None: ...


def selected_thread() -> gdb.InferiorThread | None:
    try:
        return gdb.selected_thread()
    except SystemError:  # GDB 13 to 18 raise it if that thread has ended
        return None


def is_stopped(thread: gdb.InferiorThread) -> bool:
    return bool(thread.is_valid() and thread.is_stopped())


def has_running_thread() -> bool:
    selected = selected_thread()
    if selected and selected.is_running():  # an all-stop remote target would refuse to list them
        return True
    return any(thread.is_running() for thread in gdb.selected_inferior().threads())


def goes_on_by_itself(event: gdb.StopEvent) -> bool:
    """Whether it is a stop at breakpoints whose commands have no loop, and end in `continue`.
    Never under MI, which quotes them, and has no prompt to tell us if they fail."""
    hits = event.breakpoints if isinstance(event, gdb.BreakpointEvent) else []
    try:
        scripts = [point.is_valid() and point.commands or "" for point in hits]
    except UnicodeError:
        return False
    return bool(scripts) and all(_GOES_ON.search(each) and "while" not in each for each in scripts)


def note_call(has_begun: bool) -> None:
    global _calls
    _calls = _calls + 1 if has_begun else max(_calls - 1, 0)


def forget_calls() -> None:
    """For a prompt, as GDB reports no end of a call that it failed to set up."""
    global _calls
    _calls = 0


def is_in_call() -> bool:
    """Whether GDB is in the middle of an expression, and waits for a function that it called."""
    return _calls > 0


def number(value: int) -> str:
    """For the next command that takes an expression, whatever the radix and the language."""
    gdb.set_convenience_variable("_jitsym_number", value)
    return "$_jitsym_number"


def execute(command: str, show: bool = False) -> None:
    gdb.execute(command, to_string=not show)


def ignoring_errors(command: str, show: bool = False) -> None:
    """For a running program. If the error reached Python, GDB 13 and 14 would show their prompt."""
    thread = selected_thread()
    execute(f"thread apply {thread.num} -s {command}" if thread else command, show)


def fail() -> None:
    """Runs a command that fails, unseen."""
    with contextlib.suppress(gdb.error):
        execute(f"output {_NO_EXPRESSION}")


def _syntax_error() -> str:
    """Each language has its own words for it."""
    try:
        gdb.parse_and_eval(_NO_EXPRESSION)
    except gdb.error as error:
        return str(error)
    return ""


def at_a_stop(command: str, show: bool = False) -> None:
    """Leaves the commands of the breakpoint that was hit for GDB to run afterwards.

    In GDB 13 to 18, gdb.execute runs them itself when it succeeds, and a command that fails
    discards them. An error in the test of an `if` does neither. Only for stops: while the program
    runs, the error would make GDB show its prompt."""
    try:
        gdb.execute(f"{command}\nif {_NO_EXPRESSION}\nend", to_string=not show)
    except gdb.error as error:
        if str(error) != _syntax_error():
            raise


@contextlib.contextmanager
def _keeping_variables() -> Iterator[None]:
    kept = {name: gdb.convenience_variable(name) for name in _SET_IN_PASSING}
    try:
        yield
    finally:
        for name, value in kept.items():
            gdb.set_convenience_variable(name, value)


def listing(command: str) -> str:
    with _keeping_variables():
        return str(gdb.execute(command, to_string=True))


def output_of(run: Runner, command: str, scratch: str) -> str:
    """The error in at_a_stop discards the output, so that goes through a file in the folder
    `scratch`."""
    if run is execute:
        return listing(command)
    path = os.path.join(scratch, "output")
    with _keeping_variables():
        run(f"pipe {command} | command -p cat >{shlex.quote(path)}")
    with open(path, errors="replace", encoding="utf-8") as file:
        return file.read()
