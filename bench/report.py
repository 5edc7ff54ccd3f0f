"""The benchmark's results: a table, and a log-log plot."""

from __future__ import annotations

import math
from dataclasses import dataclass, field


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-9:.0f} ns"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x" if ratio >= 1 else f"{ratio:.2f}x"


@dataclass
class Report:
    rows: list[str] = field(default_factory=list)
    # Whole runs under a debugger: seconds by number of functions.
    curves: dict[str, dict[int, float]] = field(default_factory=dict)

    def _add(self, *cells: str) -> None:
        self.rows.append("| " + " | ".join(cells) + " |")
        print(self.rows[-1], flush=True)

    def heading(self, title: str) -> None:
        self._add(f"**{title}**", "", "", "")

    def figure(self, what: str, measured: str, ratio: str = "") -> None:
        self._add(what, measured, ratio, "")

    def at_least(self, what: str, measured: str, ratio: float, goal: float) -> None:
        verdict = "met" if ratio >= goal else "**missed**"
        self._add(what, measured, times(ratio), f"at least {times(goal)}: {verdict}")

    def at_most(self, what: str, measured: str, ratio: float, goal: float) -> None:
        verdict = "met" if ratio <= goal else "**missed**"
        self._add(what, measured, times(ratio), f"at most {times(goal)}: {verdict}")

    def target(self, what: str, measured: str, goal: str, is_met: bool) -> None:
        self._add(what, measured, "", f"{goal}: {'met' if is_met else '**missed**'}")

    def point(self, curve: str, count: int, seconds: float) -> None:
        self.curves.setdefault(curve, {})[count] = seconds

    def table(self) -> str:
        return "\n".join(["| What | Measured | Ratio | Target |", "|---|---|---|---|"] + self.rows)

    def plot(self) -> str:
        colours = ["#c0392b", "#e67e22", "#2471a3", "#17a589", "#6c3483", "#555555"]

        def x(count: float) -> float:
            return round(60 + (math.log10(count) - 2) * 115, 1)

        def y(seconds: float) -> float:
            return round(360 - (math.log10(seconds) + 1) * 82, 1)

        def text(left: float, top: float, words: str, anchor: str, colour: str = "#222") -> str:
            return (
                f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{words}</text>'
            )

        parts = [
            '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 410" font-size="13"'
            ' font-family="sans-serif"><rect width="760" height="410" fill="white"/>',
            text(60, 18, "A whole run of GDB, to a breakpoint in the last function", "start"),
            text(290, 400, "functions", "middle"),
        ]
        for count in (10**power for power in range(2, 7)):
            parts.append(f'<path d="M{x(count)} {y(0.1)}V{y(1000)}" stroke="#ddd"/>')
            parts.append(text(x(count), 378, f"{count:,}", "middle"))
        for seconds in (0.1, 1, 10, 100, 1000):
            parts.append(f'<path d="M{x(100)} {y(seconds)}H{x(10**6)}" stroke="#ddd"/>')
            parts.append(text(54, y(seconds) + 4, f"{seconds} s", "end"))
        for index, ((name, curve), colour) in enumerate(zip(self.curves.items(), colours)):
            places = [(x(count), y(seconds)) for count, seconds in sorted(curve.items())]
            points = " ".join(f"{left},{top}" for left, top in places)
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}"/>')
            parts += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in places]
            parts.append(text(545, 50 + 22 * index, name, "start", colour))
        return "\n".join(parts + ["</svg>\n"])
