"""What GDB knows without a perf map: the sections of the executable, of libraries and of JITs'
symfiles, and which of their code has unwind data. Maps list such code too, as V8's builtins."""

from __future__ import annotations

import collections
import contextlib
import itertools
import re
import struct
from typing import Iterable, Iterator, NamedTuple

import gdb

from . import running, symfile

_SECTION = re.compile(r"^ *\[\d+\] +(0x[0-9a-f]+)->(0x[0-9a-f]+) at \w+: (\S+)(.*)", re.M)
_MAPPING = re.compile(r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+) *([-rwx]{3}[ps])? *(.*?) *$", re.M)
# Version 1, with a 32-bit count and a table of 32-bit offsets: all that linkers write.
_USUAL_HEADER = b"\x01\x1b\x03\x3b"


class Mapping(NamedTuple):
    place: range
    offset: int
    is_data: bool  # a core does not say
    path: str


def mappings(run: running.Runner, scratch: str) -> list[Mapping]:
    try:
        listing = running.output_of(run, "info proc mappings", scratch)
    except gdb.error:  # not every target has the list
        return []
    return [
        Mapping(range(int(start, 16), int(end, 16)), int(offset, 16), access[2:3] == "-", path)
        for start, end, offset, access, path in _MAPPING.findall(listing)
    ]


def _has_fde(header: int, pc: int) -> bool:
    """Searches an .eh_frame_hdr. What it cannot understand counts as found."""
    encodings, count = struct.unpack("<4s4xI", symfile.read(header, 12))
    if encodings != _USUAL_HEADER:
        return True
    low, below = 0, None
    while low < count:
        middle = (low + count) // 2
        start, fde = struct.unpack("<ii", symfile.read(header + 12 + 8 * middle, 8))
        if header + start <= pc:
            low, below = middle + 1, (header + start, header + fde)
        else:
            count = middle
    if not below:
        return False
    start, fde = below
    distance, size = struct.unpack("<iI", symfile.read(fde + 8, 8))
    return fde + 8 + distance != start or pc < start + size


def _meets(place: range, others: Iterable[range]) -> bool:
    return any(symfile.overlap(place, other) for other in others)


class KnownCode:
    def __init__(self, run: running.Runner, own_folder: str) -> None:
        # Each with the .eh_frame_hdr of its file, if that lists all the file's unwind data.
        self._sections: list[tuple[range, int | None]] = []
        self.linked_code: list[range] = []  # of the executable and the libraries
        listing = running.output_of(run, "maint info sections -all-objects", own_folder)
        for file in re.split(r"\n(?=\w+ file: )", listing):
            if file.startswith("Core") or own_folder + "/" in file:
                continue
            sections = [
                (range(int(start, 16), int(end, 16)), name, flags.split())
                for start, end, name, flags in _SECTION.findall(file)
            ]
            starts = {name: place.start for place, name, _ in sections}
            header = None if ".debug_frame" in starts else starts.get(".eh_frame_hdr")
            self._sections += [(place, header) for place, _, flags in sections if "ALLOC" in flags]
            if ".eh_frame_hdr" in starts:
                self.linked_code += [place for place, _, flags in sections if "CODE" in flags]
        with contextlib.suppress(gdb.error, gdb.GdbError):  # the reader's symfiles have no sections
            self._sections += [
                (range(each.header.start, each.header.end), None)
                for each in symfile.all_symfiles() if each.header.magic == symfile.COMPACT
            ]

    def bounds(self) -> list[int]:
        """The starts and ends, in turn, of rising and disjoint ranges."""
        bounds: list[int] = []
        for start, end in sorted((place.start, place.stop) for place, _ in self._sections):
            if bounds and start <= bounds[-1]:
                bounds[-1] = max(bounds[-1], end)
            elif start < end:
                bounds += start, end
        return bounds

    def holds(self, address: int) -> bool:
        return any(address in place for place, _ in self._sections)

    def may_have_rules(self, pc: int) -> bool:
        return any(
            header is None or _has_fde(header, pc)
            for place, header in self._sections if pc in place
        )

    def second_mappings(self, mappings: list[Mapping]) -> Iterator[tuple[range, int]]:
        """Each piece of linked code that is mapped again, and where. V8 does that to have its
        builtins near its other code, and lists only the originals."""
        files = collections.defaultdict(list)
        for mapping in mappings:
            if mapping.path.startswith("/"):
                files[mapping.path].append((mapping.place, mapping.place.start - mapping.offset))
        for views in files.values():
            originals = [each for each in views if _meets(each[0], self.linked_code)]
            for (place, base), (original, original_base) in itertools.product(views, originals):
                distance = base - original_base
                piece = range(max(place.start - distance, original.start),
                              min(place.stop - distance, original.stop))
                if piece and not _meets(place, (each for each, _ in self._sections)):
                    yield piece, piece.start + distance
