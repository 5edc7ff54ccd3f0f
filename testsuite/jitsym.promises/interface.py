"""Prints all that programs, scripts and core files may rely on, one fact on each line.

Usage: interface.py BUILD [GDB], from the repository's root

interface.exp compares that with interface.txt, and fails on a private global without the prefix
jsym_. The inline C++ of llvm.h and jitlink.h is not recorded. To add a symbol:

1. Declare it with JITSYM_API.
2. Put it in the next release's version node in the library's .map file, never in a released one.
3. Run make, write this program's output to interface.txt, and check that the diff only adds lines.

A new constant or setting needs only step 3. Changing the script's control block or the list of
stack maps needs a new protocol number.
"""

from __future__ import annotations

import glob
import json
import os
import re
import subprocess
import sys
from typing import Any, Dict, Iterator

LIBRARIES = ["libjitsym.so", "libjitsym-infer.so", "libjitsym-object.so", "jitsym-reader.so"]
TARGETS = "all amalgamation bench check clean demo dist fuzz install lint uninstall".split()
FREE_TO_CHANGE = ["JITSYM_API", "JITSYM_VERSION_MINOR", "JITSYM_VERSION_PATCH"]
CXX_HEADERS = {"include/jitsym/jitlink.h", "include/jitsym/llvm.h"}
HEADERS = sorted(set(glob.glob("include/**/*.h", recursive=True)) - CXX_HEADERS)

# What the script, the reader and profilers read from a process or a core: for each file, the names
# of the structures and constants.
IN_PROCESS = {
    "format/compact.h": r"jsym_symfile_header|jsym_shared_entry|JSYM_(MAGIC|SECTION|HAS|IS|LINE)_.*"
    r"|JSYM_COMPACT_VERSION|JSYM_FLAGS_SHIFT|JSYM_FILE_COUNT_MASK",
    "format/inlines.h": r"jsym_inline_row|jsym_inlined_call",
    "format/jit_entry.h": r"jsym_entry",
    "format/rules.h": r"JSYM_RULE_DATA_ALIGNMENT",
    "registrar/backtrace/interpreter.h": r"jitsym_interpreter|jsym_guest_(operation|program)"
    r"|JSYM_(INTERPRETER_(MAGIC|VERSION)|ACTIVATION_MAGIC|GUEST_.*)",
    "registrar/announce/script.c": r"control.*|CONTROL_(PROTOCOL|EXTENSION)|JSYM_POLICY_.*",
    "registrar/listeners/symbol_table.c": r"entry|symbol_table",
    "registrar/object/stackmap_list.c": r"jsym_listed_map|jsym_record_key|PROTOCOL",
}

Node = Dict[str, Any]


def run(*command: str, source: str = "") -> str:
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def clang(files: list[str], *options: str) -> str:
    source = "".join(f'#include "{file}"\n' for file in files)
    return run("clang", "-std=c11", "-D_GNU_SOURCE", "-w", "-Iinclude", "-I.", *options, "-x", "c",
               "-", source=source)


def spelling(text: str) -> str:
    """The same from each release of clang."""
    return " ".join(text.split()).replace(" [", "[")


def constant_in(node: Node) -> int | None:
    if node["kind"] == "ConstantExpr":
        return int(node["value"])
    return next((found for found in map(constant_in, node.get("inner", [])) if found is not None),
                None)


def enumerators(enum: Node) -> Iterator[tuple[str, int]]:
    value = -1
    for node in enum.get("inner", []):
        if node["kind"] == "EnumConstantDecl":
            given = constant_in(node)
            value = value + 1 if given is None else given
            yield node["name"], value


def declarations(files: list[str], wanted: re.Pattern[str]) -> Iterator[str]:
    for node in json.loads(clang(files, "-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        kind = {"FunctionDecl": "function", "TypedefDecl": "typedef"}.get(node["kind"])
        if node.get("inline"):  # no library exports it
            kind = "inline function"
        if kind and node["name"].startswith("jitsym_") and wanted.fullmatch(node["name"]):
            yield f"{kind} {node['name']}: {spelling(node['type']['qualType'])}"
        if node["kind"] == "EnumDecl":
            yield from (f"constant {name} = {value}" for name, value in enumerators(node)
                        if wanted.fullmatch(name))


def macros(files: list[str], wanted: re.Pattern[str]) -> Iterator[str]:
    for name, value in sorted(re.findall(r"^#define (\w+) (.+)", clang(files, "-E", "-dM"), re.M)):
        if wanted.fullmatch(name) and name not in FREE_TO_CHANGE:
            yield f"constant {name} = {value}"


def layouts(files: list[str], wanted: re.Pattern[str]) -> Iterator[str]:
    text = clang(files, "-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete")
    for name, fields, size in re.findall(r"0 \| struct (\w+)\n(.*?)\[sizeof=(\d+)", text, re.S):
        if wanted.fullmatch(name):
            yield f"struct {name}: {size} bytes"
            for offset, field in re.findall(r"(\d+) \|   (\S.*)", fields):
                yield f"struct {name}: at {offset}, {spelling(field)}"


def compiled(files: list[str], pattern: str) -> Iterator[str]:
    for find in (declarations, macros, layouts):
        yield from find(files, re.compile(pattern))


def exports(build: str, library: str) -> Iterator[str]:
    listing = run("nm", "--dynamic", "--defined-only", f"{build}/{library}")
    symbols = sorted(re.findall(r"^\w+ [^A] (\w+)@*(.*)", listing, re.M))
    nodes = [node for _, node in symbols]
    # So that a symbol cannot join a node that has been released.
    for node in sorted(set(nodes)):
        yield f"node {node} of {library}: {nodes.count(node)} symbols"
    yield from (f"symbol {name} in {library}, {node}" for name, node in symbols)
    yield from (f"soname {name}" for name in
                re.findall(r"SONAME.*\[(.*)\]", run("readelf", "-d", f"{build}/{library}")))


def words(build: str) -> list[str]:
    """The message about an unknown output lists the others."""
    message = subprocess.run([f"{build}/examples/hello"], env={"JITSYM": "?"},
                             capture_output=True, text=True).stderr
    return sorted(re.findall(r"[\w-]+", message.partition("the choices are")[2].split("\n")[0]))


def commands(gdb: str) -> list[str]:
    return run(gdb, "-nx", "-batch", "-iex", "set debuginfod enabled off",
               "-ex", "source gdb-scripts/jitsym.py", "-ex", "complete jitsym ").splitlines()


def targets(build: str) -> list[str]:
    rules = subprocess.run(["make", "-pq", f"BUILD={build}", "Makefile"], capture_output=True,
                           text=True, env={"PATH": os.environ["PATH"]}).stdout
    return [name for name in TARGETS if f"\n{name}:" in rules]


def facts(build: str, gdb: str = "gdb") -> Iterator[str]:
    for library in LIBRARIES:
        yield from exports(build, library)
    yield from compiled(HEADERS, "(jitsym|JITSYM)_.*")
    for file, pattern in IN_PROCESS.items():
        yield from (f"in a process, {fact}" for fact in compiled([file], pattern))
    yield from (f"output {word}" for word in words(build))
    yield from (f"command {name}" for name in commands(gdb) if name.startswith("jitsym "))
    yield from (f"make {name}" for name in targets(build))


if __name__ == "__main__":
    print("\n".join(facts(*sys.argv[1:])))
