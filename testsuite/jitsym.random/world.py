"""What the JIT knows: the memory that it shares with the driver. restless.h has the same layout."""

import mmap
import os
from ctypes import Structure, c_char, c_uint16, c_uint32, c_uint64, sizeof

MAX_FUNCTIONS = 1024
PERMANENT = 3
HOT = 12
FILES = 4
LINES_EACH = 16
INLINED_LINE = 14
ARENA_SIZE = 1 << 22
ENTER, PLAIN, HOOK, INLINED, PICK, CALL, CHECK, RETURN = range(8)


def words(names):
    return [(name, c_uint32) for name in names.split()]


class Statement(Structure):
    _fields_ = words("kind addend start traced")


class Code(Structure):
    _fields_ = [("address", c_uint64), *words("size version count pins is_shadowed"),
                ("statements", Statement * 12)]


class Entry(Structure):
    _fields_ = [("function", c_uint16), ("statement", c_uint16), ("n", c_uint32)]


class Thread(Structure):
    _fields_ = [*words("length id"), ("trace", Entry * (1 << 16)), *words("used allowed")]


class Hole(Structure):
    _fields_ = [("address", c_uint64), ("size", c_uint64), *words("function slid")]


class World(Structure):
    _fields_ = [*words("seed functions population threads background_runs_code"),
                *words("ready stop_when_dry debugged quit changing sliding patching"),
                *words("finished hole_count"),
                ("arena", c_uint64), ("sources", c_char * 512), ("damage", c_char * 128),
                ("holes", Hole * 4096), ("code", Code * MAX_FUNCTIONS), ("thread", Thread * 2)]

    @classmethod
    def create(cls, path, functions, **settings):
        with open(path, "w+b") as file:
            file.truncate(sizeof(cls))
            world = cls.from_buffer(mmap.mmap(file.fileno(), 0))
        world.functions = len(functions)
        for name, value in settings.items():
            setattr(world, name, value)
        for function, code in zip(functions, world.code):
            code.count = len(function.kinds)
            for statement, kind, addend in zip(code.statements, function.kinds, function.addends):
                statement.kind, statement.addend = kind, addend
        return world

    def is_generated(self, pc):
        return pc is not None and 0 <= pc - self.arena < ARENA_SIZE

    def locate(self, pc):
        """The index of the running function that holds pc, and of the statement; or None."""
        for index, code in enumerate(self.code[:HOT]):
            offset = pc - code.address
            if code.pins + (index < PERMANENT) and 0 <= offset < code.size:
                return index, max(i for i in range(code.count)
                                  if code.statements[i].start <= offset)
        return None

    def address(self, function, statement):
        code = self.code[function.index]
        return code.address + code.statements[statement].start

    def version(self, function):
        return self.code[function.index].version

    def has_been_away(self, function, version):
        """Whether the function was missing at any time since it had that version."""
        return version % 2 == 0 or self.version(function) != version

    def shared_holes(self):
        return self.holes[:self.hole_count]

    def is_shadowed(self, address):
        return any(code.is_shadowed and 0 <= address - code.address < code.size
                   for code in self.code)

    def a_shadowed_address(self):
        return next((code.address for code in self.code if code.is_shadowed), None)

    def is_stale_place(self, function, address):
        """Whether the function was there when it began to leave a shared symfile."""
        code = self.code[function.index]
        starts = [statement.start for statement in code.statements[:code.count]]
        # It may be back in that place, with its lines elsewhere.
        offsets = starts if code.is_shadowed else range(code.size)
        is_there = code.version % 2 and address - code.address in offsets
        return not is_there and any(
            hole.function == function.index and 0 <= address - hole.address < hole.size
            for hole in self.shared_holes())

    def give_fuel(self, thread, amount):
        self.thread[thread].allowed = self.thread[thread].used + amount


class Function:
    """The source of a function: one statement a line, each of which adds to `total`."""

    def __init__(self, index, random):
        self.index = index
        self.name = f"fn{index}"
        self.inlined_name = f"inlined{index}"
        self.file = f"unit{index % FILES}.js"
        self.first_line = index // FILES * LINES_EACH + 1
        parts = [[HOOK], [INLINED], [PICK, CALL, CHECK]] + [[PLAIN]] * random.randrange(3)
        random.shuffle(parts)
        body = [PLAIN] + sum(parts, [])
        self.kinds = [ENTER, *body, RETURN]
        self.addends = [0, *(random.randrange(1, 100) for _ in body), 0]

    def line(self, statement):
        """The line of the statement's code, which for an inlined call is the callee's."""
        return self.first_line + (INLINED_LINE if self.kinds[statement] == INLINED else statement)

    def total(self, n, statement=None):
        """The value of `total` during a statement, or the result."""
        return n + sum(self.addends[:statement])


def write_sources(folder):
    os.makedirs(folder, exist_ok=True)
    for unit in range(FILES):
        with open(os.path.join(folder, f"unit{unit}.js"), "w") as file:
            file.write("statement;\n" * (MAX_FUNCTIONS // FILES * LINES_EACH))
