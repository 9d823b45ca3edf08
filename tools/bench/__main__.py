"""Measures offcpu's cost beside its peers'. Progress goes to stderr, Markdown to stdout.

The exit status is 1 if a tool did not record; a missed target is only reported.
"""

import argparse
import ctypes
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Collection
from contextlib import nullcontext
from pathlib import Path

import servers
from bench import comparisons, parts, saturated, sizes, windows
from bench.figures import Section, table
from bench.profilers import BASELINE, PROFILERS
from bench.rounds import Plan

SCENARIOS: dict[str, Callable[[Plan], Section]] = {
    "pingpong": comparisons.pingpong,
    "bystander": comparisons.bystander,
    "crowd": comparisons.crowd,
    "postgres": windows.postgres,
    "redis": windows.redis,
    "nginx": windows.nginx,
    "go": windows.go,
    "gunicorn": windows.gunicorn,
    "node": windows.node,
    "jetty": windows.jetty,
    **parts.SCENARIOS,
    "threads": sizes.threads,
    "capacity": sizes.capacity,
    "readers": sizes.readers,
}


def add_selection(parser: argparse.ArgumentParser, option: str, known: Collection[str]) -> None:
    def parse(text: str) -> list[str]:
        chosen = text.lower().replace(",", " ").split()
        if not chosen or not set(chosen) <= set(known):
            raise argparse.ArgumentTypeError(f"choose from {', '.join(known)}")
        return chosen

    parser.add_argument(
        option, type=parse, default=list(known), metavar="A,B", help=f"from {', '.join(known)}"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add_selection(parser, "--scenarios", SCENARIOS)
    add_selection(parser, "--tools", [tool for tool in PROFILERS if tool != BASELINE])
    parser.add_argument("--rounds", type=int, default=9, help="default 9")
    parser.add_argument(
        "--slow-rounds", type=int, default=2, help="those that include bpftrace and perf; default 2"
    )
    parser.add_argument("--scale", type=float, default=1, help="length of each run; default 1")
    parser.add_argument("--one-cpu", action="store_true", help="for the loads and the tools")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.slow_rounds) < 1 or not 0.01 <= arguments.scale <= 10:
        parser.error("rounds start at 1, and --scale goes from 0.01 to 10")
    if os.geteuid() != 0:
        parser.error("the profilers need root")
    return arguments


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = model[1] if model else platform.machine()
    return f"{os.cpu_count()} CPUs ({processor}), Linux {platform.release().split('-')[0]}."


def leave_the_network() -> None:
    """From here on, loopback carries only our own packets."""
    clone_newnet = 0x40000000
    if ctypes.CDLL(None, use_errno=True).unshare(clone_newnet):
        sys.exit(f"bench: cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
    servers.output_of(["ip", "link", "set", "lo", "up"])


def main() -> int:
    arguments = parse_arguments()
    leave_the_network()
    plan = Plan(arguments.tools, arguments.rounds, arguments.slow_rounds, arguments.scale)
    goals, failures = [], []
    print(machine())
    for name in arguments.scenarios:
        started_s = time.monotonic()
        try:
            with saturated.on_one_cpu() if arguments.one_cpu else nullcontext():
                section = SCENARIOS[name](plan)
        except RuntimeError as error:
            failures.append(f"{name}: {error}")
            continue
        print(f"{name} took {time.monotonic() - started_s:.0f} s", file=sys.stderr)
        print(f"\n### {section.title}\n\n{section.body}", flush=True)
        goals += section.goals
        failures += section.failures
    if goals:
        rows = [goal.row() for goal in goals]
        print("\n### Targets\n\n" + table(["Figure", "Target", "Measured", "Result"], rows))
    for failure in failures:
        print(f"bench: failed: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
