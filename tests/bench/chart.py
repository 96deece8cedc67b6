"""The cost rows as a bar chart, in SVG."""

import math
from html import escape

from report import Line

WIDTH, LEFT, RIGHT, TOP, STEP = 760, 230, 60, 72, 24
INK, FAINT, WIN, LOSS = "#1f2328", "#d0d7de", "#1f6feb", "#bc4c00"


def _text(x: float, y: float, words: str, anchor: str = "start", size: int = 13) -> str:
    return (f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" font-size="{size}" fill="{INK}">'
            f"{escape(words)}</text>")


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(results: dict[str, list[Line]]) -> str:
    bars = [(line.cells[0], line.ratio) for lines in results.values() for line in lines
            if line.ratio]
    ticks = math.ceil(max([2, *(ratio for _, ratio in bars)]))
    unit, bottom = (WIDTH - LEFT - RIGHT) / ticks, TOP + STEP * len(bars)
    height = bottom + 32
    parts = [_box(0, 0, WIDTH, height, "white"),
             _text(16, 28, "Requests per CPU second, relative to nginx with Lua and Redis",
                   size=17),
             _text(16, 50, "Proxy and Redis together; longer is better. "
                           "Plain rows are against nginx alone.")]
    for tick in range(ticks + 1):
        x = LEFT + tick * unit
        parts += [_box(x, TOP - 4, 1, bottom - TOP + 4, INK if tick == 1 else FAINT),
                  _text(x, bottom + 18, "nginx" if tick == 1 else f"{tick}x", "middle")]
    for number, (title, ratio) in enumerate(bars):
        y, end = TOP + number * STEP, LEFT + ratio * unit
        parts += [_text(LEFT - 10, y + 13, title, "end"),
                  _box(LEFT, y, ratio * unit, STEP - 7, WIN if ratio >= 1 else LOSS),
                  _box(end, y, 48, STEP - 7, "white"), _text(end + 6, y + 13, f"{ratio:.2f}x")]
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
                      f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif">',
                      *parts, "</svg>\n"])
