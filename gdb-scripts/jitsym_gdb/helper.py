"""The process that parses perf maps and jitdumps. command/serve.c has the protocol."""

from __future__ import annotations

import os
import socket
import struct
import subprocess

from . import symbol_files

READ, END, AVOID, WRITE, FIND, INFER, LIST, NAME, COPY, DATA = range(10)

_PATIENCE = 120  # seconds


class HelperError(Exception):
    pass


def words(numbers: list[int]) -> bytes:
    return struct.pack(f"={len(numbers)}Q", *numbers)


def _command() -> str:
    """`make install` puts a link beside the script, and `make` builds the command in build/."""
    folder = os.path.dirname(os.path.dirname(__file__))
    installed = os.path.join(folder, "jitsym")
    in_tree = os.path.join(folder, os.pardir, "build", "jitsym")
    return os.environ.get("JITSYM_COMMAND") or (installed if os.path.exists(installed) else in_tree)


class Helper:
    def __init__(self) -> None:
        try:
            self._folder = symbol_files.make_folder()
            self.folder = self._folder.name
            # Unlike a pipe, a socket can be written with no risk of SIGPIPE.
            self._socket, other_end = socket.socketpair()
            with other_end:  # in a session of its own, where Ctrl-C does not reach it
                self._process = subprocess.Popen(
                    [_command(), "serve", self.folder],
                    stdin=other_end.fileno(), stdout=other_end.fileno(), start_new_session=True,
                )
        except OSError as error:
            raise HelperError(f"cannot start the jitsym command: {error}")
        self._socket.settimeout(_PATIENCE)
        self._answers = self._socket.makefile("rb")

    def ask(self, kind: int, number: int = 0, data: bytes = b"") -> list[str]:
        lines: list[str] = []
        try:
            self._socket.sendall(words([kind, number, len(data)]) + data, socket.MSG_NOSIGNAL)
            for line in self._answers:
                if line == b"\n":
                    return lines
                lines.append(line.decode(errors="replace").rstrip())
        except OSError as error:
            raise HelperError(f"the jitsym command has failed: {error}")
        raise HelperError("the jitsym command has ended")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._answers.close()
        self._socket.close()
        self._folder.cleanup()
