"""A thread's shadow stack, replayed from its trace, and the check of a backtrace against it."""

from faults import DAMAGE, WRONG_FRAME, Fault
from world import ENTER, INLINED, RETURN


class Activation:
    def __init__(self, function, n, depth):
        self.function = function
        self.n = n  # None until its first statement is in the trace
        self.depth = depth
        self.statement = 0
        self.stopped_in = None  # the statement in which GDB last showed it as the innermost
        self.in_call = False  # GDB has called a function from here
        self.returned = False
        self.frame = None  # in the last backtrace

    @property
    def kind(self):
        return self.function.kinds[self.statement]

    @property
    def has_variables(self):
        return not self.returned and self.kind not in (ENTER, RETURN)

    @property
    def total(self):
        return self.function.total(self.n, self.statement)

    def __str__(self):
        return f"{self.function.name}(n={self.n}) at line {self.function.line(self.statement)}"


class Stack:
    def __init__(self, world, index, functions, way):
        self.world = world
        self.index = index
        self.functions = functions
        self.way = way
        self.activations = []
        self.last_returned = None
        self.replayed = 0
        self.frames = []
        self.here = None  # the activation that holds the pc

    @property
    def pc(self):
        return self.frames[0].pc

    @property
    def at_statement(self):
        """Whether the thread is at the first instruction of a generated statement."""
        return self.here and self.pc == self.world.address(self.here.function, self.here.statement)

    def push(self, function, n):
        self.activations.append(Activation(function, n, len(self.activations) + 1))

    def replay(self):
        """Yields an activation at each statement that it began and was not stopped in."""
        thread = self.world.thread[self.index]
        entries = thread.trace[self.replayed:thread.length]
        self.replayed += len(entries)
        for entry in entries:
            function = self.functions[entry.function]
            if entry.statement == 0 and not (self.activations and self.activations[-1].n is None):
                self.push(function, entry.n)
            if not self.activations or self.activations[-1].function is not function:
                raise Fault(DAMAGE, f"{function.name} ran without being called")
            top = self.activations[-1]
            top.n, top.statement = entry.n, entry.statement
            if top.stopped_in != entry.statement:
                yield top
            if top.kind == RETURN:
                top.returned = True
                self.last_returned = self.activations.pop()

    def place(self, frames):
        """Finds `here` from the pc, which at either end of a function the trace lags or leads."""
        self.frames = frames
        self.here = None
        if not frames:
            raise Fault(WRONG_FRAME, f"thread {self.index} has no backtrace")
        if not self.world.is_generated(self.pc):
            return
        place = self.world.locate(self.pc)
        if not place:
            raise Fault(DAMAGE, f"thread {self.index} is at {self.pc:#x}, in no running function")
        function, statement = self.functions[place[0]], place[1]
        code = self.world.code[function.index]
        traced = self.pc - code.address >= code.statements[statement].traced
        if function.kinds[statement] == RETURN and traced:
            self.here = self.last_returned
        else:
            if statement == 0 and not (self.activations and self.activations[-1].n is None):
                self.push(function, None)
            self.here = self.activations[-1] if self.activations else None
        if not self.here or self.here.function is not function:
            raise Fault(DAMAGE, f"thread {self.index} is in {function.name} without a call")
        self.here.statement = self.here.stopped_in = statement

    def check_backtrace(self):
        expected = self.activations + [self.here] * bool(self.here and self.here.returned)
        frames = [frame for frame in self.frames if self.world.is_generated(frame.pc)]
        inner = None
        for activation in reversed(expected):
            self.check_activation(activation, frames, inner)
            inner = activation.frame.pc
            self.check_caller(activation)
        names = [frame.name for frame in self.frames]
        base = "background" if self.index else "main"
        if frames or base not in names or (expected and "run_something" not in names):
            raise Fault(WRONG_FRAME, f"thread {self.index} should end in {base}: {names}", inner)

    def check_caller(self, activation):
        """GDB can find the right frames again after some wrong ones. A generated caller has its
        own check."""
        callers = self.frames[activation.frame.level + 1:]
        if callers and callers[0].name == "??" and not self.world.locate(callers[0].pc):
            raise Fault(WRONG_FRAME, f"{activation} has an unknown caller", activation.frame.pc)

    def check_activation(self, activation, frames, inner):
        """Takes its frames off the front of `frames`. `inner` is the pc of its callee."""
        function, statement = activation.function, activation.statement
        if not frames or self.world.locate(frames[0].pc) != (function.index, statement):
            raise Fault(WRONG_FRAME, f"{activation} is missing from thread {self.index}", inner)
        pc = frames[0].pc
        expected = [(function.name, function.line(statement))]
        # An override is DWARF, so it shows an inlined call under the reader too.
        is_overridden = self.way.script and (frames[0].name == function.inlined_name
                                             or frames[0].line == function.first_line + statement)
        if activation.kind == INLINED and (self.way.variables or is_overridden):
            expected = [(function.inlined_name, function.line(statement)),
                        (function.name, function.first_line + statement)]
            # At its first instruction, GDB may show an inlined call as not yet entered.
            if pc == self.world.address(function, statement) and frames[0].name == function.name:
                del expected[0]
        for name, line in expected:
            frame = frames.pop(0) if frames else None
            if not frame or (frame.pc, frame.name) != (pc, name) or (
                    self.way.lines and (frame.file, frame.line) != (function.file, line)):
                raise Fault(WRONG_FRAME, f"expected {name} at {function.file}:{line}, "
                            f"got {frame and frame[2:]} at {pc:#x}", pc)
        activation.frame = frame
