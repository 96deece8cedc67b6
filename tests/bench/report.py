"""Results as Markdown tables."""

from dataclasses import dataclass

HEADINGS = {
    "cost": ["Row", "Traffic", "CPU µs: proxy + Redis", "Baseline's", "Requests/s", "Baseline's",
             "Ratio (rounds)", "Must, goal", "Met"],
    "stores": ["Row", "Store", "CPU µs: proxy + store", "First runs/s"],
    "checks": ["Row", "What", "Measured", "Target", "Met"],
}


@dataclass
class Line:
    table: str
    cells: list[str]  # after the row's name
    ratio: float | None = None  # for the chart


def check(what: str, measured: str, target: str, met: bool) -> Line:
    return Line("checks", [what, measured, target, "yes" if met else "**no**"])


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def tables(results: dict[str, list[Line]]) -> str:
    found = []
    for table, headings in HEADINGS.items():
        rows = [[f"`{name}`", *line.cells]
                for name, lines in results.items() for line in lines if line.table == table]
        if rows:
            found.append(_table([headings, *rows]))
    return "\n".join(found)
