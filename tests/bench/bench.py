"""`bench.py run` measures the rows in $ROWS; `bench.py docs` publishes each row's latest result.

docs/performance.md has the method and the settings.
"""

import dataclasses
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import chart
from harness import ROOT
from proxies import BASELINE
from report import Line, tables
from rows import PUBLISHED, ROWS, select
from stand import OUTPUT, ROUNDS, SECONDS, InvalidRun, Stand

PAGE = ROOT / "docs/performance.md"


def conditions() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    other = f"; baseline {BASELINE.name}" if os.environ.get("BASELINE") else ""
    return (f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else os.uname().machine}); "
            f"medians of {ROUNDS} runs of {SECONDS:g} s{other}.")


def measure(name: str) -> list[Line] | None:
    """None if the row failed."""
    saved, start = OUTPUT / f"{name}.json", time.monotonic()
    saved.unlink(missing_ok=True)
    with Stand(name) as stand:
        try:
            lines = list(ROWS[name](stand))
        except (InvalidRun, AssertionError, OSError, subprocess.SubprocessError) as error:
            print(f"{name}: FAILED: {error}", file=sys.stderr)
            for server in stand.servers:
                print(f"--- {server.command[0]}\n{server.log[-600:]}", file=sys.stderr)
            return None
    saved.write_text(json.dumps({"conditions": conditions(),
                                 "lines": list(map(dataclasses.asdict, lines))}))
    for line in lines:
        print(f"{name} ({time.monotonic() - start:.0f} s):", " | ".join(line.cells + line.details),
              file=sys.stderr)
    return lines


def run() -> None:
    OUTPUT.mkdir(exist_ok=True)
    measured = {name: measure(name) for name in select(os.environ.get("ROWS", ""))}
    results = {name: lines for name, lines in measured.items() if lines}
    (OUTPUT / "chart.svg").write_text(chart.draw(results))
    print(f"\n{conditions()}\n\n{tables(results, in_detail=True)}")
    if failed := [name for name in measured if name not in results]:
        sys.exit(f"FAILED: {', '.join(failed)}")


def publish() -> None:
    saved = {name: json.loads(path.read_text())
             for name in PUBLISHED if (path := OUTPUT / f"{name}.json").exists()}
    if not saved:
        sys.exit("there are no results yet: run `make bench`")
    if missing := [name for name in PUBLISHED if name not in saved]:
        print(f"left out, for want of a result: {', '.join(missing)}", file=sys.stderr)
    settings = {result["conditions"] for result in saved.values()}
    if len(settings) > 1:
        sys.exit("the results come from different settings:\n" + "\n".join(
            f"  {name}: {result['conditions']}" for name, result in saved.items()))
    results = {name: [Line(**line) for line in result["lines"]] for name, result in saved.items()}
    PAGE.with_suffix(".svg").write_text(chart.draw(results))
    before, rest = re.split(r"(?<=`make bench-docs` writes this page\. -->\n)", PAGE.read_text())
    PAGE.write_text(f"{before}\n![Each row's ratio to the baseline](performance.svg)\n\n"
                    f"{settings.pop()}\n\n{tables(results)}\n{rest[rest.index('<!--'):]}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    {"run": run, "docs": publish}[sys.argv[1]]()
