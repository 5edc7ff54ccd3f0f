"""Keeps the expressions valid that name a generated type, enumerator or function.

Any symfile may supply such a name. GDB 13 to 18 point a watchpoint or a condition into the one that
they find at a re-set, and go on using it after it has gone. So GDB is made to re-set at once when
that one goes. A catchpoint's condition is left out of re-sets, and has to be set again."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field

import gdb

from . import conditions, names, targets
from .waiting import changing


@dataclass
class _Use:
    point: gdb.Breakpoint
    text: str
    globals: set[names.Name] = field(default_factory=set)
    minimal: set[str] = field(default_factory=set)  # functions without debug data
    sources: list[gdb.Objfile] = field(default_factory=list)  # that GDB may have taken them from
    addresses: set[int] = field(default_factory=set)  # the locations that have been looked at
    is_invalid: bool = False  # GDB has lost one of the names

    def is_in_code(self) -> bool:
        return self.point.type in targets.CODE_TYPES

    def has_lost_a_name(self) -> bool:
        return not names.all_exist(self.globals) or names.has_lost(self.minimal)


_uses: dict[int, _Use] = {}  # by the breakpoint's number


def _live() -> list[_Use]:
    for number in [number for number, use in _uses.items() if not use.point.is_valid()]:
        del _uses[number]
    return [use for use in _uses.values() if use.globals or use.minimal]


def _note_sources(use: _Use, block: gdb.Block | None = None) -> None:
    found = names.objfiles(names.look_up(name, block) for name in use.globals)
    found += [objfile for word in use.minimal for objfile in names.names_views(word)]
    use.sources += set(found).difference(use.sources)


def _find_names(use: _Use, block: gdb.Block | None = None) -> None:
    """This is slow, as GDB searches every file for a word that is no symbol."""
    use.globals |= names.globals_among(names.generated(use.text, block))
    if use.is_in_code():
        use.minimal.update(filter(names.names_views, names.minimal(use.text, block)))
    _note_sources(use, block)


def on_modified(point: gdb.Breakpoint) -> None:
    """GDB reports each hit too, so only what may have changed is looked at."""
    with contextlib.suppress(UnicodeError):
        old = _uses.pop(point.number, None)
        text = " ".join(filter(None, (point.expression, point.condition)))
        if not text:
            return
        use = _uses[point.number] = old if old and old.text == text else _Use(point, text)
        if use.is_in_code():
            for address in {place.address for place in point.locations} - use.addresses:
                use.addresses.add(address)
                _find_names(use, gdb.block_for_pc(address))
        elif use is not old:
            _find_names(use)
        elif point.expression:  # `enable` reads it again
            _note_sources(use)


def _set_condition_again(use: _Use) -> None:
    with changing(), contextlib.suppress(gdb.error):
        use.point.condition = use.point.condition


def note_reset() -> None:
    """For the time after a re-set, or before a symfile goes."""
    for use in _live():
        if use.is_invalid and not use.has_lost_a_name():
            use.is_invalid = False
            _set_condition_again(use)  # or GDB 13 to 18 would leave it invalid
        if use.is_in_code():
            use.sources.clear()
            for place in use.point.locations:
                _note_sources(use, gdb.block_for_pc(place.address))
        elif use.point.expression:
            _note_sources(use)


def _renew_catchpoint(use: _Use, has_process: bool) -> None:
    use.sources.clear()
    try:
        if has_process and not use.has_lost_a_name():
            use.point.condition = use.point.condition
            _note_sources(use)
            return
    except gdb.error:
        pass
    conditions.drop(use.point)


def note_freed(objfile: gdb.Objfile, has_process: bool) -> bool:
    """Returns whether GDB must re-set before the program goes on."""
    needs_reset = False
    for use in [use for use in _live() if objfile in use.sources]:
        if use.point.type == gdb.BP_CATCHPOINT:
            _renew_catchpoint(use, has_process)
        else:
            use.sources.remove(objfile)
            use.is_invalid = not has_process or use.has_lost_a_name()
            needs_reset = has_process
    return needs_reset


def note_all_read_again() -> None:
    for use in _live():
        use.is_invalid = use.is_in_code()
        if use.point.type == gdb.BP_CATCHPOINT:
            _renew_catchpoint(use, True)


def need_all_symfiles() -> bool:
    """Only a breakpoint in code can do without a name until the deferred symfiles are read."""
    return any(use.is_invalid or not use.is_in_code() for use in _live())


def sources() -> list[gdb.Objfile]:
    return [objfile for use in _live() for objfile in use.sources]


def sources_of(point: gdb.Breakpoint) -> list[gdb.Objfile]:
    return [objfile for use in _live() if use.point is point for objfile in use.sources]
