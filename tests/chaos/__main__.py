"""Runs the scenarios side by side under faults, and exits 1 if the promise was broken."""

import argparse
import contextlib
import json
import math
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import ROOT

from . import sandbox
from .ledger import VIOLATIONS
from .run import SCENARIOS, Plan, Result

KINDS = list(dict.fromkeys(kind for scenario in SCENARIOS.values()
                           for kind in scenario.FAULTS + scenario.SANDBOX_FAULTS))
EXAMPLES = 3


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1, help="picks the faults' order, victims and lengths (1)")
    add("--faults", type=positive, default=2000, help="at least this many in all (2000)")
    add("--requests", type=positive, default=500_000, help="at least this many in all (500000)")
    add("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), metavar="NAME",
        help="only these of: " + ", ".join(SCENARIOS))
    add("--kinds", nargs="+", choices=KINDS, default=KINDS, metavar="KIND",
        help="only these of: " + ", ".join(KINDS))
    add("--replicas", default="auto", help="the daemons' [store] replicas (auto)")
    add("--remember", type=int, default=512 << 10, metavar="BYTES",
        help="the daemons' [store] remember (524288)")
    add("--no-fencing", action="store_true",
        help="the application says `release` without fencing the attempt")
    add("--no-namespaces", action="store_true", help="run as if without the privilege for them")
    add("--logs", type=Path, default=ROOT / "build/chaos",
        help="where a scenario that fails leaves its logs (build/chaos)")
    return parser.parse_args()


def choose_kinds(options: argparse.Namespace, obstacle: str | None) -> dict[str, list[str]]:
    """For each scenario that has any left."""
    chosen = {}
    for name in options.scenarios:
        scenario = SCENARIOS[name]
        kinds = [x for x in scenario.FAULTS + scenario.SANDBOX_FAULTS if x in options.kinds]
        skipped = [x for x in kinds if obstacle and x in scenario.SANDBOX_FAULTS]
        if skipped:
            print(f"{name}: skipping {', '.join(skipped)}, for want of namespaces ({obstacle})")
        if len(kinds) > len(skipped):
            chosen[name] = [x for x in kinds if x not in skipped]
    return chosen


def make_plans(options: argparse.Namespace, folder: Path) -> list[Plan]:
    obstacle = "--no-namespaces" if options.no_namespaces else sandbox.find_obstacle()
    kinds = choose_kinds(options, obstacle)
    speeds = {name: 1 / SCENARIOS[name].SECONDS_PER_FAULT for name in kinds}
    shares = {name: options.faults * speed / sum(speeds.values()) for name, speed in speeds.items()}
    return [Plan(name, options.seed, kinds[name], max(math.ceil(shares[name]), len(kinds[name])),
                 math.ceil(options.requests / len(kinds)), options.replicas, options.remember,
                 not options.no_fencing, not obstacle, str(folder / name),
                 str(options.logs.resolve() / name))
            for name in kinds]


def launch(plan: Plan) -> subprocess.Popen:
    os.mkdir(plan.folder)
    command = [sys.executable, "-m", "chaos.run", json.dumps(vars(plan))]
    return subprocess.Popen(sandbox.UNSHARE * plan.sandboxed + command,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def collect(process: subprocess.Popen) -> Result:
    line = process.stdout.readline()
    return Result(**json.loads(line)) if line else Result(breakdown="it ended without a result")


def print_counts(results: dict[str, Result]) -> None:
    def row(label: str, counts: list[int], note: str = "") -> None:
        cells = "".join(f"{x:>{width},}" for x, width in zip([*counts, sum(counts)], widths))
        print(f"{label:36}{cells}{note}")

    each = list(results.values())
    widths = [max(len(name) + 1, 10) for name in [*results, "all"]]
    print(" " * 36 + "".join(map(str.rjust, [*results, "all"], widths)) + "  checked within")
    row("faults", [sum(x.faults.values()) for x in each])
    for kind in KINDS:
        if slowest := max(x.slowest_recovery.get(kind, 0) for x in each):
            row(f"  {kind}", [x.faults.get(kind, 0) for x in each], f"{slowest:14.1f} s")
    row("requests", [sum(x.replies.values()) for x in each])
    for outcome, _ in sum((Counter(x.replies) for x in each), Counter()).most_common():
        row(f"  {outcome}", [x.replies.get(outcome, 0) for x in each])
    for event in sorted({event for x in each for event in x.http2}):
        row(event, [x.http2.get(event, 0) for x in each])
    row("replays over the other protocol", [x.crossed_replays for x in each])
    row("keys", [x.keys for x in each])
    row("  left unknown with cause", [x.abandoned for x in each])
    for verdict in "keep", "release":
        row(f"verdicts of {verdict}", [x.verdicts.get(verdict, 0) for x in each])
    row("large answers replayed whole", [x.large_replays for x in each])
    row("lost writes written back", [x.written_back for x in each])
    row("bystanders served", [x.bystanders for x in each])
    row("  at the second try", [x.second_tries for x in each])
    for kind in VIOLATIONS:
        row(kind, [len(x.violations.get(kind, ())) for x in each])
    for name, result in results.items():
        peak, bound = (x / 2 ** 20 for x in result.memory)
        print(f"{name}: memory came nearest to its bound at {peak:.1f} of {bound:.1f} MiB")
    print("took " + ", ".join(f"{x.seconds:.0f} s ({name})" for name, x in results.items()))


def print_table(results: dict[str, Result]) -> None:
    """The one in docs/developing.md."""
    def count(x: Result) -> list[int]:
        return [sum(x.faults.values()), sum(x.replies.values()), x.abandoned, x.written_back,
                sum(map(len, x.violations.values())) + bool(x.breakdown)]

    def row(label: str, counts: list[int]) -> None:
        print("|", " | ".join([label, *(f"{x:,}" for x in counts)]), "|")

    print("\n| Scenario | Faults | Requests | Left unknown | Written back | Failed checks |\n"
          "|---|" + "--:|" * 5)
    for name, result in results.items():
        row(f"`{name}`", count(result))
    row("All", [sum(column) for column in zip(*map(count, results.values()))])


def print_failure(plan: Plan, result: Result) -> None:
    print(f"\n{plan.scenario} FAILED after {result.last_fault}; its logs are in {plan.logs}")
    for kind, details in result.violations.items():
        print(f"  {kind}:", *details[:EXAMPLES], sep="\n    ")
    print(result.breakdown, end="")


def main() -> int:
    options = parse_options()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: sys.exit("chaos: interrupted"))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chaos-")))
        folder.chmod(0o755)  # PostgreSQL may run as another user
        if not (plans := make_plans(options, folder)):
            sys.exit("chaos: none of these scenarios can have any of these faults")
        print(f"seed {options.seed}: {sum(plan.faults for plan in plans):,} faults", flush=True)
        processes = [stack.enter_context(launch(plan)) for plan in plans]
        results = {plan.scenario: collect(process) for plan, process in zip(plans, processes)}

    print_counts(results)
    print_table(results)
    failed = [x for x in plans if results[x.scenario].violations or results[x.scenario].breakdown]
    for plan in failed:
        print_failure(plan, results[plan.scenario])
    return 1 if failed else 0


sys.exit(main())
