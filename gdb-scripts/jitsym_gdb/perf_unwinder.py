"""Unwinds the functions of a perf map or jitdump that have no rules, by inference from their code.

Only functions that turn up in a backtrace are analysed, so the file's size does not matter. Where
the analysis has a gap, the frame is left to GDB."""

from __future__ import annotations

import contextlib
import platform
from typing import Any, Callable, NamedTuple

import gdb
import gdb.unwinder

from . import helper, rules, symfile
from .perf_symbols import Symbols

# jitsym_rule_kind
_CFA, _SAVED, _RESTORED, _HELD, _UNDEFINED, _CFA_LOADED, _AS_AT_ENTRY = range(7)


class _Machine(NamedTuple):
    gdb_name: str
    facts: rules.Architecture
    general_registers: int
    frame_pointer: int
    signal_return: bytes


# The helper infers rules only for the machine that it runs on.
_HOST = {
    "x86_64": _Machine("i386:x86-64", rules.X86_64, 16, 6, bytes.fromhex("48c7c00f0000000f05")),
    "aarch64": _Machine("aarch64", rules.AARCH64, 32, 29, bytes.fromhex("681180d2010000d4")),
}.get(platform.machine())


class _Rule(NamedTuple):
    offset: int
    kind: int
    register: int
    value: int
    addend: int = 0


class _FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value
    special: gdb.Value


def _word_at(address: int) -> int:
    return int.from_bytes(symfile.read(address, 8), "little")


def _rules_at(facts: rules.Architecture, all_rules: list[_Rule], offset: int) -> dict[int, _Rule]:
    """By register. The stack pointer has the rule for the CFA."""
    entry = {facts.stack_pointer: _Rule(0, _CFA, facts.stack_pointer, facts.entry_distance)}
    if facts.entry_distance:  # a call has pushed the return address
        entry[facts.return_column] = _Rule(0, _SAVED, facts.return_column, -facts.entry_distance)
    state = dict(entry)
    for rule in all_rules:
        if rule.offset > offset:
            break
        if rule.kind == _AS_AT_ENTRY:
            state = dict(entry)
        elif rule.kind in (_CFA, _CFA_LOADED):
            state[facts.stack_pointer] = rule
        elif rule.kind == _RESTORED:
            state[rule.register] = entry.get(rule.register, rule)
        else:
            state[rule.register] = rule
    return state


class _Place(NamedTuple):
    start: int  # of the function
    rules: dict[int, _Rule] | None
    is_from_v8: bool


