"""The life of one run: GDB, the processes that it debugs, and how they start, stop and end."""

import os
import re
import subprocess

from debugger import Cli, Mi
from faults import DAMAGE, FALSE_STOP, HANG, Fault
from oracle import Oracle
from world import World

PLENTY = 200  # fuel for any one command to reach its goal


class Session:
    def __init__(self, plan, setup, folder):
        self.plan = plan
        self.random = plan.random
        self.setup = setup
        self.folder = folder
        self.environment = {**setup.environment, "JITSYM": plan.way.output}
        if plan.interface == "cli":
            self.gdb = Cli(setup.gdb, self.environment, setup.timeout)
        else:
            self.gdb = Mi(setup.gdb, self.environment, setup.timeout, plan.interface != "mi",
                          plan.non_stop)
        self.oracle = Oracle(self.gdb, plan.functions, plan.way)
        self.world = None
        self.processes = 0
        self.child = None
        self.attached = self.has_loaded = False

    def close(self):
        self.gdb.close()  # a program that GDB started dies with it
        if self.child:
            self.child.kill()
            self.child.wait()

    def load(self):
        if self.has_loaded:
            return
        self.has_loaded = True
        if self.plan.way.reader:
            self.gdb.console(f"jit-reader-load {self.setup.reader}")
        if self.plan.way.script:
            self.gdb.console(f"source {self.setup.script}")

    def prepare(self):
        self.gdb.greet()
        if not self.plan.loads_late:
            self.load()
        self.gdb.console(f"file {self.setup.fixture}")
        self.gdb.console("break out_of_fuel")

    def new_world(self):
        self.processes += 1
        path = os.path.join(self.folder, f"world{self.processes}")
        plan = self.plan
        self.world = World.create(
            path, plan.functions, seed=plan.seed * 8 + self.processes, population=plan.population,
            threads=plan.threads, background_runs_code=plan.background_runs_code, debugged=True,
            sources=os.fsencode(self.setup.sources))
        self.oracle.begin_process(self.world)
        return path

    def give_fuel(self, stack=None):
        """For a `continue`, or for a command that takes the thread of `stack` somewhere."""
        self.world.give_fuel(0, self.random.randint(1, 14))
        self.world.give_fuel(1, self.random.choice([0, 1, 2, 4]))
        self.world.stop_when_dry = not (stack and stack.index)
        if stack:
            self.world.give_fuel(stack.index, PLENTY)

    def wait(self, goal=None):
        try:
            return self.gdb.wait()
        except Fault as fault:
            if fault.kind == HANG:  # a thread that has missed its stop waits for fuel
                self.oracle.check_health()
                self.oracle.check_nothing_missed(goal, {})
            raise

    def resume(self, command, argument="", level=0, goal=None):
        """Returns the text of the stop, and whether it is the goal's."""
        self.give_fuel(goal and goal.stack)
        self.gdb.resume(command, argument, level)
        text = self.wait(goal)
        self.load()
        return text, self.oracle.judge(text, goal)

    def run(self):
        self.gdb.console(f"set args {self.new_world()}")
        self.attached = False
        self.resume("run")

    def spawn(self):
        path = self.new_world()
        self.child = subprocess.Popen([self.setup.fixture, path], env=self.environment,
                                      stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        self.run_alone()

    def is_alive(self):
        try:
            with open(f"/proc/{self.world.thread[0].id or self.child.pid}/stat") as stat:
                return stat.read().rpartition(")")[2].split()[0] not in "ZX"
        except (FileNotFoundError, ProcessLookupError):
            return False

    def wait_alone(self, condition):
        self.gdb.poll(lambda: condition() or not self.is_alive())
        self.oracle.check_health()
        if not condition():
            raise Fault(DAMAGE, "the program died with no debugger")

    def run_alone(self):
        """With no debugger, the program also looks for traps that one has left behind."""
        world, main = self.world, self.world.thread[0]
        world.stop_when_dry = world.debugged = False
        world.give_fuel(0, self.random.randint(2, 20))
        self.wait_alone(lambda: main.used >= main.allowed)
        world.debugged = True

    def attach(self):
        self.world.give_fuel(1, self.random.randint(0, 6))
        self.oracle.check_health(self.gdb.attach(self.world.thread[0].id))
        self.load()
        self.attached = True
        self.oracle.catch_up()
        self.oracle.look()
        versions = {number: self.world.version(breakpoint.function)
                    for number, breakpoint in self.oracle.breakpoints.items()}
        self.oracle.follow_breakpoints(self.gdb.breakpoints(), versions)

    def detach(self):
        self.world.stop_when_dry = False
        self.gdb.detach()
        for breakpoint in self.oracle.breakpoints.values():
            breakpoint.version = 0  # GDB has forgotten every function

    def interrupt(self):
        """Continues, and presses Ctrl-C once the program has come some way."""
        gdb, main = self.gdb, self.world.thread[0]
        self.give_fuel()
        self.world.stop_when_dry = False
        moment = self.random.randint(main.used + 1, main.allowed)
        impatient = self.random.random() < 0.3 and self.plan.interface == "cli"
        gdb.resume("continue")
        gdb.poll(lambda: main.used >= moment or gdb.has_stopped())
        if not gdb.has_stopped():
            # A terminal signals the program if GDB started it there, and otherwise GDB.
            # An IDE always signals the program, since under MI GDB can swallow the signal.
            gdb.interrupt(None if self.attached and self.plan.interface == "cli" else main.id)
            self.oracle.interrupts += 1
            if impatient:
                # Once more, while GDB and the script are dealing with the stop.
                gdb.poll(lambda: "SIGINT" in gdb.unread or gdb.has_stopped())
                gdb.interrupt(None)
                self.oracle.interrupts += 1
        text = self.wait()
        gdb.settle()
        # If Ctrl-C cuts short the report of a stop, GDB selects the earlier thread again.
        reported = re.search(r"(?m)^Thread (\d+) .*Quit$", text)
        if reported:
            gdb.console(f"thread {reported[1]}")
        self.oracle.judge(text)

    def finish(self):
        """Lets the program end, which makes it check all its code."""
        self.gdb.console("delete")
        calls = sum(a.in_call for stack in self.oracle.stacks for a in stack.activations)
        self.world.quit = True
        for _ in range(calls + self.oracle.interrupts + 1):
            self.gdb.resume("continue")
            text = self.gdb.wait()
            self.oracle.check_health(text)
            if re.search(r"exited.normally", text):
                break
        if not self.world.finished:
            raise Fault(FALSE_STOP if self.is_alive() else DAMAGE, "the program did not end")
        self.gdb.quit()
