"""The kinds of fault, and the only two excuses."""

import re

CRASH = "crash"
HANG = "hang"
FALSE_STOP = "false stop"
MISSED_STOP = "missed stop"
WRONG_FRAME = "wrong frame"
DAMAGE = "damaged program"
EXCEPTION = "script exception"
KINDS = [CRASH, HANG, FALSE_STOP, MISSED_STOP, WRONG_FRAME, DAMAGE, EXCEPTION]

GDB_ITSELF = "as in the baseline"
KNOWN_LIMIT = "freed from a shared symfile"

AT_INLINED_CALL = ", where an inlined call has a breakpoint whose condition is false"
AFTER_CTRL_C = ", at a stop whose report Ctrl-C has cut short"
LINES_OUTLIVE_NAME = "breakpoint_free_objfile: Assertion"
MIXED_UP_FRAMES = r"inline_frame_sniffer: Assertion|watchpoint \d+ is gone"

# Faults that the baseline has too, as patterns. jitsym.changes/gdb-faults.exp reproduces each.
FAULTS_OF_GDB = [AT_INLINED_CALL]


class Fault(Exception):
    def __init__(self, kind, detail, address=None):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind
        self.address = address  # the code that GDB is wrong about


def excuse(fault, session):
    """GDB_ITSELF, KNOWN_LIMIT or None."""
    plan, world = session.plan, session.world
    # GDB then skips that event: see jitsym.changes/mid-round.exp.
    if plan.non_stop and session.oracle.was_interrupted_at_hook and not plan.way.script:
        # With the reader, that can leave a name's lines behind, which GDB 16 cannot bear.
        if fault.kind in (WRONG_FRAME, MISSED_STOP) or LINES_OUTLIVE_NAME in str(fault):
            return GDB_ITSELF
    if any(re.search(pattern, str(fault)) for pattern in FAULTS_OF_GDB):
        return GDB_ITSELF
    if plan.way.gdb_version < (15, 0) and AFTER_CTRL_C in str(fault):
        return GDB_ITSELF  # gdb-faults.exp has this one too
    if (plan.way.gdb_version < (15, 0) and session.oracle.had_thread_at_hook
            and len(session.oracle.watchpoints) > 1 and re.search(MIXED_UP_FRAMES, str(fault))):
        return GDB_ITSELF  # and this one
    if session.oracle.stopped_a_slide and "changed code" in str(fault):
        return GDB_ITSELF  # and this one
    patched = re.search(r"like padding follows changed code at (\w+)", str(fault))
    if patched and int(patched[1], 16) in session.oracle.fixed_addresses:
        return GDB_ITSELF  # and this one, which the oracle notes only without the script
    if plan.large and not plan.way.script and world and is_from_a_hole(fault, session):
        return KNOWN_LIMIT
    return None


def is_from_a_hole(fault, session):
    """Without the script, a function cannot leave a merged symfile that GDB holds. gdb-faults.exp
    reproduces each of these."""
    world, oracle = session.world, session.oracle
    if fault.kind == CRASH:  # the symfile had to go all the same
        return any(hole.slid or hole.function in oracle.had_breakpoint
                   or oracle.had_location_watchpoint for hole in world.shared_holes())
    if fault.kind in (DAMAGE, FALSE_STOP) and oracle.stale_addresses:
        changed = re.search(r"(?:changed code|freed memory) at (\w+)", str(fault))
        return not changed or int(changed[1], 16) in oracle.stale_addresses
    return fault.kind != DAMAGE and fault.address and world.is_shadowed(fault.address)
