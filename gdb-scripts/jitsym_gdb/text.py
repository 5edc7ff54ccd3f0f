"""GDB's Python refuses text outside the host's character set, such as UTF-8 under LANG=C."""

from __future__ import annotations

import re
from typing import Callable

import gdb


def or_unreadable(get: Callable[[], str | None]) -> str:
    try:
        return get() or ""
    except UnicodeError:
        return "?"


def say(message: str) -> None:
    gdb.write(f"jitsym: {message.encode('ascii', 'backslashreplace').decode()}.\n")


def location(point: gdb.Breakpoint) -> str:
    return or_unreadable(lambda: point.location)


def _unquoted(string: str) -> str:
    return string[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()


def commands(point: gdb.Breakpoint) -> str:
    """When MI reports an event, GDB 13 to 18 give them as a list of C strings."""
    given = point.commands or ""
    if given.endswith("\n"):
        return given
    lines = re.findall(r'"(?:[^"\\]|\\.)*"', given)
    return "".join(f"{_unquoted(line)}\n" for line in lines)


def position() -> tuple[str, int]:
    frame = gdb.newest_frame()
    return or_unreadable(frame.name), frame.find_sal().line
