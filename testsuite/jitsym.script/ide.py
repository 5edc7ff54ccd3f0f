"""ide.py mi|dap GDB SCRIPT BUSY run|repeat: debugs busy.c as an IDE does, and prints what it saw.

`run` stops at a pending breakpoint. `repeat` sets one in deferred code while the program runs."""

import json
import os
import shlex
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "../jitsym.random"))
from debugger import SETTINGS, Mi  # noqa: E402


class AsynchronousMi:
    def __init__(self, gdb, script, program):
        self.gdb = Mi(gdb, os.environ, 120, asynchronous=True, non_stop=False)
        self.gdb.greet()
        self.gdb.console(f"source {script}")
        self.gdb.console(f"file {program}")

    def start(self, arguments, function):
        self.gdb.console("set args " + " ".join(arguments))
        self.set_breakpoint(function)
        self.gdb.resume("run")

    def set_breakpoint(self, function):
        self.gdb.set_breakpoint(function, None, False)

    def wait_for_output(self, text):
        self.gdb.poll(lambda: text in "".join(self.gdb.log))

    def frames_at_stop(self):
        self.gdb.wait()
        current, stacks = self.gdb.stacks()
        return [frame.name for frame in stacks[current]]

    def evaluate(self, expression):
        return self.gdb.evaluate(expression)

    def close(self):
        self.gdb.close()


class Dap:
    def __init__(self, gdb, script, program):
        settings = [word for each in SETTINGS for word in ("-iex", f"set {each}")]
        self.process = subprocess.Popen(
            [*gdb, "-nx", "-q", *settings, "-iex", f"source {script}", "--interpreter=dap"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.program = program
        self.messages = []
        self.sequence = 0
        self.request("initialize", adapterID="gdb")

    def send(self, command, **arguments):
        self.sequence += 1
        text = json.dumps(
            {"seq": self.sequence, "type": "request", "command": command, "arguments": arguments})
        self.process.stdin.write(f"Content-Length: {len(text)}\r\n\r\n{text}".encode())
        self.process.stdin.flush()

    def find(self, matches):
        while not any(map(matches, self.messages)):
            length = int(self.process.stdout.readline().split(b":")[1])
            self.process.stdout.readline()
            self.messages.append(json.loads(self.process.stdout.read(length)))
            assert "Python Exception" not in str(self.messages[-1]), self.messages[-1]
        return next(filter(matches, self.messages))

    def request(self, command, **arguments):
        self.send(command, **arguments)
        reply = self.find(lambda message: message.get("request_seq") == self.sequence)
        assert reply["success"], reply
        return reply.get("body")

    def start(self, arguments, function):
        self.set_breakpoint(function)
        self.send("launch", program=self.program, args=arguments)
        self.request("configurationDone")

    def set_breakpoint(self, function):
        self.request("setFunctionBreakpoints", breakpoints=[{"name": function}])

    def wait_for_output(self, text):
        self.find(lambda message: text in str(message))

    def frames_at_stop(self):
        thread = self.find(lambda message: message.get("event") == "stopped")["body"]["threadId"]
        frames = self.request("stackTrace", threadId=thread)["stackFrames"]
        return [frame["name"] for frame in frames]

    def evaluate(self, expression):
        return self.request("evaluate", expression=expression, context="watch")["result"]

    def close(self):
        self.process.kill()
        self.process.wait()


def main():
    protocol, gdb, script, program, scenario = sys.argv[1:]
    ide = {"mi": AsynchronousMi, "dap": Dap}[protocol](shlex.split(gdb), script, program)
    try:
        ide.start([scenario, "2000"], "outer")
        if scenario == "repeat":
            ide.wait_for_output("entering")
            ide.set_breakpoint("inner")
        print(*ide.frames_at_stop(), ide.evaluate("events"), "events")
    finally:
        ide.close()


if __name__ == "__main__":
    main()
