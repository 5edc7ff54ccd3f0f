"""jitsym's GDB script: `source jitsym.py`, or let GDB auto-load it.

It loads jitsym-reader.so, lets the JIT run at close to native speed under GDB, and adds the
`jitsym` commands. docs/debugging.md is the manual.
"""


def _start_jitsym() -> None:
    import os
    import sys

    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path.insert(0, folder)
    try:
        import jitsym_gdb.session
    finally:
        sys.path.remove(folder)
    jitsym_gdb.session.start()


_start_jitsym()
