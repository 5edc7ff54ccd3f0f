"""Reading jitsym's symfiles from the process or core. docs/compact-format.md has the layout."""

from __future__ import annotations

import bisect
import re
import struct
from typing import Iterable, Iterator, NamedTuple

import gdb

from . import text

COMPACT = b"JITSYM:C"
DWARF = b"JITSYM:D"
NAMES_VIEW = b"JITSYM:N"
VERSION = 1
TOO_NEW = "The program uses a newer jitsym than this script. Load the script that came with it."

_HEAD = struct.Struct("<18xH20xQ12xH2x8sI4xQQQQ")
_ELF_HEADER = struct.Struct("<40s8x10s6x")  # all but the fields that tell of sections
_SECTION = struct.Struct("<I20xQQ24x")
_SYMBOL = struct.Struct("<I2xHQQ")
_SYMBOL_VISIBILITY = struct.Struct("<5xBHQQ")
_EXACT_LINES = 3  # STV_PROTECTED
_SHARED_ENTRY = struct.Struct("<III")
_OBJFILE_NAME = re.compile(r"(?:<in-memory@|<< JIT compiled code at )(0x[0-9a-f]+)")
_FIRST_ENTRY_FIELD = 16
_LONGEST_LIST = 1 << 20
_LARGEST_SYMFILE = 1 << 31


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


class Header(NamedTuple):
    machine: int
    section_table: int
    section_count: int
    magic: bytes
    version: int
    start: int
    end: int
    descriptor: int
    control: int

    @property
    def span(self) -> range:
        return range(self.start, self.end)


class Function(NamedTuple):
    name: bytes
    start: int
    size: int
    record: int  # its offset in the string table


class Ranges:
    """Ranges of addresses, which are disjoint or equal."""

    def __init__(self, ranges: Iterable[range]) -> None:
        self._ends = sorted((each.stop, each.start) for each in ranges)

    def overlap(self, place: range) -> bool:
        index = bisect.bisect(self._ends, (place.start + 1, 0))
        return index < len(self._ends) and self._ends[index][1] < place.stop


def overlap(a: range, b: range) -> bool:
    return a.start < b.stop and b.start < a.stop


def header_at(address: int) -> Header | None:
    try:
        header = Header(*_HEAD.unpack(read(address, _HEAD.size)))
    except gdb.error:
        return None
    return header if header.magic in (COMPACT, DWARF, NAMES_VIEW) else None


def empty_elf(address: int) -> bytes:
    """A file with no sections, for the machine that the symfile is for."""
    return _ELF_HEADER.pack(*_ELF_HEADER.unpack(read(address, _ELF_HEADER.size)))


def symfile_address(objfile: gdb.Objfile) -> int | None:
    """GDB names a JIT's objfile after the address of its symfile."""
    found = _OBJFILE_NAME.match(text.or_unreadable(lambda: objfile.username))
    return int(found[1], 16) if found else None


def address_of_whole(objfile: gdb.Objfile) -> int | None:
    """The same, but for a names view that of its compact symfile, of which GDB tells no script."""
    address = symfile_address(objfile)
    header = header_at(address) if address else None
    if address and header and header.magic == NAMES_VIEW:
        return address - header.section_table - header.section_count * _SECTION.size
    return address


def header_of(objfile: gdb.Objfile) -> Header | None:
    address = symfile_address(objfile)
    return header_at(address) if address else None


def _understood(header: Header) -> Header:
    """In a later version, only the magic and the version are sure to be where they were."""
    if header.version > VERSION:
        raise gdb.GdbError(TOO_NEW)
    return header


class Symfile:
    def __init__(self, address: int, size: int, header: Header) -> None:
        self.address = address
        self.size = size
        self.header = header
        table = read(address + header.section_table, header.section_count * _SECTION.size)
        self._sections = list(_SECTION.iter_unpack(table))

    def _section(self, index: int) -> bytes:
        _, offset, size = self._sections[index]
        if offset + size > self.size:
            raise ValueError("a section lies outside the symfile")
        return read(self.address + offset, size)

    def strings(self) -> bytes:
        return self._section(2)

    def section(self, name: bytes) -> bytes:
        strings = self.strings()
        names = [strings[start:strings.index(0, start)] for start, _, _ in self._sections]
        return self._section(names.index(name))

    def shared_item(self, wanted: int) -> bytes:
        entries = _SHARED_ENTRY.iter_unpack(self._section(3))
        offset, size = [(offset, size) for item, offset, size in entries if item == wanted][-1]
        return self.strings()[offset:offset + size]

    def functions(self) -> list[Function]:
        """The live ones, by rising address."""
        strings = self.strings()
        live = [
            Function(strings[name:strings.index(0, name)], start, size, name)
            for name, section, start, size in _SYMBOL.iter_unpack(self._section(1))
            if section
        ]
        return sorted(live, key=lambda function: function.start)

    def has_exact_lines(self, address: int) -> bool:
        return any(
            visibility == _EXACT_LINES and section and start <= address < start + size
            for visibility, section, start, size in _SYMBOL_VISIBILITY.iter_unpack(self._section(1))
        )

    def has_erased(self) -> bool:
        symbols = _SYMBOL.iter_unpack(self._section(1))
        return any(size and not section for _, section, _, size in symbols)

    def has_had(self, address: int) -> bool:
        """Whether a function is there, or was until it was erased."""
        symbols = _SYMBOL.iter_unpack(self._section(1))
        return any(start <= address < start + size for _, _, start, size in symbols)

    def code(self) -> list[range]:
        symbols = _SYMBOL.iter_unpack(self._section(1))
        return [range(start, start + size) for _, section, start, size in symbols if section]


def at(address: int | None) -> Symfile | None:
    header = header_at(address) if address else None
    return Symfile(address, _LARGEST_SYMFILE, header) if address and header else None


def is_shared_dwarf(objfile: gdb.Objfile) -> bool:
    file = at(symfile_address(objfile))
    return bool(file and file.header.magic == DWARF and len(file.code()) > 1)


def _listed(descriptor: int) -> Iterator[Symfile]:
    (entry,) = struct.unpack("<Q", read(descriptor + _FIRST_ENTRY_FIELD, 8))
    for _ in range(_LONGEST_LIST):
        if not entry:
            return
        entry, address, size = struct.unpack("<Q8xQQ", read(entry, 32))
        header = header_at(address)
        if header and header.magic != NAMES_VIEW:
            yield Symfile(address, size, _understood(header))


def all_symfiles() -> list[Symfile]:
    """Those of every copy of jitsym in the current process, by rising address."""
    headers = filter(None, map(header_of, gdb.objfiles()))
    descriptors = {_understood(header).descriptor for header in headers}
    # One that is being registered again is on the list twice.
    unique = {file.address: file for descriptor in descriptors for file in _listed(descriptor)}
    return sorted(unique.values(), key=lambda file: file.header.start)
