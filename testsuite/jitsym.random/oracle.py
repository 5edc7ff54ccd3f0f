"""Judges each stop: it must have a reason, and nothing that ran before it may have had one."""

import re

from faults import AT_INLINED_CALL, DAMAGE, FALSE_STOP, MISSED_STOP, WRONG_FRAME, Fault
from stacks import Stack
from world import INLINED, PERMANENT

HOOK_NAME = "__jit_debug_register_code"


class Breakpoint:
    def __init__(self, function, statement, form, n, temporary):
        self.function = function
        self.statement = statement
        self.form = form  # "name", "inlined", "line" or "address"
        self.n = n  # what its condition asks for, or None
        self.temporary = temporary
        self.enabled = True
        self.given_up = False
        self.version = 0  # of the function, when the breakpoint was last known to be in order

    @property
    def ends_with_its_code(self):
        return self.form == "address" and self.function.index >= PERMANENT

    def is_passed_by(self, activation):
        # By name, it is at the first instruction or the second line, as GDB sees fit.
        if self.form == "name" and activation.stopped_in == 0:
            return False
        return (self.enabled and activation.function is self.function
                and activation.statement == self.statement and self.n in (None, activation.n))

    def explains(self, stack):
        here = stack.here
        if not self.enabled or not stack.at_statement:
            return False
        if here.n is not None and self.n not in (None, here.n):
            return False
        if here.function is self.function:
            return here.statement == self.statement or (self.form == "name" and not here.statement)
        # While a line has no code, GDB takes the next line of the file that has.
        return (self.form == "line" and here.function.file == self.function.file
                and here.function.index > self.function.index
                and stack.world.has_been_away(self.function, self.version))


class Watchpoint:
    """On an activation's `total`, which changes at the end of each statement."""

    def __init__(self, activation, by_location, threads):
        self.activation = activation
        self.by_location = by_location
        # If another thread registers code just as it triggers, GDB takes the new value for the old.
        self.reliable = not by_location or threads == 1
        self.reported = activation.statement

    def is_passed_by(self, activation):
        return self.reliable and activation is self.activation

    def explains(self, stack):
        if stack.here is self.activation and stack.at_statement:
            return stack.here.statement > self.reported
        return self.by_location and self.activation.returned


class Goal:
    """Where a command should take a thread. `passed` is asked of each statement on the way."""

    def __init__(self, name, stack, reached, passed=lambda activation: False):
        self.name = name
        self.stack = stack
        self.reached = reached
        self.passed = passed


