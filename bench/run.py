"""jitsym's benchmark. It writes results.md and scaling.svg into the build's bench folder."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, Harness
from report import Report
from sections import Sections

SECTIONS = (
    "stock orc lldb example script catch-up ide registration variables churn churn-in-gdb attach"
    " stacks perf-map"
).split()


def update_docs(report: Report) -> None:
    page = ROOT / "docs/performance.md"
    between_marks = r"(?s)(?<=<!-- results -->\n).*(?=<!-- end of results -->)"
    page.write_text(re.sub(between_marks, lambda _: report.table() + "\n", page.read_text()))
    (ROOT / "docs/scaling.svg").write_text(report.plot())


def main() -> None:
    choices = SECTIONS + ["programs"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--gdb", default="gdb")
    parser.add_argument("--program", action="append", default=[], help="one that reports by itself")
    parser.add_argument("--update-docs", action="store_true", help="rewrite docs/performance.md")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(choices)}; by default all")
    options = parser.parse_args()
    wanted = options.sections or choices
    if set(wanted) - set(choices):
        parser.error(f"the sections are {', '.join(choices)}")
    if options.update_docs and set(SECTIONS) - set(wanted):
        parser.error("--update-docs needs a run of all the table's sections")

    os.environ.pop("JITSYM", None)  # it would override the output under test
    build = options.build.resolve()
    report = Report()
    with tempfile.TemporaryDirectory(prefix="jitsym-bench-") as scratch:
        sections = Sections(Harness(build, options.gdb, Path(scratch)), report)
        for name in (name for name in SECTIONS if name in wanted):
            getattr(sections, name.replace("-", "_"))()
    (build / "bench/results.md").write_text(report.table() + "\n")
    (build / "bench/scaling.svg").write_text(report.plot())
    if options.update_docs:
        update_docs(report)
    for program in options.program if "programs" in wanted else []:
        subprocess.run([program], check=True)


if __name__ == "__main__":
    main()
