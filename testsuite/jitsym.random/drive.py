#!/usr/bin/env python3
"""Debugs a restless JIT at random, and checks every stop against what the JIT knows.

A seed fixes the program and the user's dice. With a second thread or Ctrl-C, timing has a say too,
so such a seed may need --repeat to fail again. Odd seeds have enough functions for symfiles to
merge. The status is 1 if any fault has no excuse.
"""

import argparse
import collections
import functools
import multiprocessing
import os
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import traceback

import faults
from plan import INTERFACES, WAYS, Plan, Way
from session import Session
from user import User
from world import write_sources

HERE = os.path.dirname(os.path.abspath(__file__))
CHECKOUT = os.path.dirname(os.path.dirname(HERE))
DRIVER_ERROR = "driver error"


def seed_list(text):
    ranges = [part.split("-") for part in text.split(",")]
    return [seed for ends in ranges for seed in range(int(ends[0]), int(ends[-1]) + 1)]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--root", type=os.path.abspath, default=CHECKOUT, help="the checkout under test")
    add("--build", type=os.path.abspath, help="its library and reader; the default is ROOT/build")
    add("--fixture", type=os.path.abspath, help="restless.c, if it is already built")
    add("--gdb", type=shlex.split, default=["gdb"])
    add("--way", choices=WAYS, required=True)
    add("--seeds", type=seed_list, required=True, help="such as 1-100 or 3,8,20-29")
    add("--interface", choices=INTERFACES, help="the default is the seed's choice")
    add("--repeat", type=int, default=1, help="runs of each seed")
    add("--jobs", type=int, default=1)
    add("--timeout", type=float, default=60, help="seconds after which a command has hung")
    add("--transcripts", help="where those of failures go; the default is BUILD/testsuite/random")
    add("--verbose", action="store_true", help="report, and keep the transcript of, every run")
    return parser.parse_args()


def build_fixture(setup, folder):
    program = os.path.join(folder, "restless")
    subprocess.run([*shlex.split(os.environ.get("CC", "cc")), "-g", "-D_GNU_SOURCE", "-o", program,
                    f"-I{setup.root}/include", f"-I{CHECKOUT}", f"{HERE}/restless.c",
                    f"{HERE}/compiler.c", f"{CHECKOUT}/testsuite/lib/jit_list.c",
                    f"{setup.build}/libjitsym.a",
                    "-pthread", "-ldl", "-lrt", "-Wl,--export-dynamic-symbol=__jit_debug_*"],
                   check=True)
    return program


def gdb_version(gdb):
    banner = subprocess.check_output([*gdb, "--version"], text=True).splitlines()[0]
    return tuple(map(int, re.search(r"(\d+)\.(\d+)\S*$", banner).groups()))


def complete(setup, folder):
    """Adds to the arguments all else that the runs share."""
    setup.folder = folder
    setup.build = setup.build or os.path.join(setup.root, "build")
    setup.transcripts = setup.transcripts or os.path.join(setup.build, "testsuite", "random")
    setup.fixture = setup.fixture or build_fixture(setup, folder)
    setup.reader = os.path.join(setup.build, "jitsym-reader.so")
    setup.script = os.path.join(setup.root, "gdb-scripts", "jitsym.py")
    setup.sources = os.path.join(folder, "sources")
    setup.way = Way(setup.way, gdb_version(setup.gdb))
    setup.environment = {name: value for name, value in os.environ.items() if not name.startswith(
        ("JITSYM", "DEBUGINFOD", "PYTHONDONTWRITEBYTECODE"))}
    setup.environment.update(JITSYM_READER=setup.reader, LC_ALL="C.UTF-8", TMPDIR=folder)
    setup.environment.setdefault("PYTHONPYCACHEPREFIX", os.path.join(folder, "pycache"))
    write_sources(setup.sources)
    os.makedirs(setup.transcripts, exist_ok=True)


def run_seed(setup, seed):
    """Returns the kind of fault or None, its excuse or None, and a line about the run."""
    plan = Plan(seed, setup.way, setup.interface)
    kind = excuse = None
    verdict = "ok"
    with tempfile.TemporaryDirectory(dir=setup.folder) as folder:
        session = Session(plan, setup, folder)
        try:
            User(session).play()
        except faults.Fault as fault:
            kind, verdict = fault.kind, " ".join(str(fault).split())
            excuse = faults.excuse(fault, session)
        except Exception:
            kind, verdict = DRIVER_ERROR, f"{DRIVER_ERROR}: {traceback.format_exc()}"
        finally:
            session.close()
    line = f"seed {seed} ({plan}): " + (f"excused, {excuse}: " if excuse else "") + verdict
    if kind or setup.verbose:
        path = os.path.join(setup.transcripts, f"{setup.way.name}-{seed}.log")
        with open(path, "w") as file:
            file.write("".join(session.gdb.log) + f"\n{line}\n")
    return kind, excuse, line


def main():
    setup = parse_arguments()
    seeds = setup.seeds * setup.repeat
    failed, excused = collections.Counter(), collections.Counter()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory(prefix="jitsym-random-") as folder:
        complete(setup, folder)
        with multiprocessing.Pool(setup.jobs) as pool:
            results = pool.imap_unordered(functools.partial(run_seed, setup), seeds)
            for kind, excuse, line in results:
                if excuse:
                    excused[f"{kind} ({excuse})"] += 1
                elif kind:
                    failed[kind] += 1
                if kind or setup.verbose:
                    print(line, flush=True)
            pool.close()
            pool.join()

    kinds = faults.KINDS + [DRIVER_ERROR] * (DRIVER_ERROR in failed)
    seconds = sum(os.times()[:4]) / len(seeds)
    if failed or excused or setup.verbose:
        print(f"Transcripts are in {setup.transcripts}")
    print(f"{setup.way.name}: {len(seeds)} runs, {sum(failed.values())} failed, "
          f"{seconds:.2f} s of CPU each")
    print("  failed:", ", ".join(f"{kind} {failed[kind]}" for kind in kinds))
    print("  excused:", ", ".join(f"{name} {n}" for name, n in sorted(excused.items())) or "none")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
