#!/usr/bin/env python3
"""Usage: perf-mprotect.py FILE

Gives back the names that mprotect hid, in a FILE from `perf inject --jit`. Changes it in place.

Linux reports an mprotect as a new mapping, which for perf replaces the functions that were there.
perf inject drops such events only for private anonymous memory and memfds (perf 6.1 to 7.3). This
dates the others to just before the first function in their pages; perf sorts events by their time.

No jitdump can do that. jit_process in perf's util/jitdump.c goes by the names //anon, [anon: and
/memfd:. Any other mapping wins over all earlier records, and jitsym does not see the mprotect, so
it cannot write later ones.

For names alone, JITSYM=jitdump,perf-map is enough in shared anonymous memory, System V memory and
the brk heap.
"""

import bisect
import collections
import functools
import mmap
import os
import re
import struct
import sys
from typing import Dict, Iterator, List, NamedTuple

PAGE = 4096
PERF_RECORD_AUXTRACE = 71
NAME_OFFSETS = {1: 40, 10: 72}  # in PERF_RECORD_MMAP and PERF_RECORD_MMAP2
FUNCTION_FILE = re.compile(rb"/jitted-\d+-\d+\.so$")
PT_LOAD = 1
PF_X = 1


class Mapping(NamedTuple):
    pid: int
    pages: range
    file_offset: int
    name: bytes
    time: int
    time_at: int  # where FILE has it


def read_mappings(data: mmap.mmap) -> Iterator[Mapping]:
    magic, header_size, at, size = struct.unpack_from("=8sQ24xQQ", data)
    if magic != b"PERFILE2" or header_size <= 16:  # a pipe's header is that short
        raise ValueError("not a perf.data file")
    end = at + size
    while at < end:
        kind, size = struct.unpack_from("=I2xH", data, at)
        if size < 8:
            raise ValueError("a record is damaged")
        if kind in NAME_OFFSETS:
            pid, start, length, file_offset = struct.unpack_from("=i4xQQQ", data, at + 8)
            name = data[at + NAME_OFFSETS[kind]:at + size].partition(b"\0")[0]
            # After the padded name come the process and thread, and then the time.
            time_at = at + NAME_OFFSETS[kind] + len(name) // 8 * 8 + 16
            if time_at < at + size:
                pages = range(start // PAGE, (start + length - 1) // PAGE + 1)
                time, = struct.unpack_from("=Q", data, time_at)
                yield Mapping(pid, pages, file_offset, name, time, time_at)
        elif kind == PERF_RECORD_AUXTRACE:
            size += struct.unpack_from("=Q", data, at + 8)[0]
        at += size


@functools.lru_cache(maxsize=None)
def executable_segments(path: bytes) -> List[range]:
    if not os.path.isfile(path):
        return []
    try:
        with open(path, "rb") as file:
            magic, table, count = struct.unpack("=5s27xQ16xH", file.read(58))
            if magic != b"\x7fELF\2":
                return []
            file.seek(table)
            headers = list(struct.iter_unpack("=IIQ16xQ16x", file.read(56 * count)))
    except (OSError, ValueError, struct.error):
        return []
    return [range(offset - offset % PAGE, offset + size)
            for kind, flags, offset, size in headers if kind == PT_LOAD and flags & PF_X]


def is_native_code(mapping: Mapping) -> bool:
    """A library may be loaded where generated code once was, and must then replace it."""
    return any(mapping.file_offset in segment for segment in executable_segments(mapping.name))


def backdate(data: mmap.mmap) -> None:
    first_loads: Dict[int, Dict[int, int]] = collections.defaultdict(dict)  # by process and page
    others = []
    for mapping in read_mappings(data):
        if FUNCTION_FILE.search(mapping.name):
            times = first_loads[mapping.pid]
            for page in mapping.pages:
                times[page] = min(mapping.time, times.get(page, mapping.time))
        else:
            others.append(mapping)
    if not first_loads:
        raise ValueError("no generated code; give the output of perf inject --jit")

    sorted_pages = {pid: sorted(times) for pid, times in first_loads.items()}
    for mapping in others:
        pages = sorted_pages.get(mapping.pid, [])
        covered = pages[bisect.bisect_left(pages, mapping.pages.start):
                        bisect.bisect_left(pages, mapping.pages.stop)]
        first = min(map(first_loads[mapping.pid].__getitem__, covered), default=mapping.time)
        if 0 < first < mapping.time and not is_native_code(mapping):
            struct.pack_into("=Q", data, mapping.time_at, first - 1)


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    try:
        with open(sys.argv[1], "r+b") as file, mmap.mmap(file.fileno(), 0) as data:
            backdate(data)
    except (OSError, ValueError, struct.error) as error:
        sys.exit(f"{sys.argv[0]}: {sys.argv[1]}: {error}")


if __name__ == "__main__":
    main()
