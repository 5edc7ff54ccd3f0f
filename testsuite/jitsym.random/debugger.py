"""One GDB on pipes, with the same methods for its command line and for MI."""

import os
import re
import select
import signal
import subprocess
import time
from collections import namedtuple

from faults import AFTER_CTRL_C, CRASH, EXCEPTION, HANG, Fault

SETTINGS = [
    "debuginfod enabled off", "debug-file-directory", "auto-load off", "height 0", "width 0",
    "confirm off", "editing off", "style enabled off", "startup-with-shell off",
    "breakpoint pending on", "print thread-events off",
]
DUMMY = "<function called from gdb>"
Frame = namedtuple("Frame", "level pc name file line")


def make_frame(level, pc, name, file, line):
    return Frame(int(level), int(pc, 16) if pc and name != DUMMY else None, name,
                 file and os.path.basename(file), line and int(line))


class Debugger:
    """A method that resumes the program returns at once; `wait` then gives the stop's text."""

    def __init__(self, command, environment, timeout, options):
        for setting in SETTINGS:
            options += ["-iex", f"set {setting}"]
        for problem in "internal-error", "internal-warning":
            options += ["-iex", f"maint set {problem} quit yes",
                        "-iex", f"maint set {problem} corefile no"]
        # Freed memory is overwritten at once, so that GDB crashes if it uses any.
        strict = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
        self.process = subprocess.Popen(
            [*command, "-nx", "-q", *options], env={**environment, **strict},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0,
            start_new_session=True)
        self.timeout = timeout
        self.log = []
        self.resumed_at = 0  # in the log
        self.output = self.unread = ""
        self.last_command = "startup"

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()

    def quit(self):
        self.send(self.QUIT)
        while select.select([self.process.stdout], [], [], self.timeout)[0]:
            text = os.read(self.process.stdout.fileno(), 65536).decode(errors="replace")
            self.log.append(text)
            if not text:
                break
        else:
            raise Fault(HANG, "GDB does not quit")
        if self.process.wait():
            raise Fault(CRASH, f"GDB quit with status {self.process.returncode}")

    def send(self, line):
        self.log.append(f"\n>>> {line}\n")
        self.last_command = line
        try:
            self.process.stdin.write(line.encode() + b"\n")
        except BrokenPipeError:
            pass  # the next read reports it, with GDB's last words

    def read(self, timeout):
        if not select.select([self.process.stdout], [], [], max(timeout, 0))[0]:
            return
        text = os.read(self.process.stdout.fileno(), 65536).decode(errors="replace")
        self.log.append(text)
        self.output += text
        self.unread += text
        # The program can keep the pipe open after GDB has died.
        if not text or self.process.poll() is not None:
            self.report_death()

    def report_death(self):
        text = "".join(self.log).replace('"\n&"', "")  # MI splits the message
        reason = re.search(r"Fatal signal: [\w ]+|internal-(error|warning): .{0,120}", text)
        detail = reason[0] if reason else "GDB died"
        was_cut_short = "Quit\n" in "".join(self.log[self.resumed_at:])
        # Under `thread apply`, GDB fails to report a segmentation fault.
        if was_cut_short and re.search("Segmentation fault|Recursive internal problem", text):
            detail += AFTER_CTRL_C
        raise Fault(CRASH, f"in `{self.last_command}`: {detail}")

    def poll(self, condition):
        """Reads until the condition holds. It may depend on the program, so it is tried often."""
        deadline = time.monotonic() + self.timeout
        pause = 0.0005
        while not condition():
            if self.process.poll() is not None:
                self.read(0)
                self.report_death()
            if time.monotonic() > deadline:
                raise Fault(HANG, f"in `{self.last_command}`")
            self.read(pause)
            pause = min(pause * 1.2, 0.05)

    def take(self, pattern):
        """All that is unread, up to the end of a match."""
        self.poll(lambda: re.search(pattern, self.unread))
        end = re.search(pattern, self.unread).end()
        text, self.unread = self.unread[:end], self.unread[end:]
        # No event handler can keep GDB from reporting a Ctrl-C that comes just as it is entered.
        exception = re.search(r"Python Exception (?!<class 'KeyboardInterrupt).{0,200}"
                              r"|Traceback \(most.{0,200}", text)
        if exception:
            raise Fault(EXCEPTION, f"in `{self.last_command}`: {exception[0]}")
        return text

    def has_stopped(self):
        return re.search(self.STOPPED, self.unread)

    def interrupt(self, pid):
        self.log.append(f"\n>>> SIGINT to {'the program' if pid else 'GDB'}\n")
        os.kill(pid or self.process.pid, signal.SIGINT)

    def breakpoints(self):
        """Whether each is enabled, by number."""
        self.listing = self.console("info breakpoints")
        rows = re.findall(r"(?m)^(\d+) +[a-z ]+? +(?:keep|del) +([yn])", self.listing)
        return {int(number): enabled == "y" for number, enabled in rows}

    def locations(self):
        """The number and address of each in the latest listing."""
        rows = re.findall(r"(?m)^(\d+)[.\d]* [a-z ]+ (0x\w+)", self.listing)
        return [(int(number), int(address, 16)) for number, address in rows]


