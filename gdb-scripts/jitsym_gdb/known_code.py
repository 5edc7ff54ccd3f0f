"""What GDB knows without a perf map: the sections of the executable, of libraries and of JITs'
symfiles, and which of their code has unwind data. Maps list such code too, as V8's builtins."""

from __future__ import annotations

import contextlib
import re
import struct

import gdb

from . import running, symfile

_SECTION = re.compile(r"^ *\[\d+\] +(0x[0-9a-f]+)->(0x[0-9a-f]+) at \w+: (\S+)( ALLOC)?", re.M)
# Version 1, with a 32-bit count and a table of 32-bit offsets: all that linkers write.
_USUAL_HEADER = b"\x01\x1b\x03\x3b"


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


class KnownCode:
    def __init__(self, run: running.Runner, own_folder: str) -> None:
        # Each with the .eh_frame_hdr of its file, if that lists all the file's unwind data.
        self._sections: list[tuple[range, int | None]] = []
        listing = running.output_of(run, "maint info sections -all-objects", own_folder)
        for file in re.split(r"\n(?=\w+ file: )", listing):
            if file.startswith("Core") or own_folder + "/" in file:
                continue
            sections = [
                (range(int(start, 16), int(end, 16)), name, is_loaded)
                for start, end, name, is_loaded in _SECTION.findall(file)
            ]
            starts = {name: place.start for place, name, _ in sections}
            header = None if ".debug_frame" in starts else starts.get(".eh_frame_hdr")
            self._sections += [(place, header) for place, _, is_loaded in sections if is_loaded]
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

    def may_have_rules(self, pc: int) -> bool:
        return any(
            header is None or _has_fde(header, pc)
            for place, header in self._sections if pc in place
        )
