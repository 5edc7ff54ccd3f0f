"""Finding a process's perf map and jitdump, and reading them as they grow."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import stat
import struct
import time
from typing import Iterator

_PIECE = 1 << 22
_TAIL = 64
_AT_RANDOM = 25
_CLOCK_SLACK = 2  # seconds


class Refused(Exception):
    pass


def _about(pid: int, name: str) -> bytes:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read()
    return b""


def _status(pid: int, field: bytes) -> list[int]:
    found = re.search(rb"^%s:(.*)" % field, _about(pid, "status"), re.MULTILINE)
    return [int(word) for word in found[1].split()] if found else []


def identity(pid: int) -> bytes:
    """The random bytes that Linux gives a program at each exec."""
    vector = _about(pid, "auxv")
    with contextlib.suppress(OSError, KeyError, OverflowError, struct.error):
        address = {key: value for key, value in struct.iter_unpack("=2Q", vector)}[_AT_RANDOM]
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), 16, address)
    return vector


def trusted_users(pid: int | None) -> set[int]:
    """Root is among them, as a server may make its files before it gives up its privileges."""
    return {0, os.geteuid(), *(_status(pid, b"Uid") if pid else [])}


def start_time(pid: int) -> float:
    fields = _about(pid, "stat").rpartition(b")")[2].split()
    since_boot = int(fields[19]) / os.sysconf("SC_CLK_TCK") if fields else 0
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot - _CLOCK_SLACK


def paths_of(pid: int) -> list[str]:
    """The map comes first, so that the jitdump's richer entries replace its own. In a container,
    the files have the process's number there. A jitdump is mapped, so that perf can find it."""
    own_pid = (_status(pid, b"NSpid") or [pid])[-1]
    root = f"/proc/{pid}/root"
    paths = [f"{root}/tmp/perf-{own_pid}.map"]
    for name in re.findall(rb" (/.*/jit-%d\.dump|/jit-%d\.dump)$" % (own_pid, own_pid),
                           _about(pid, "maps"), re.MULTILINE):
        inside = root + os.fsdecode(name)
        # After a mere chroot, the path counts from our root.
        paths.append(inside if os.path.lexists(inside) else os.fsdecode(name))
    return [path for path in dict.fromkeys(paths) if os.path.lexists(path)]


class GrowingFile:
    def __init__(self, path: str, users: set[int], follows_link: bool, since: float = 0) -> None:
        """Anyone can put a file into /tmp, and GDB writes breakpoints where its symbols say."""
        flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follows_link else os.O_NOFOLLOW)
        try:
            self._descriptor = os.open(path, flags)
        except OSError as error:
            is_link = error.errno == errno.ELOOP
            raise Refused("it is a symbolic link" if is_link else error.strerror)
        self.path = path
        self.is_abandoned = False  # the rest cannot be understood
        self._status = os.fstat(self._descriptor)
        self._position = 0
        self._tail = b""
        reason = (
            "it is not a regular file" if not stat.S_ISREG(self._status.st_mode)
            else f"it belongs to another user ({self._status.st_uid})"
            if self._status.st_uid not in users
            else "it is older than the process" if self._status.st_mtime < since
            else None
        )
        if reason:
            self.close()
            raise Refused(reason)

    def is_at(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            return os.path.samestat(self._status, os.stat(path))
        return False

    def was_rewritten(self) -> bool:
        if os.path.exists(self.path) and not self.is_at(self.path):
            return True
        length = len(self._tail)
        return os.pread(self._descriptor, length, self._position - length) != self._tail

    def news(self) -> Iterator[bytes]:
        end = os.fstat(self._descriptor).st_size
        while self._position < end and not self.is_abandoned:
            piece = os.pread(self._descriptor, _PIECE, self._position)
            if not piece:
                return
            self._position += len(piece)
            self._tail = piece[-_TAIL:]
            yield piece

    def close(self) -> None:
        os.close(self._descriptor)
