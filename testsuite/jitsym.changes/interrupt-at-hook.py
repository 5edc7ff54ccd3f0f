"""Interrupts the program just as it tells GDB of its next unregistration."""

import gdb

IS_UNREGISTERING = "((int *) &__jit_debug_descriptor)[1] == 2"


class Hook(gdb.Breakpoint):
    has_interrupted = False

    def stop(self):
        if not self.has_interrupted and gdb.parse_and_eval(IS_UNREGISTERING):
            self.has_interrupted = True
            gdb.execute("interrupt")
        return False


Hook("*__jit_debug_register_code", internal=True)