class Cli(Debugger):
    PROMPT = "(gdb under test) "
    STOPPED = re.escape(PROMPT)
    QUIT = "quit"

    def __init__(self, command, environment, timeout):
        super().__init__(command, environment, timeout, ["-iex", f"set prompt {self.PROMPT}"])

    def greet(self):
        self.wait()

    def wait(self):
        return self.take(self.STOPPED)[:-len(self.PROMPT)]

    def console(self, command):
        self.send(command)
        return self.wait()

    def settle(self):
        """A Ctrl-C that came too late prints a prompt of its own, or cancels the next command."""
        self.send("echo")
        self.send(r"echo settled\n")
        self.take("settled\n" + self.STOPPED)

    def attach(self, pid):
        return self.console(f"attach {pid}")

    def detach(self):
        return self.console("detach")

    def resume(self, command, argument="", level=0):
        if level:
            self.console(f"frame {level}")
        self.resumed_at = len(self.log)
        self.send(f"{command} {argument}".strip())

    def evaluate(self, expression, level=None):
        """The value, or else the error and the text of any stop."""
        prefix = "" if level is None else f"frame apply level {level} -q "
        text = self.console(f"{prefix}print {expression}")
        value = re.search(r"(?m)^\$\d+ = (.*)", text)
        return value[1] if value else text

    def set_breakpoint(self, location, condition, temporary):
        text = self.console(f"{'t' * temporary}break {location}"
                            + (f" if {condition}" if condition else ""))
        number = re.search(r"(?m)^(?:Temporary b|B)reakpoint (\d+) ", text)
        return number and int(number[1]), text

    def watch(self, expression, level):
        self.console(f"frame {level}")
        text = self.console(f"watch {expression}")
        self.console("frame 0")
        return text

    def stacks(self):
        """The current thread, and each thread's frames, by the kernel's ids."""
        thread_id = r"(?:LWP|process) (\d+)"
        current = re.search(thread_id, self.console("thread"))
        stacks = {}
        text = self.console("thread apply all -c backtrace -frame-info location-and-address 60")
        for part in re.split(r"(?m)^Thread ", text)[1:]:
            rows = re.findall(r"(?m)^#(\d+) +(?:(0x\w+) in )?(<[^>]*>|\S+).*?(?: at (\S+):(\d+))?$",
                              part)
            stacks[int(re.search(thread_id, part)[1])] = [make_frame(*row) for row in rows]
        return current and int(current[1]), stacks


