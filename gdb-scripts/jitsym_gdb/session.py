"""Follows GDB's events: finds the library, answers it, and catches up at each stop."""

from __future__ import annotations

from typing import Any

import gdb

from . import commands, policy, reader, running, shared_code, sliding
from . import stackmaps, symfile, text, watches
from .registrar import Registrar


def _position() -> tuple[str, int]:
    frame = gdb.newest_frame()
    return text.or_unreadable(frame.name), frame.find_sal().line


def _can_be_armed() -> bool:
    """Our breakpoints are plain addresses, which GDB would plant in every process. A replay would
    diverge on what we write."""
    inferior = gdb.selected_inferior()
    return (
        [other for other in gdb.inferiors() if other.pid] == [inferior]
        and inferior.connection is not None
        and inferior.connection.type != "core"
        and text.or_unreadable(lambda: str(gdb.parameter("prompt"))) != "(rr) "
    )


class _Session:
    def __init__(self) -> None:
        self.registrars: dict[int, Registrar] = {}
        self.must_reread = False
        self.is_rereading = False
        self.in_background = False
        self.reasons_given: set[str] = set()

    def drop_registrars(self) -> None:
        for registrar in self.registrars.values():
            registrar.disarm()
        self.must_reread |= bool(self.registrars)
        self.registrars.clear()

    def adopt(self, objfile: gdb.Objfile) -> None:
        header = symfile.header_of(objfile)
        if not header or header.version > symfile.VERSION:
            return
        shared_code.note_code(header.start, header.end)
        self.mark_shared_code()
        if header.control in self.registrars or not _can_be_armed():
            return
        registrar = Registrar(header.control)
        if registrar.is_present():
            self.registrars[header.control] = registrar
            registrar.arm(self.on_consult)

    def mark_shared_code(self, _: Any = None) -> None:
        if not self.is_rereading:  # a command would run those of the breakpoint too early
            shared_code.update_regions()

    def catch_up(self, run: running.Runner, always: bool = False) -> bool:
        """Returns whether GDB had anything to read."""
        registrars = list(self.registrars.values())
        behind = always or self.must_reread or any(each["anything_hidden"] for each in registrars)
        if behind:
            self.must_reread = False
            self.is_rereading = True
            try:
                reader.reread_symfiles(run)
            finally:
                self.is_rereading = False
            for point in gdb.breakpoints():
                sliding.check(point)
        for registrar in registrars:
            if behind:
                registrar.start_epoch()
            registrar.ask_again()
        return behind

    def on_consult(self, registrar: Registrar) -> None:
        if registrar["consult_after_round"] and not registrar["in_round"]:
            self.catch_up(running.quietly, always=True)
            return
        own = {trap.number for each in self.registrars.values() for trap in each.traps}
        decision = policy.decide(own)
        if self.in_background:
            decision = policy.Decision(policy.TELL_ALL, "the program runs in the background")
        if decision.reason and decision.reason not in self.reasons_given:
            self.reasons_given.add(decision.reason)
            gdb.write(f"jitsym: telling GDB of each function at once, as {decision.reason}.\n")
        registrar.answer(decision)

    def on_new_objfile(self, event: gdb.NewObjFileEvent) -> None:
        if symfile.symfile_address(event.new_objfile):
            self.adopt(event.new_objfile)
        else:
            self.check_registrars()

    def check_registrars(self, _: Any = None) -> None:
        if not all(registrar.is_present() for registrar in self.registrars.values()):
            self.drop_registrars()

    def on_free_objfile(self, event: gdb.FreeObjFileEvent) -> None:
        """After a dlclose, GDB 18 would try to put our breakpoints back, and stop the program."""
        name = text.or_unreadable(lambda: event.objfile.username)
        for registrar in list(self.registrars.values()):
            if registrar.library and registrar.library == name:
                self.registrars.pop(registrar.control).disarm()

    def on_clear_objfiles(self, _: Any) -> None:
        had_registrars = bool(self.registrars)
        shared_code.forget()
        self.check_registrars()
        # At an exec, GDB 13 to 18 drop ELF symfiles but keep those that came through a reader.
        if had_registrars and not self.registrars and _can_be_armed():
            reader.reload(running.quietly)

    def on_exited(self, _: Any) -> None:
        self.drop_registrars()
        self.must_reread = self.in_background = False
        policy.note_stop()
        sliding.forget()
        shared_code.forget()

    def on_stop(self, _: Any) -> None:
        self.in_background = False
        policy.note_stop()
        shared_code.note_stop()
        self.check_registrars()
        if gdb.parameter("non-stop"):  # nothing is ever hidden there
            return
        before = _position()
        # GDB has printed the stop already, from what it knew then. Even if that was right, it has
        # now lost the current source line, which `list` and `break LINE` go by.
        if self.catch_up(running.at_a_stop):
            running.at_a_stop("frame", show=_position() != before)

    def on_prompt(self) -> None:
        if any(thread.is_running() for thread in gdb.selected_inferior().threads()):
            self.in_background = True

    def on_breakpoint(self, point: gdb.Breakpoint) -> None:
        if not self.is_rereading:
            sliding.check(point)


_session: _Session | None = None


def start() -> None:
    global _session
    problem = reader.load()
    if problem:
        gdb.write(
            f"jitsym: {problem}. Debugging stays exact with JITSYM=gdb, at GDB's usual speed.\n"
        )
    if _session:
        return
    _session = session = _Session()
    commands.define()
    stackmaps.define()
    policy.define_hooks()

    events = gdb.events
    events.new_objfile.connect(session.on_new_objfile)
    events.clear_objfiles.connect(session.on_clear_objfiles)
    events.new_inferior.connect(lambda _: session.drop_registrars())
    events.before_prompt.connect(session.mark_shared_code)
    events.breakpoint_created.connect(session.mark_shared_code)
    events.exited.connect(session.on_exited)
    events.stop.connect(session.on_stop)
    events.before_prompt.connect(session.on_prompt)
    events.breakpoint_created.connect(session.on_breakpoint)
    events.breakpoint_modified.connect(session.on_breakpoint)
    events.breakpoint_created.connect(watches.on_created)
    events.breakpoint_modified.connect(watches.on_modified)
    events.free_objfile.connect(session.on_free_objfile)
    events.free_objfile.connect(watches.on_free_objfile)
    for objfile in gdb.objfiles():
        session.adopt(objfile)
