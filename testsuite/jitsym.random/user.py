"""The user: chooses commands at random, and says what each should do."""

import re

from debugger import DUMMY, fields
from faults import MISSED_STOP, WRONG_FRAME, Fault
from oracle import Breakpoint, Goal, Watchpoint
from world import CALL, ENTER, HOT, INLINED, PERMANENT, RETURN

COUNTS = ["ZERO", "ONE", "TWO", "THREE"]  # the enumerators of generated code
OUT_OF_FUEL = 1  # the number of that breakpoint


class User:
    def __init__(self, session):
        self.session = session
        self.gdb = session.gdb
        self.oracle = session.oracle
        self.plan = session.plan
        self.way = session.plan.way
        self.random = session.random
        self.objects = {}  # the activation of each variable object
        self.restarts = 0
        self.saved_total = None  # in the convenience variable $saved

    @property
    def world(self):
        return self.session.world

    @property
    def stack(self):
        return self.oracle.current

    def play(self):
        self.session.prepare()
        if self.plan.attach:
            self.session.spawn()
            self.session.attach()
        else:
            if self.random.random() < 0.5 and not self.plan.large and not self.plan.loads_late:
                self.set_breakpoint()
            self.session.run()
        self.set_breakpoint()
        for _ in range(self.plan.actions):
            choices = {action: weight for action, weight in self.choices().items() if weight}
            self.random.choices(list(choices), list(choices.values()))[0]()
            self.check_objects()
        self.session.finish()

    def choices(self):
        """The weight of each action; 0 or None where it makes no sense."""
        stack, way, plan = self.stack, self.way, self.plan
        here = stack.here
        variables = way.variables and bool(self.readable())
        in_call = any(a.in_call for s in self.oracle.stacks for a in s.activations)
        may_restart = not in_call and not plan.non_stop and self.restarts < 2
        return {
            self.set_breakpoint: len(self.oracle.breakpoints) < 4 and 10,
            self.change_breakpoint: self.oracle.breakpoints and not self.world.patching and 5,
            self.name_a_type: way.script and way.variables and 2,
            self.go_on: 14,
            self.interrupt: 4,
            self.next: here and way.lines and 12,
            self.step: here and way.lines and 8,
            self.step_instructions: 5 if here else 1,
            self.finish: self.finishable() and (10 if here else 25),
            self.until: here and not here.returned and here.kind != RETURN and 6,
            self.call: stack.at_statement and here.has_variables and not in_call and 10,
            self.watch: variables and len(self.oracle.watchpoints) < 2 and 6,
            self.display: variables and plan.interface == "cli" and 3,
            self.create_object: variables and plan.interface != "cli" and 5,
            self.read_variables: self.readable() and 4,
            self.save_value: variables and 2,
            self.read_saved_value: self.saved_total is not None and 2,
            self.use_last_line: 3,
            self.look_up: not plan.non_stop and not self.world.changing and 4,
            self.reattach: may_restart and 2,
            self.run_again: may_restart and (0.3 if plan.large else 1.5),
        }

    def resume(self, *command, **options):
        text, reached = self.session.resume(*command, **options)
        here = self.stack.here
        shown = re.search(r"(?m)^\d+: .*pair.total\)? = (.*)", text)
        if shown and here and here.has_variables and here.frame.level == 0:
            self.expect("the display", shown[1], here.total, here)
        return text, reached

    def expect(self, what, value, expected, activation=None):
        if value != str(expected):
            raise Fault(WRONG_FRAME, f"{what} in {activation or 'GDB'} should be {expected}: "
                        + value[-200:], activation and self.oracle.place_of(activation))

    # Breakpoints

    def set_breakpoint(self):
        choose, way = self.random, self.way
        if self.world and self.world.patching:  # jitsym/patch.h asks for that
            return
        running = self.stack and self.stack.activations
        if running and choose.random() < 0.4:
            function = choose.choice(running).function
        else:
            function = self.plan.functions[choose.randrange(HOT)]
        # Without the script, a breakpoint at an address would outlive the code.
        has_address = self.world and not self.session.processes - 1 and (
            function.index < PERMANENT
            or (way.script and not self.plan.non_stop and not self.world.changing
                and self.world.version(function) % 2))
        form = choose.choices(["name", "line", "inlined", "address"],
                              [4, 5 * way.lines, way.variables, 2 * bool(has_address)])[0]
        statement = choose.randrange(1, len(function.kinds))
        if form == "name":
            statement, location = 1, function.name
        elif form == "inlined":
            statement, location = function.kinds.index(INLINED), function.inlined_name
        elif form == "address":
            location = f"*{self.world.address(function, statement):#x}"
        else:
            line = function.line(statement)
            if way.variables and choose.random() < 0.5:
                line = function.first_line + statement  # of an inlined call, not of its body
            location = f"{function.file}:{line}"
        n = choose.randrange(4) if choose.random() < 0.4 else None
        breakpoint = Breakpoint(function, statement, form, n, choose.random() < 0.15)
        breakpoint.version = self.world.version(function) if self.world else 0
        number, text = self.gdb.set_breakpoint(location, n is not None and self.condition(form, n),
                                               breakpoint.temporary)
        if not number:
            raise Fault(MISSED_STOP, f"no breakpoint at {location}: {text[-200:]}")
        self.oracle.note_breakpoint(number, breakpoint)

    def condition(self, form, n):
        if not self.way.variables:
            return f"{'$rdi' if form == 'name' else '$rbx'} == {n}"
        # By name, it may be before the prologue.
        cast = [f"((struct Pair *) $sp)->n == {n}"] * (form != "name")
        return self.random.choice([f"n == {n}", f"n == {COUNTS[n]}", *cast])

    def name_a_type(self):
        """In native code, where any symfile may supply it. Without the script, GDB crashes once
        that one has gone, in the baseline too."""
        condition = self.random.choice(["ONE == 1", "sizeof (struct Pair) == 16", ""])
        self.gdb.console(f"condition {OUT_OF_FUEL} {condition}")

    def change_breakpoint(self):
        number, breakpoint = self.random.choice(list(self.oracle.breakpoints.items()))
        # One that GDB gave up on keeps its old address, where `enable` would plant a trap.
        if breakpoint.given_up or breakpoint.ends_with_its_code or (
                breakpoint.enabled and self.random.random() < 0.6):
            self.delete(self.oracle.breakpoints, [number])
        else:
            self.gdb.console(f"{'disable' if breakpoint.enabled else 'enable'} {number}")
            breakpoint.enabled = not breakpoint.enabled

    def delete(self, points, numbers):
        for number in list(numbers):
            self.gdb.console(f"delete {number}")
            del points[number]

    def watch(self):
        activation = self.random.choice(self.readable())
        # GDB crashes on `watch -location` once the function's own symfile has gone.
        may_outlast = self.way.script or activation.function.index < PERMANENT
        by_location = may_outlast and self.random.random() < 0.5
        expression = "-location " * by_location + self.random.choice(["total", "pair.total"])
        if by_location and self.way.script and self.random.random() < 0.5:
            address = self.gdb.evaluate("(long) &pair", activation.frame.level)
            expression = f"((struct Pair *) {address})->total"
        elif not by_location and self.random.random() < 0.3:
            expression += " if n < 4"  # always true
        text = self.gdb.watch(expression, activation.frame.level)
        number = re.search(r"atchpoint (\d+): ", text)
        if not number:
            raise Fault(WRONG_FRAME, f"no watchpoint in {activation}: {text}")
        watchpoint = Watchpoint(activation, by_location, self.plan.threads)
        self.oracle.watchpoints[int(number[1])] = watchpoint
        self.oracle.had_location_watchpoint |= by_location
        if "Hardware" not in text:  # single-stepping through the compiler would take minutes
            self.delete(self.oracle.watchpoints, [int(number[1])])

    # Moving

    def any_level(self):
        return self.random.choice([0, *(each.frame.level for each in self.stack.activations)])

    def go_on(self):
        self.resume("continue", level=self.any_level())

    def interrupt(self):
        self.session.interrupt()

    def step_instructions(self):
        command = self.random.choice(["stepi", "nexti"]) if self.stack.here else "stepi"
        for _ in range(self.random.randint(1, 3)):
            count = self.random.randint(1, 6) if self.plan.interface == "cli" else ""
            goal = Goal(command, self.stack, reached=lambda: True)
            if not self.resume(command, str(count), goal=goal)[1]:
                break

    def line_goal(self, command, depth, may_enter):
        stack, start = self.stack, self.stack.here
        statement, inlined = start.statement, start.kind == INLINED

        def reached():
            here = stack.here
            if not here:  # in a native function that it has called or returned to
                return may_enter or (start.returned and stack.frames[0].name == "run_something")
            if here is start and here.statement == statement:
                return may_enter and inlined  # into the inlined call, without moving
            return stack.at_statement and here.depth <= depth

        def passed(activation):
            return activation.depth <= depth and activation.kind != ENTER

        return Goal(command, stack, reached, passed)

    def next(self):
        here = self.stack.here
        # In another call of the same function, `until` takes an earlier line for a loop.
        may_leave = here.kind in (CALL, RETURN)
        command = "until" if self.random.random() < 0.25 and not may_leave else "next"
        self.resume(command, goal=self.line_goal(command, here.depth, False))

    def step(self):
        here = self.stack.here
        self.resume("step", goal=self.line_goal("step", here.depth + (here.kind == CALL), True))

    def finishable(self):
        """Each generated frame, and the runtime's frame below them: level and activation."""
        stack = self.stack
        levels = [(a.frame.level, a) for a in stack.activations]
        if stack.activations and not stack.here:
            first = next(frame for frame in stack.frames if self.world.is_generated(frame.pc))
            levels += [(first.level - 1, None)] * 3
        dummy = min([frame.level for frame in stack.frames if frame.name == DUMMY] + [1000])
        return [(level, activation) for level, activation in levels if level + 1 < dummy]

    def finish(self):
        stack = self.stack
        level, activation = self.random.choice(self.finishable()[-4:])
        target = stack.frames[level + 1].pc
        depth = activation.depth - 1 if activation else len(stack.activations)
        goal = Goal("finish", stack,
                    lambda: stack.pc == target and len(stack.activations) == depth,
                    lambda a: a.depth <= depth or (a.depth == depth + 1 and a is not activation))
        if self.way.script and activation and self.random.random() < 0.25:
            self.finish_with_python(activation, goal)
            return
        text, reached = self.resume("finish", level=level, goal=goal)
        # A watchpoint that goes out of scope there can take the stop for itself.
        if reached and activation and self.way.variables and "atchpoint" not in text:
            value = re.search(r'Value returned is \$\d+ = (.*)|return-value="(.*?)"', text)
            self.expect("the value returned", value[1] or value[2] if value else "none shown",
                        activation.function.total(activation.n), activation)

    def finish_with_python(self, activation, goal):
        frame = "gdb.newest_frame()" + ".older()" * activation.frame.level
        self.gdb.console(f"python point = gdb.FinishBreakpoint({frame}, internal=True)")
        reached = self.resume("continue", goal=goal)[1]
        if reached and self.way.variables:
            value = self.gdb.console("python print(point.return_value)").split()[-1]
            self.expect("the result", value, activation.function.total(activation.n), activation)
        self.gdb.console("python point.is_valid() and point.delete()")

    def until(self):
        stack, start = self.stack, self.stack.here
        function = start.function
        statement = self.random.randrange(start.statement + 1, len(function.kinds))
        address = self.world.address(function, statement)
        location = (f"{function.file}:{function.line(statement)}" if self.way.lines
                    else f"*{address:#x}")
        command = self.random.choice(["until", "advance"])
        goal = Goal(f"{command} {location}", stack, lambda: stack.pc == address,
                    lambda a: a is start and a.statement >= statement)
        self.resume(command, location, level=start.frame.level, goal=goal)

    def call(self):
        stack, caller = self.stack, self.stack.here
        function = self.plan.functions[self.random.randrange(PERMANENT)]
        n = self.random.randrange(4)
        callee = function.name if self.way.variables else f"((long (*)(long)) {function.name})"
        # GDB keeps a pointer to the last line shown, so that must be of a function that stays.
        self.gdb.console(f"frame {self.any_level()}")
        self.session.give_fuel(stack)
        caller.in_call = True
        text = self.gdb.evaluate(f"{callee}({n})")
        if "will be abandoned" in text:
            self.oracle.judge(text)
            return
        self.oracle.check_health(text)
        self.expect(f"{function.name}({n})", text, function.total(n), caller)
        self.oracle.judge("")
        self.gdb.console(self.random.choice(["list", "info source", "info line 3"]))
        self.gdb.console("frame 0")

    def leave_process(self):
        self.restarts += 1
        self.delete(self.oracle.watchpoints, self.oracle.watchpoints)
        self.objects = dict.fromkeys(self.objects)

    def reattach(self):
        self.leave_process()
        breakpoints = self.oracle.breakpoints
        self.delete(breakpoints, [n for n in breakpoints if breakpoints[n].ends_with_its_code])
        self.session.detach()
        self.session.run_alone()
        self.session.attach()

    def run_again(self):
        self.leave_process()
        breakpoints = self.oracle.breakpoints
        self.delete(breakpoints, [n for n in breakpoints if breakpoints[n].form == "address"])
        self.session.run()

    # Looking

    def readable(self):
        return [activation for activation in self.stack.activations if activation.has_variables]

    def read_variables(self):
        activation = self.random.choice(self.readable())
        values = {"$rbx": activation.n}
        if self.way.variables:
            values = {"n": activation.n, "total": activation.total,
                      "pair": f"{{total = {activation.total}, n = {activation.n}}}"}
        for name, value in values.items():
            if name != "pair" or self.plan.interface == "cli":
                self.expect(name, self.gdb.evaluate(name, activation.frame.level), value,
                            activation)

    def save_value(self):
        activation = self.random.choice(self.readable())
        self.gdb.evaluate("$saved = pair", activation.frame.level)
        self.saved_total = activation.total

    def read_saved_value(self):
        self.expect("$saved.total", self.gdb.evaluate("$saved.total"), self.saved_total)

    def use_last_line(self):
        command = self.random.choice(["list", "list -", "info source", "info line", "info line +1"])
        self.gdb.console(command)

    def display(self):
        level = self.random.choice(self.readable()).frame.level
        cast = self.random.choice(["pair.total", "(long) (pair.total)"])
        for command in f"frame {level}", f"display {cast}", "frame 0":
            self.gdb.console(command)

    def create_object(self):
        activation = self.random.choice(self.readable())
        name = f"object{len(self.objects)}"
        text = self.gdb.in_frame(activation.frame.level, f"-var-create {name} * pair")
        self.expect("the type of pair", fields(text).get("type", text), "struct Pair", activation)
        self.gdb.request(f"-var-list-children {name}")
        self.objects[name] = activation

    def check_objects(self):
        """As an IDE does, it updates them all, even those whose frame is long gone."""
        update = self.gdb.request("-var-update --all-values *") if self.objects else ""
        # One from a shared symfile goes with that. GDB says so, and an IDE then makes it anew.
        for name in re.findall(r'name="(\w+)",in_scope="invalid"', update):
            if self.plan.large and self.world.hole_count:
                self.objects[name] = None
        for name, activation in self.objects.items():
            if activation and activation.has_variables:
                text = self.gdb.request(f"-var-evaluate-expression {name}.total")
                self.expect(name, fields(text).get("value", text), activation.total, activation)

    def look_up(self):
        """GDB must know a function that is on no stack as well."""
        limit = self.random.choice([HOT, len(self.plan.functions)])
        function = self.random.choice([function for function in self.plan.functions[:limit]
                                       if self.world.version(function) % 2])
        address = self.world.address(function, 1)
        text = self.gdb.console(f"info line *{address:#x}")
        line = rf'Line {function.line(1)} of "[^"]*{function.file}"\s+starts at address '
        if not re.search(line * self.way.lines + rf"{address:#x} <{function.name}\+", text):
            raise Fault(WRONG_FRAME, f"{address:#x} is line {function.line(1)} of "
                        f"{function.name}: {text.strip()}", address)
