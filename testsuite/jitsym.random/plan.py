"""The ways of debugging, and what a seed decides before its run begins."""

import random

from world import Function

# The value of JITSYM, and what GDB loads. The baseline gives each function a symfile of its own.
WAYS = {
    "elf": ("gdb", None),
    "reader": ("gdb-reader", "reader"),
    "script": ("gdb", "script"),
    "script-reader": ("gdb-reader", "script"),
    "baseline": ("lldb", None),
}
INTERFACES = {"cli": 9, "mi": 4, "async": 6, "non-stop": 1}  # with their weights


class Way:
    def __init__(self, name, gdb_version):
        self.name = name
        self.output, loads = WAYS[name]
        self.reader = loads == "reader"
        self.script = loads == "script"
        self.variables = self.output != "gdb-reader"  # and inlined frames
        self.gdb_version = gdb_version
        self.lines = self.variables or not (14, 0) <= gdb_version < (16, 3)


class Plan:
    def __init__(self, seed, way, interface=None):
        self.seed = seed
        self.way = way
        self.random = choose = random.Random(seed)
        self.large = seed % 2 == 1  # above the 256 functions at which symfiles begin to merge
        usual = choose.choices(list(INTERFACES), list(INTERFACES.values()))[0]
        self.interface = interface or usual
        self.non_stop = self.interface == "non-stop"
        # A large program takes much longer to start under GDB than to attach to.
        self.attach = choose.random() < (0.88 if self.large else 0.2) and not self.non_stop
        self.threads = 2 if choose.random() < 0.7 or self.non_stop else 1
        # In non-stop mode it never stops, and the trace of a running thread cannot be judged.
        self.background_runs_code = choose.random() < 0.5 and not self.non_stop
        if self.large:
            self.population = choose.randint(300, 700 if self.attach else 320)
        else:
            self.population = choose.randint(14, 40)
        self.functions = [Function(i, choose) for i in range(self.population + 80)]
        self.loads_late = (way.script or way.reader) and choose.random() < 0.2  # at the first stop
        self.actions = choose.randint(15, 25)

    def __str__(self):
        return (f"{self.interface}, {'attach' if self.attach else 'run'}, "
                f"{self.population} functions, {self.threads} thread{'s' * (self.threads > 1)}")