def quote(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def unquote(text):
    return text.encode().decode("unicode_escape")


STRING = r'"((?:[^"\\]|\\.)*)"'


def fields(text):
    return {name: unquote(value) for name, value in re.findall(r"([\w-]+)=" + STRING, text)}


class Mi(Debugger):
    STOPPED = r"(?m)^\*stopped.*\n"
    QUIT = "-gdb-exit"
    COMMANDS = {"stepi": "step-instruction", "nexti": "next-instruction"}

    def __init__(self, command, environment, timeout, asynchronous, non_stop):
        super().__init__(command, environment, timeout, ["--interpreter=mi"])
        self.asynchronous = asynchronous
        self.non_stop = non_stop
        self.token = 0
        self.reply = ""

    def greet(self):
        if self.asynchronous:
            self.request("-gdb-set mi-async on")
        if self.non_stop:
            self.request("-gdb-set non-stop on")

    def request(self, command):
        self.token += 1
        self.send(f"{self.token}{command}")
        return self.take(rf"(?m)^{self.token}\^.*\n")

    def console(self, command):
        text = self.request(f"-interpreter-exec console {quote(command)}")
        return "".join(map(unquote, re.findall(r"(?m)^[~&]" + STRING, text)))

    def settle(self):
        self.request("-list-features")

    def attach(self, pid):
        self.reply = self.request(f"-target-attach {pid}")
        return self.wait()

    def detach(self):
        return self.request("-target-detach")

    def resume(self, command, argument="", level=0):
        if level:
            self.request(f"-stack-select-frame {level}")
        if command == "advance":  # MI has no such command
            self.reply = self.request(f"-interpreter-exec console {quote('advance ' + argument)}")
        else:
            self.reply = self.request(f"-exec-{self.COMMANDS.get(command, command)} {argument}")

    def has_stopped(self):
        return re.search(r"(?m)^(\d*\^error|\*stopped).*\n", self.reply + self.unread)

    def wait(self):
        if re.search(r"\^error|\*stopped", self.reply):
            return self.reply
        return self.reply + self.take(r"(?m)^(\d*\^error|\*stopped).*\n")

    def interrupt(self, pid):
        if self.asynchronous:
            self.reply += self.request("-exec-interrupt")
        else:
            super().interrupt(pid)

    def in_frame(self, level, command):
        self.request(f"-stack-select-frame {level}")
        text = self.request(command)
        self.request("-stack-select-frame 0")
        return text

    def evaluate(self, expression, level=None):
        command = f"-data-evaluate-expression {quote(expression)}"
        text = self.request(command) if level is None else self.in_frame(level, command)
        value = re.search(r"\^done,(?:wpt=.*,)?value=" + STRING, text)
        return value[1] if value else text

    def set_breakpoint(self, location, condition, temporary):
        text = self.request(f"-break-insert -f {'-t ' * temporary}"
                            + (f"-c {quote(condition)} " if condition else "") + location)
        # A watchpoint that the script has set again is mentioned in the next result.
        number = re.search(r'\^done,(?:wpt={.*?},)*bkpt={number="(\d+)"', text)
        return number and int(number[1]), text

    def watch(self, expression, level):
        self.request(f"-stack-select-frame {level}")
        text = self.console(f"watch {expression}")
        self.request("-stack-select-frame 0")
        return text

    def stacks(self):
        text = self.request("-thread-info")
        selected = fields(text).get("current-thread-id")
        current, stacks = None, {}
        for number, thread, state in re.findall(
                r'{id="(\d+)",target-id="[^"]*(?:LWP|process) (\d+).*?state="(\w+)"', text):
            if number == selected:
                current = int(thread)
            if state == "stopped":
                rows = re.findall(r"frame={(.*?)}",
                                  self.request(f"-stack-list-frames --thread {number} 0 60"))
                stacks[int(thread)] = [
                    make_frame(*map(fields(row).get, ["level", "addr", "func", "file", "line"]))
                    for row in rows]
        if len(stacks) > 1 and selected:
            self.request(f"-thread-select {selected}")  # GDB 13 lets --thread change it
        return current, stacks
