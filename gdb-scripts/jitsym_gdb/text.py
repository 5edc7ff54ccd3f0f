"""GDB's Python refuses text outside the host's character set, such as UTF-8 under LANG=C."""

from __future__ import annotations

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


def position() -> tuple[str, int]:
    frame = gdb.newest_frame()
    return or_unreadable(frame.name), frame.find_sal().line