class Inferred:
    """What has been learnt of one process's code. Drop it when the files have grown."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._functions: dict[int, list[_Rule]] = {}
        self._places: dict[int, _Place | None] = {}

    def _look_up(self, facts: rules.Architecture, pc: int) -> _Place | None:
        ask, known = self._symbols.helper.ask, self._symbols.known
        for line in ask(helper.FIND, pc):
            start, size, can_be_inferred, is_from_v8 = map(int, line.split())
            if not can_be_inferred or not known or known.may_have_rules(pc):
                break
            if start not in self._functions:
                answer = ask(helper.INFER, 0, symfile.read(start, size))
                self._functions[start] = [_Rule(*map(int, row.split())) for row in answer]
            all_rules = self._functions[start]
            state = _rules_at(facts, all_rules, pc - start) if all_rules else None
            return _Place(start, state, bool(is_from_v8))
        return None

    def at(self, facts: rules.Architecture, pc: int) -> _Place | None:
        if pc not in self._places:
            self._places[pc] = self._look_up(facts, pc)
        return self._places[pc]

    def is_code(self, address: int | None) -> bool:
        known = self._symbols.known
        return address is not None and (
            bool(known and any(address in place for place in known.linked_code))
            or bool(self._symbols.helper.ask(helper.FIND, address))
        )


def _register(frame: Any, name: str) -> int:
    return int(frame.read_register(name)) % 2**64


def _as_register(frame: Any, name: str, number: int) -> gdb.Value:
    return gdb.Value((number % 2**64).to_bytes(8, "little"), frame.read_register(name).type)


def _callers_registers(machine: _Machine, frame: Any, state: dict[int, _Rule]) -> dict[str, int]:
    """Those that are known, by name."""
    facts = machine.facts
    rule = state[facts.stack_pointer]
    cfa = (_register(frame, facts.registers[rule.register]) + rule.value) % 2**64
    if rule.kind == _CFA_LOADED:
        cfa = _word_at(cfa) + rule.addend
    values = {"sp": cfa}
    general = dict(enumerate(facts.registers[:machine.general_registers]))
    del general[facts.stack_pointer]
    for register, name in [*general.items(), (facts.return_column, "pc")]:
        rule = state.get(register, _Rule(0, _RESTORED, register, 0))
        holder = facts.registers[rule.value if rule.kind == _HELD else register]
        if rule.kind == _SAVED:
            values[name] = _word_at(cfa + rule.value)
        elif rule.kind != _UNDEFINED and not frame.read_register(holder).is_optimized_out:
            values[name] = _register(frame, holder)
    return values


def _from_v8_frame(machine: _Machine, frame: Any, inferred: Inferred) -> dict[str, int]:
    """Some of V8's functions have a callee build their frame, which misleads the analysis. But all
    of them keep the frame pointer."""
    pointer = machine.frame_pointer
    values = _callers_registers(machine, frame, {
        machine.facts.stack_pointer: _Rule(0, _CFA, pointer, 16),
        pointer: _Rule(0, _SAVED, pointer, -16),
        machine.facts.return_column: _Rule(0, _SAVED, machine.facts.return_column, -8),
    })
    is_plausible = values["sp"] > _register(frame, "sp") and inferred.is_code(values["pc"])
    return values if is_plausible else {}


class _Inner(NamedTuple):
    """The frame that GDB asked about last. It asks about each in turn, but not about the one that
    it makes up for a call from an expression."""

    level: int
    pc: int
    lifted_to: int = 0


class _Unwinder(gdb.unwinder.Unwinder):
    def __init__(self, machine: _Machine, current: Callable[[], Inferred | None]) -> None:
        super().__init__("jitsym-perf-files")
        self._machine = machine
        self._current = current
        self._latest = _Inner(-2, 0)
        self._lifted: dict[tuple[int, int], int] = {}

    def _is_signal_return(self, pc: int) -> bool:
        code = self._machine.signal_return
        with contextlib.suppress(gdb.error):
            return symfile.read(pc, len(code)) == code
        return False

    def _identify(self, frame: Any, cfa: int, start: int, inner: _Inner | None) -> _FrameId:
        """GDB ends a backtrace at a frame that lies below its callee, as an Erlang process's stack
        does below that of the C code that it calls. So such frames claim to be level with that
        callee, and go on doing so after the call, for `finish` to know them again."""
        floor = max(_register(frame, "sp"), inner.lifted_to if inner else 0)
        if cfa < floor:
            self._lifted[cfa, start] = floor
        lifted_to = self._lifted.get((cfa, start), 0)
        self._latest = self._latest._replace(lifted_to=lifted_to)
        parts = (lifted_to or cfa, start, cfa)
        return _FrameId(*(_as_register(frame, "sp", part) for part in parts))

    def _unwind(self, inferred: Inferred, frame: Any) -> Any:
        level, pc = frame.level(), _register(frame, "pc")
        inner = self._latest if self._latest.level == level - 1 else None
        self._latest = _Inner(level, pc)
        # A return address may be past the function's end.
        has_called = bool(inner and pc and not self._is_signal_return(inner.pc))
        found = inferred.at(self._machine.facts, pc - has_called)
        if not found:
            return None
        values = _callers_registers(self._machine, frame, found.rules) if found.rules else {}
        if found.is_from_v8 and not inferred.is_code(values.get("pc")):
            values = _from_v8_frame(self._machine, frame, inferred)
        if "pc" not in values:
            return None
        caller = frame.create_unwind_info(self._identify(frame, values["sp"], found.start, inner))
        for name, value in values.items():
            caller.add_saved_register(name, _as_register(frame, name, value))
        return caller

    def __call__(self, frame: Any) -> Any:
        inferred = self._current()
        if inferred and frame.architecture().name() == self._machine.gdb_name:
            with contextlib.suppress(gdb.error, OverflowError, helper.HelperError):
                return self._unwind(inferred, frame)
        return None


def install(current: Callable[[], Inferred | None]) -> None:
    if _HOST:
        gdb.unwinder.register_unwinder(None, _Unwinder(_HOST, current), replace=True)
