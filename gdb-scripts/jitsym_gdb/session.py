"""Follows GDB's events: finds the library, answers it, and catches up at each stop."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import gdb

from . import addresses, anchor, commands, conditions, frame_filter, frame_holds, global_names
from . import holds, inlined, interrupts, jvm, locations, names, overrides, perf_commands, policy
from . import reader, returns, running, shared_code, stackmaps, symfile, targets, text, waiting
from . import watches
from .registrar import REGISTER, UNREGISTER, Registrar


def _can_be_armed() -> bool:
    """Our breakpoints are plain addresses, which GDB would plant in every process. What we write
    would spoil a recording, and make a replay diverge."""
    inferior = gdb.selected_inferior()
    return (
        [other for other in gdb.inferiors() if other.pid] == [inferior]
        and inferior.connection is not None
        and inferior.connection.type != "core"
        and not gdb.current_recording()
        and text.or_unreadable(lambda: str(gdb.parameter("prompt"))) != "(rr) "
    )


def _may_reload(run: running.Runner) -> bool:
    return not frame_holds.objfiles() and anchor.may_remove(run) and inlined.can_forget_calls()


class _Session:
    def __init__(self) -> None:
        self.registrars: dict[int, Registrar] = {}
        self.spans: dict[int, tuple[int, int]] = {}  # of the DWARF symfiles that GDB has
        self.name_spans: dict[int, tuple[int, int]] = {}  # and of the names views
        self.has_let_defer = False  # since the latest stop
        self.may_lack_symfiles = False
        self.precedes_anchor = False  # a shared symfile does, which no override can hide
        self.is_catching_up = False
        self.awaits_stop = False
        self.awaits_reset = False  # of the breakpoints, after a symfile has gone
        self.has_freed_lines = False  # since the latest stop
        self.has_forked = False  # during a command, since the latest stop
        self.has_user = True  # False while a breakpoint's commands are to go on by themselves
        self.is_reload_postponed = False
        self.in_background = False
        self.awaited: set[int] = set()  # the breakpoints that the library has been told of
        self.said: set[str] = set()

    def say_once(self, message: str) -> None:
        if message not in self.said:
            self.said.add(message)
            gdb.write(f"jitsym: {message}\n")

    @contextlib.contextmanager
    def writing_files(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.say_once(f"breakpoints in reused memory may be missed: {error.strerror}.")

    # The library ----------------------------------------------------------------------------------

    def adopt(self, objfile: gdb.Objfile) -> None:
        address = symfile.address_of_whole(objfile)
        header = symfile.header_at(address) if address else None
        if not address or not header or header.version > symfile.VERSION:
            return
        if header.magic == symfile.DWARF:
            self.spans[address] = header.start, header.end
        elif (view := symfile.symfile_address(objfile)) and view != address:
            self.name_spans[view] = header.start, header.end
        holds.note_loaded(address)
        if header.control not in self.registrars and not self.has_forked and _can_be_armed():
            self.arm(Registrar(header))
            with self.writing_files():
                if anchor.create(address):
                    self.precedes_anchor = any(map(symfile.is_shared_dwarf, gdb.objfiles()))
        self.note_code(header)

    def note_code(self, header: symfile.Header | None) -> None:
        """With no header, for code that may be anywhere."""
        shared_code.note_code(*((header.start, header.end) if header else (0, 1)))
        self.mark_shared_code()

    def arm(self, registrar: Registrar) -> None:
        if registrar.is_present():
            self.registrars[registrar.control] = registrar
            registrar.arm(lambda: self.on_consult(registrar), lambda: self.on_hook(registrar))

    def drop_registrars(self) -> None:
        if self.is_catching_up:
            return
        for registrar in self.registrars.values():
            registrar.disarm()
        self.may_lack_symfiles |= self.has_let_defer
        self.registrars.clear()

    def is_live(self) -> bool:
        return bool(self.registrars) and all(each.is_present() for each in self.registrars.values())

    def check_registrars(self) -> None:
        if self.registrars and not self.is_live():
            self.drop_registrars()

    def ask_for_all(self) -> None:
        for registrar in self.registrars.values():
            if registrar["in_round"]:
                registrar.ask_for_all()

    def stop_deferring(self) -> None:
        """Until the library has consulted us again."""
        for registrar in self.registrars.values():
            if registrar["policy"] > policy.TELL_ALL:
                registrar["policy"] = policy.UNDECIDED
        self.ask_for_all()

    def keep_if_held(self, address: int) -> bool:
        kept_any, keeps = holds.keeps_any(), holds.must_keep(address)
        if keeps and not kept_any and frame_holds.objfiles():
            self.stop_deferring()
        return keeps

    def on_consult(self, registrar: Registrar) -> bool:
        """This and `on_hook` return whether the program must stop."""
        if registrar["copy_size"]:
            registrar.serve_patch()
            return False
        if registrar["override"]:
            return self.on_override(registrar.override())
        if registrar["may_keep"]:
            file = symfile.at(registrar["may_keep"])
            registrar.keep_if(self.keep_if_held)
            return returns.must_stop_for_symfile(file, True)
        own = {trap.number for each in self.registrars.values() for trap in each.traps}
        decision = policy.decide(own, self.awaits_reset)
        if self.in_background and not decision.reason:
            decision = decision._replace(
                policy=policy.TELL_ALL, reason="the program runs in the background"
            )
        if decision.reason:
            self.say_once(f"telling GDB of each function at once, as {decision.reason}.")
        self.awaited = {point.number for point in gdb.breakpoints() if waiting.is_wanted(point)}
        self.has_let_defer |= decision.policy > policy.TELL_ALL
        registrar.answer(decision)
        return False

    def on_hook(self, registrar: Registrar) -> bool:
        if not self.awaits_reset:
            anchor.remove_empty_files(running.execute)
        locations.retain()
        event, has_functions = registrar.event(), bool(registrar["may_keep"])
        if event.action == UNREGISTER:
            global_names.note_reset()
        stands, file = registrar.filter_event(event, self.keep_if_held), symfile.at(event.symfile)
        if stands and event.action == REGISTER and file and file.header.end:
            self.note_code(file.header)  # before the re-set that plants breakpoints there
        return event.action == UNREGISTER and returns.must_stop_for_symfile(file, has_functions)

    def on_override(self, image: overrides.Image) -> bool:
        must_stop = False
        if not image.function:
            must_stop = returns.must_stop_for_code(overrides.retired_code())
            overrides.retire(image.output, range(1))
        elif not image.address:
            overrides.retire(image.output, range(image.function, image.function + image.size))
        if image.address:
            locations.retain()
            self.note_code(None)
            with self.writing_files():
                overrides.add(image)
        if not image.function:
            if anchor.may_remove(running.execute):
                overrides.remove_retired(running.execute)
            else:
                overrides.let_retired_linger()
                locations.retain()
                anchor.reset_breakpoints()  # as removing them would have
            self.repair_breakpoints()
        for registrar in self.registrars.values():
            registrar.note_overrides()
        return must_stop

    # Breakpoints ----------------------------------------------------------------------------------

    def repair_breakpoints(self) -> None:
        """For the time after a re-set."""
        locations.validate_conditions()
        global_names.note_reset()
        waiting.enable_again()
        for point in gdb.breakpoints():
            locations.check(point)
        if not self.is_catching_up and self.awaits_stop:
            addresses.check_dprintfs()

    def part_expressions_from(self, objfile: gdb.Objfile, has_process: bool) -> None:
        """For a symfile that is going. Once the process has ended, GDB can read no other."""
        watches.note_freed(objfile, has_process and not self.is_catching_up)
        if not self.is_catching_up and global_names.note_freed(objfile, has_process):
            if self.is_live() and global_names.need_all_symfiles():
                self.stop_deferring()
            if not anchor.owns(objfile):  # removing one of those re-sets anyway
                anchor.reset_breakpoints()

    def on_breakpoint(self, point: gdb.Breakpoint) -> None:
        if point.type not in targets.CODE_TYPES or not point.visible:
            return
        if not waiting.note_change(point) or self.is_catching_up:
            return
        locations.check(point)
        if not self.registrars or not point.enabled or not running.has_running_thread():
            return
        deciding = self.has_let_defer and any(
            each["policy"] > policy.TELL_ALL for each in self.registrars.values()
        )
        if deciding and point.number not in self.awaited:
            self.catch_up_while_running()
        elif deciding and policy.is_against_deferring(point):  # a pending one had no condition
            self.stop_deferring()

    def mark_shared_code(self, _: Any = None) -> None:
        if not self.is_catching_up:  # a command would run those of the breakpoint too early
            shared_code.update_regions()

    # Catching up ----------------------------------------------------------------------------------

    @contextlib.contextmanager
    def catching_up(self) -> Iterator[None]:
        before, self.is_catching_up = self.is_catching_up, True
        try:
            yield
        finally:
            self.is_catching_up = before

    def read_symfiles(self, run: running.Runner, all_again: bool) -> None:
        with self.catching_up():
            if all_again:
                with waiting.changing(), watches.set_aside(), holds.rereading():
                    reader.reread_symfiles(run)
                    holds.expand_duplicates(self.spans)
                    global_names.note_all_read_again()
                self.precedes_anchor = False
            else:
                reader.read_new_symfiles(run)
        self.may_lack_symfiles = False
        for registrar in self.registrars.values():
            registrar.start_epoch()
        self.repair_breakpoints()

    def catch_up(self, run: running.Runner) -> None:
        registrars = self.registrars.values()
        is_behind = self.may_lack_symfiles or any(each["anything_hidden"] for each in registrars)
        is_stale = (
            (self.precedes_anchor and not inlined.is_before_a_call())
            or overrides.exist()
            or holds.shows_freed_code(is_behind)
        )
        self.is_reload_postponed = is_stale and not _may_reload(run)
        if self.is_reload_postponed:
            if holds.keeps_any():  # overrides show all new code, and catching up deletes displays
                return
            is_stale = False
        if is_stale or is_behind:
            before, selected = text.position(), gdb.selected_frame()
            level = selected.level()
            self.read_symfiles(run, is_stale)
            if level and selected.is_valid():  # an inlined call may have been entered below it
                level = selected.level()
            # GDB has printed the stop already, from what it knew then. Even if that was right, it
            # has now lost the current source line, which `list` and `break LINE` go by.
            run(f"select-frame level {running.number(level)}")
            run("frame", text.position() != before)
            self.has_freed_lines = False

    def catch_up_while_running(self) -> None:
        if all([registrar.freeze() for registrar in self.registrars.values()]):
            self.read_symfiles(running.execute, False)

    # GDB's events ---------------------------------------------------------------------------------

    def note_stop(self, run: running.Runner, has_user: bool = True) -> None:
        self.check_recording()
        self.has_user = has_user
        self.awaits_stop = self.in_background = self.has_forked = False
        policy.note_stop()
        shared_code.note_stop()
        self.check_registrars()
        if self.awaits_reset and self.registrars:  # or showing a breakpoint could crash GDB
            locations.retain()
            anchor.reset_breakpoints()
            self.repair_breakpoints()
        if not running.has_running_thread():
            self.catch_up(run)
            self.has_let_defer = False
        # After a silent stop, GDB 13 to 17 still point to the line that they showed last.
        if self.has_freed_lines and names.has_frame():
            run("frame")
            self.has_freed_lines = False
        anchor.restore_displays(run)
        for registrar in self.registrars.values():
            registrar.ask_again(has_user)
            if gdb.parameter("non-stop"):
                registrar.repeat_event_if_at(gdb.newest_frame().pc())
        if self.registrars:
            holds.expand_duplicates(self.spans)
            holds.note_stop()

    def check_recording(self) -> None:
        if self.registrars and gdb.current_recording():
            self.drop_registrars()
            self.may_lack_symfiles = False

    def on_stop(self, event: gdb.StopEvent) -> None:
        self.note_stop(running.at_a_stop, not running.goes_on_by_itself(event))

    def on_resume(self, _: Any) -> None:
        self.awaits_stop = True
        self.check_recording()

    def on_call(self, event: Any) -> None:
        has_begun = isinstance(event, gdb.InferiorCallPreEvent)
        running.note_call(has_begun)
        if has_begun:
            holds.note_call()
        self.on_resume(None)
        with contextlib.suppress(gdb.error):  # the call may have ended the process
            thread = running.selected_thread()
            is_in_condition = bool(thread and thread.is_running())
            for registrar in self.registrars.values():
                registrar.ask_again(self.has_user and not is_in_condition)

    def on_prompt(self) -> None:
        self.mark_shared_code()
        frame_holds.forget_loops()
        running.forget_calls()
        self.in_background = running.has_running_thread()
        holds.note_prompt(self.in_background)
        # GDB reports no stop after a call, nor if Ctrl-C interrupts it while it prints one.
        thread = running.selected_thread()
        if thread and not self.in_background and (
            self.awaits_stop or not self.has_user
            or (self.is_reload_postponed and _may_reload(running.execute))
        ):
            with contextlib.ExitStack() as stack:
                if self.has_freed_lines or holds.keeps_any() or overrides.exist():
                    stack.enter_context(anchor.keeping_current_line(running.execute))
                self.note_stop(running.execute)
        if not thread or thread.is_stopped():
            anchor.restore_displays(running.execute)

    def on_new_objfile(self, event: gdb.NewObjFileEvent) -> None:
        self.awaits_reset = False
        locations.retain()
        if not symfile.symfile_address(event.new_objfile):
            self.check_registrars()
            return
        if not self.registrars:  # the library registers a file of its own before any function
            self.note_code(None)
        self.adopt(event.new_objfile)
        if not self.is_catching_up:
            self.repair_breakpoints()

    def on_free_objfile(self, event: gdb.FreeObjFileEvent) -> None:
        address = symfile.symfile_address(event.objfile)
        holds.note_freed(address or 0)
        locations.retain()
        span = self.spans.pop(address or 0, None)
        named = self.name_spans.pop(address or 0, None) or span
        if named:
            locations.part_from(*named)
        self.has_freed_lines |= bool(address) and not self.is_catching_up
        # After `detach`, GDB 14 to 18 may still read the process, but it has no thread.
        has_thread = bool(running.selected_thread())
        is_readable = has_thread and bool(address and symfile.header_at(address))
        self.awaits_reset |= is_readable
        if span and has_thread and self.registrars and not self.is_catching_up:
            locations.read_conditions_again(*span)
        if overrides.is_generated(event.objfile):
            has_process = is_readable or (has_thread and self.is_live())
            self.part_expressions_from(event.objfile, has_process)
        # After a dlclose, GDB 18 would try to put our breakpoints back, and stop the program.
        name = text.or_unreadable(lambda: event.objfile.username)
        for registrar in list(self.registrars.values()):
            if registrar.library and registrar.library == name:
                self.registrars.pop(registrar.control).disarm()

    def on_clear_objfiles(self, _: Any) -> None:
        if self.is_catching_up or anchor.is_removing:
            return
        had_registrars = bool(self.registrars)
        shared_code.forget()
        self.check_registrars()
        # At an exec, GDB 13 to 18 drop ELF symfiles but keep those that came through a reader.
        if had_registrars and not self.registrars and _can_be_armed():
            overrides.remove(running.ignoring_errors)  # GDB cannot plant its breakpoints yet
            reader.reload(running.execute)
            self.may_lack_symfiles = False

    def on_new_inferior(self, _: Any) -> None:
        if self.is_catching_up:
            return
        # GDB 13 to 18 crash on listing a command's breakpoint once its thread is gone.
        self.has_forked |= self.awaits_stop and holds.has_momentary_breakpoint()
        self.may_lack_symfiles |= overrides.exist()
        overrides.remove(running.execute)
        self.drop_registrars()

    def on_exited(self, _: Any) -> None:
        self.drop_registrars()
        self.has_let_defer = self.may_lack_symfiles = self.in_background = False
        self.has_user, self.is_reload_postponed = True, False
        policy.note_stop()
        holds.forget()
        overrides.remove(running.execute)
        locations.forget()
        addresses.forget()
        shared_code.forget()


_session: _Session | None = None


def start() -> None:
    frame = gdb.selected_frame() if names.has_frame() else None
    _start()
    if frame and frame.is_valid():  # loading a reader or a symbol file selects the innermost
        frame.select()


def _start() -> None:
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
    frame_filter.install()
    perf_commands.define(session.catching_up)
    jvm.define()
    policy.define_hooks()

    interrupts.install()
    interrupts.connect(
        (gdb.events.new_objfile, session.on_new_objfile),
        (gdb.events.free_objfile, session.on_free_objfile),
        (gdb.events.clear_objfiles, session.on_clear_objfiles),
        (gdb.events.new_inferior, session.on_new_inferior),
        (gdb.events.exited, session.on_exited),
        (gdb.events.stop, returns.on_stop),
        (gdb.events.stop, watches.on_stop),
        (gdb.events.stop, session.on_stop),
        (gdb.events.cont, session.on_resume),
        (gdb.events.inferior_call, session.on_call),
        (gdb.events.before_prompt, session.on_prompt),
        (gdb.events.breakpoint_created, session.mark_shared_code),
        (gdb.events.breakpoint_created, session.on_breakpoint),
        (gdb.events.breakpoint_modified, session.on_breakpoint),
        (gdb.events.breakpoint_created, returns.on_created),
        (gdb.events.breakpoint_created, frame_holds.on_created),
        (gdb.events.breakpoint_created, global_names.on_modified),
        (gdb.events.breakpoint_modified, global_names.on_modified),
        (gdb.events.breakpoint_created, conditions.on_modified),
        (gdb.events.breakpoint_modified, conditions.on_modified),
        (gdb.events.breakpoint_created, watches.on_created),
        (gdb.events.breakpoint_modified, watches.on_modified),
    )
    for point in gdb.breakpoints():
        waiting.note_change(point)
        conditions.on_modified(point)
        global_names.on_modified(point)
        frame_holds.adopt(point)
        watches.adopt(point)
    for objfile in gdb.objfiles():
        session.adopt(objfile)
    if session.registrars and not running.has_running_thread():
        session.note_stop(running.execute)