class Oracle:
    def __init__(self, gdb, functions, way):
        self.gdb = gdb
        self.functions = functions
        self.way = way
        self.breakpoints = {}
        self.watchpoints = {}
        self.interrupts = 0  # sent and not yet reported
        self.was_interrupted_at_hook = self.stopped_a_slide = self.had_thread_at_hook = False
        self.stale_addresses = self.had_breakpoint = self.had_location_watchpoint = None
        self.fixed_addresses = set()  # of breakpoints by address
        self.world = self.stacks = self.current = None

    def begin_process(self, world):
        self.world = world
        self.stacks = [Stack(world, i, self.functions, self.way) for i in range(world.threads)]
        self.interrupts = 0
        self.stale_addresses = set()  # of breakpoints on functions that had left
        self.had_breakpoint = {point.function.index for point in self.breakpoints.values()}
        self.had_location_watchpoint = False
        for breakpoint in self.breakpoints.values():
            breakpoint.version = 0

    def check_health(self, text=""):
        if self.world.damage:
            raise Fault(DAMAGE, self.world.damage.decode())
        signal = re.search(r'(?:received signal |with signal |signal-name=")(SIG(?!INT)\w+)', text)
        if signal:
            raise Fault(FALSE_STOP if signal[1] == "SIGTRAP" else DAMAGE, signal[1])

    def note_breakpoint(self, number, breakpoint):
        self.breakpoints[number] = breakpoint
        if self.world and not self.way.script:
            self.gdb.breakpoints()
            self.note_locations()

    def note_locations(self):
        for number, address in self.gdb.locations():
            for index, code in enumerate(self.world.code[:len(self.functions)]):
                if 0 <= address - code.address < code.size:
                    self.had_breakpoint.add(index)
            if number in self.breakpoints:
                function = self.breakpoints[number].function
                self.had_breakpoint.add(function.index)
                if self.world.is_stale_place(function, address):
                    self.stale_addresses.add(address)
                if self.breakpoints[number].form == "address":
                    self.fixed_addresses.add(address)

    def catch_up(self):
        """After the program has run alone."""
        for stack in self.stacks:
            for _ in stack.replay():
                pass

    def look(self):
        """Checks the backtrace of each thread that has stopped."""
        current, frames = self.gdb.stacks()
        self.current = None
        for stack in self.stacks:
            thread = self.world.thread[stack.index].id
            if thread == current:
                self.current = stack
            if thread in frames:
                stack.place(frames[thread])
                stack.check_backtrace()
        if not self.current or current not in frames:
            raise Fault(WRONG_FRAME, "GDB has no stopped thread selected")

    def judge(self, text, goal=None):
        """Returns whether the stop is the goal's."""
        self.check_health(text)
        self.stopped_a_slide |= bool(self.world.sliding)
        if re.search(r"\[Inferior \d+ \(.*\) exited|reason=\"exited", text):
            raise Fault(DAMAGE, "the program exited")
        versions = {n: self.world.version(b.function) for n, b in self.breakpoints.items()}
        table = self.gdb.breakpoints()
        if self.world.hole_count and not self.way.script:
            self.note_locations()
        for old, new in re.findall(r"jitsym: watchpoint (\d+) is now (\d+)", self.gdb.output):
            if int(old) in self.watchpoints and int(old) not in table:
                self.watchpoints[int(new)] = self.watchpoints.pop(int(old))
        self.check_nothing_missed(goal, table)
        self.look()
        stack = self.current
        reached = bool(goal and goal.stack is stack and goal.reached())
        if not (self.has_reason(text, table) or reached):
            raise Fault(FALSE_STOP, f"{goal.name if goal else 'continue'} stopped thread "
                        f"{stack.index} in {stack.here or stack.frames[0].name}")
        self.follow_breakpoints(table, versions)
        self.follow_watchpoints(table)
        self.had_thread_at_hook = any(each.frames and each.frames[0].name == HOOK_NAME
                                      for each in self.stacks if each is not stack)
        return reached

    def gdb_gave_up(self, number, table):
        """GDB disables a breakpoint when it finds its function gone, in the baseline too."""
        breakpoint = self.breakpoints.get(number)
        return (breakpoint and breakpoint.enabled and table.get(number) is False
                and self.world.has_been_away(breakpoint.function, breakpoint.version))

    def comes_back(self, breakpoint):
        """Whether the script enables it again when the function is back."""
        return self.way.script and not breakpoint.ends_with_its_code

    def check_nothing_missed(self, goal, table):
        points = [(number, point)
                  for number, point in [*self.breakpoints.items(), *self.watchpoints.items()]
                  if not self.gdb_gave_up(number, table) or self.comes_back(point)]
        for stack in self.stacks:
            for activation in stack.replay():
                for number, point in points:
                    if point.is_passed_by(activation):
                        raise Fault(MISSED_STOP, f"{type(point).__name__.lower()} {number} "
                                    f"did not stop {activation}", self.place_of(activation))
                if goal and goal.stack is stack and goal.passed(activation):
                    raise Fault(MISSED_STOP, f"{goal.name} ran on through {activation}"
                                + AT_INLINED_CALL * self.has_inlined_breakpoint(activation),
                                self.place_of(activation))

    def place_of(self, activation):
        return self.world.address(activation.function, activation.statement)

    def has_inlined_breakpoint(self, activation):
        return activation.kind == INLINED and any(
            point.enabled and (point.function, point.statement)
            == (activation.function, activation.statement) for point in self.breakpoints.values())

    def has_reason(self, text, table):
        stack = self.current
        reasons = [point.explains(stack)
                   for point in [*self.breakpoints.values(), *self.watchpoints.values()]]
        reasons.append(stack.frames[0].name == "out_of_fuel")
        reasons += [watchpoint.activation.returned and number not in table
                    for number, watchpoint in self.watchpoints.items()]
        if self.interrupts and re.search(r'signal SIGINT|signal-name="(SIGINT|0)"', text):
            self.interrupts -= 1
            self.was_interrupted_at_hook |= stack.frames[0].name == HOOK_NAME
            reasons.append(True)
        if stack.here and stack.here.in_call:  # GDB stops when a call of its own returns
            stack.here.in_call = False
            reasons.append(True)
        return any(reasons)

    def follow_breakpoints(self, table, versions):
        for number, breakpoint in list(self.breakpoints.items()):
            if number not in table and breakpoint.temporary and breakpoint.explains(self.current):
                del self.breakpoints[number]
            elif self.gdb_gave_up(number, table):
                breakpoint.enabled, breakpoint.given_up = self.comes_back(breakpoint), True
            elif table.get(number) != breakpoint.enabled:
                raise Fault(MISSED_STOP, f"breakpoint {number} was disabled or deleted, "
                            f"though {breakpoint.function.name} stayed")
            else:
                breakpoint.version = versions[number]

    def follow_watchpoints(self, table):
        for number, watchpoint in list(self.watchpoints.items()):
            activation = watchpoint.activation
            if activation.returned:
                # Its stack slot now belongs to others.
                if number in table:
                    self.gdb.console(f"delete {number}")
                del self.watchpoints[number]
            elif not table.get(number):
                # GDB deletes it if it cannot unwind to its frame, through any code at all.
                raise Fault(MISSED_STOP, f"watchpoint {number} is gone, but {activation} is not",
                            self.world.a_shadowed_address())
            elif not watchpoint.by_location and activation not in self.current.activations:
                # If another thread is resumed, GDB can take it to be out of scope at the next
                # change of symbols, in the baseline too.
                self.gdb.console(f"delete {number}")
                del self.watchpoints[number]
            elif self.current.here is activation:
                watchpoint.reported = activation.statement
