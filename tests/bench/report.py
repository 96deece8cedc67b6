"""Results as Markdown tables."""

from dataclasses import dataclass, field

# The published columns, and those that only `make bench` prints.
HEADINGS = {
    "cost": (["Traffic", "CPU µs", "Baseline's", "Ratio"],
             ["Rounds", "Redis's µs", "Requests/s", "Must, goal", "Met"]),
    "stores": (["Store", "CPU µs", "First runs/s", "Added ms"], ["Servers' µs"]),
    "checks": (["What", "Measured"], ["Target", "Met"]),
}


@dataclass
class Line:
    table: str
    cells: list[str]
    details: list[str] = field(default_factory=list)
    ratio: float | None = None  # for the chart


def check(what: str, measured: str, target: str, met: bool) -> Line:
    return Line("checks", [what, measured], [target, "yes" if met else "**no**"])


def _table(rows: list[list[str]]) -> str:
    rows = [[*row, *[""] * (len(rows[0]) - len(row))] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "".join(" | ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def tables(results: dict[str, list[Line]], in_detail: bool = False) -> str:
    found = []
    for table, (headings, details) in HEADINGS.items():
        rows = [[name, *line.cells, *line.details] if in_detail else line.cells
                for name, lines in results.items() for line in lines if line.table == table]
        if rows:
            found.append(_table([["Row", *headings, *details] if in_detail else headings, *rows]))
    return "\n".join(found)
