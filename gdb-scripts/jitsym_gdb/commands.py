"""The `jitsym` commands. They only read memory, so they work on a core too."""

from __future__ import annotations

import itertools
import os
import re
import struct
from typing import Any, Iterator

import gdb

from . import rules
from .symfile import COMPACT, Function, all_symfiles, read
from .text import or_unreadable

_MOST_COMPLETIONS = 1000


def _text(name: bytes) -> str:
    """A name is the JIT's own text, so it gets no say over the terminal."""
    text = name.decode(errors="backslashreplace")
    return text if text.isprintable() else text.encode("unicode_escape").decode()


def _source(address: int) -> str:
    place = gdb.find_pc_line(address)
    if not place.line:
        return "no line"
    return f"{or_unreadable(lambda: place.symtab.filename)}:{place.line}"


def _all_functions() -> Iterator[Function]:
    """A function is in two symfiles while one that has been replaced is kept."""
    by_start = {each.start: each for file in all_symfiles() for each in file.functions()}
    return (by_start[start] for start in sorted(by_start))


def path_from(argument: str) -> str:
    quoted = argument[0] in "'\"" or "\\" in argument
    return os.path.expanduser(" ".join(gdb.string_to_argv(argument)) if quoted else argument)


class Subcommand(gdb.Command):
    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            self.run(argument.strip())
        except (gdb.error, OSError) as error:
            raise gdb.GdbError(str(error))
        except (ValueError, LookupError, struct.error) as error:
            raise gdb.GdbError(f"A symfile is damaged: {error}")

    def run(self, argument: str) -> None:
        raise NotImplementedError


class _Prefix(gdb.Command):
    """Inspect the generated code that a JIT has described with jitsym."""

    def __init__(self) -> None:
        super().__init__("jitsym", gdb.COMMAND_DATA, prefix=True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f'Undefined jitsym command: "{argument}".  Try "help jitsym".')
        gdb.execute("help jitsym")


class _List(Subcommand):
    """List generated functions, with their addresses and sizes.
Usage: jitsym list [REGEX]
With REGEX, a Python regular expression, list only those whose names match."""

    def __init__(self) -> None:
        super().__init__("jitsym list", gdb.COMMAND_DATA)

    def run(self, argument: str) -> None:
        try:
            pattern = re.compile(argument)
        except re.error as error:
            raise gdb.GdbError(f"Invalid regular expression: {error}")
        count = 0
        for function in _all_functions():
            name = _text(function.name)
            if pattern.search(name):
                gdb.write(f"{function.start:#018x} {function.size:8} {name}\n")
                count += 1
        gdb.write(f"{count} function{'' if count == 1 else 's'}.\n")

    def complete(self, text: str, word: str | None) -> Any:
        if word is None:  # GDB is only asking where the word starts
            return gdb.COMPLETE_NONE
        try:
            names = (_text(function.name) for function in _all_functions())
            endings = (word + name[len(text):] for name in names if name.startswith(text))
            return list(itertools.islice(endings, _MOST_COMPLETIONS))
        except (gdb.GdbError, gdb.error, ValueError, LookupError, struct.error):
            return []  # the command itself says what is wrong


class _Describe(Subcommand):
    """Show the generated function, source line and unwind rules at an address.
Usage: jitsym describe [ADDRESS]
ADDRESS is an expression, such as a function's name. The default is $pc."""

    def __init__(self) -> None:
        super().__init__("jitsym describe", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def run(self, argument: str) -> None:
        value = gdb.parse_and_eval(argument or "$pc")
        is_function = value.type.strip_typedefs().code == gdb.TYPE_CODE_FUNC
        address = int(value.address if is_function else value)
        for file in all_symfiles():
            if not file.header.start <= address < file.header.end:
                continue
            for function in file.functions():
                if 0 <= address - function.start < function.size:
                    gdb.write(
                        f"Function: {_text(function.name)}+{address - function.start}"
                        f" ({function.size} bytes at {function.start:#x})\n"
                        f"Source:   {_source(address)}\n"
                        f"Unwind:   {rules.describe(file, function, address)}\n"
                    )
                    return
        raise gdb.GdbError(f"No generated function holds {address:#x}.")


class _Stats(Subcommand):
    """Count the generated functions, their code and their symfiles.
Usage: jitsym stats"""

    def __init__(self) -> None:
        super().__init__("jitsym stats", gdb.COMMAND_DATA, gdb.COMPLETE_NONE)

    def run(self, argument: str) -> None:
        files = all_symfiles()
        sizes = [function.size for function in _all_functions()]
        compact = sum(file.header.magic == COMPACT for file in files)
        gdb.write(
            f"Functions:     {len(sizes)}\n"
            f"Code bytes:    {sum(sizes)}\n"
            f"Symfiles:      {len(files)} ({len(files) - compact} DWARF, {compact} compact)\n"
            f"Symfile bytes: {sum(file.size for file in files)}\n"
        )


class _Dump(Subcommand):
    """Write jitsym's symfiles into a folder, for readelf and other tools.
Usage: jitsym dump FOLDER
The folder is made if need be. Each file is named after its lowest address."""

    def __init__(self) -> None:
        super().__init__("jitsym dump", gdb.COMMAND_DATA, gdb.COMPLETE_FILENAME)

    def run(self, argument: str) -> None:
        if not argument:
            raise gdb.GdbError("Usage: jitsym dump FOLDER")
        folder = path_from(argument)
        files = all_symfiles()
        os.makedirs(folder, exist_ok=True)
        for file in files:
            kind = "compact" if file.header.magic == COMPACT else "dwarf"
            with open(os.path.join(folder, f"{file.header.start:x}.{kind}.elf"), "wb") as output:
                output.write(read(file.address, file.size))
        gdb.write(f"Wrote {len(files)} symfile{'' if len(files) == 1 else 's'} to {folder}.\n")


def define() -> None:
    for command in (_Prefix, _List, _Describe, _Stats, _Dump):
        command()
