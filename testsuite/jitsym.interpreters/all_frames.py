"""all_frames.py GDB SCRIPT PROGRAM FUNCTION ARGUMENT...: stops in the function through GDB's debug
adapter, and prints the names of all frames."""

import os
import shlex
import sys

sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "../jitsym.script"))
from ide import Dap  # noqa: E402


def main() -> None:
    gdb, script, program, function, *arguments = sys.argv[1:]
    ide = Dap(shlex.split(gdb), script, program)
    try:
        ide.start(arguments, function)
        thread = ide.find(lambda message: message.get("event") == "stopped")["body"]["threadId"]
        reply = ide.request("stackTrace", threadId=thread, format={"includeAll": True})
        print(*(frame["name"] for frame in reply["stackFrames"]))
    finally:
        ide.close()


if __name__ == "__main__":
    main()
