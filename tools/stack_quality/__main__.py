"""How much of the time is on whole stacks, and how many frames are named, beside two peers.

Markdown goes to stdout. All three tools are judged by their output, by the same rule.
"""

import argparse
import math
import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from stack_quality import collectors
from stack_quality.collectors import Stack
from stack_quality.subjects import SUBJECTS

TOOLS = {
    "offcpu": collectors.offcpu,
    "offcputime": collectors.offcputime,
    "perf dwarf": collectors.perf_dwarf,
}
THREAD_START = re.compile(
    r"_start|main|start_thread|\w*clone3?|__libc_start_\w*main\w*(@.*)?"
    # offcputime's names for libc's two starts, which it takes from the nearest exported symbol.
    r"|__libc_init_first|pthread_condattr_setpshared"
    r"|runtime\.(goexit|main|mstart|mcall|morestack|systemstack|rt0_go)(\.abi0)?"
)


def is_whole(stack: Stack) -> bool:
    """It reaches the start of a thread, give or take two frames of start-up code."""
    return any(name and THREAD_START.fullmatch(name) for name in stack.names[-3:])


def percent(part: float, total: float) -> str:
    """Rounded down, so that 100 means all."""
    return f"{math.floor(1000 * part / total + 1e-6) / 10:.1f}" if total else "none"


def whole_share(stacks: list[Stack]) -> str:
    if not any(name for stack in stacks for name in stack.names):
        return "?"  # the rule goes by names
    total_us = sum(stack.weight_us for stack in stacks)
    return percent(sum(stack.weight_us for stack in stacks if is_whole(stack)), total_us)


def named_share(stacks: list[Stack]) -> str:
    named = sum(stack.weight_us * sum(map(bool, stack.names)) for stack in stacks)
    return percent(named, sum(stack.weight_us * len(stack.names) for stack in stacks))


def measure(program: str, seconds: int) -> list[str]:
    results = {}
    with TemporaryDirectory() as folder, SUBJECTS[program](Path(folder)) as subject:
        for tool, collect in TOOLS.items():
            print(f"{program}: {tool}", file=sys.stderr)
            results[tool] = list(collect(subject.pids, seconds, Path(folder)))
            if not results[tool]:
                raise RuntimeError(f"{tool} recorded nothing of {program}")
        managed = collectors.offcpu_managed_share(Path(folder))
    on_cpu = [stack for stack in results["offcpu"] if stack.on_cpu]
    shares = [f"{whole_share(stacks)} / {named_share(stacks)}" for stacks in results.values()]
    named = "" if managed is None else percent(managed, 1)
    return [program, shares[0], whole_share(on_cpu), named, *shares[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="stack_quality", description=__doc__)
    parser.add_argument("programs", nargs="*", type=str.lower, help=f"from {', '.join(SUBJECTS)}")
    parser.add_argument("--seconds", type=int, default=2, help="for each tool; default 2")
    arguments = parser.parse_args()
    if not set(arguments.programs) <= set(SUBJECTS) or not 1 <= arguments.seconds <= 20:
        parser.error(f"choose programs from {', '.join(SUBJECTS)}, and 1 to 20 seconds")
    if os.geteuid() != 0:
        parser.error("the profilers need root")
    print("Percent of time on whole stacks / percent of user frames named\n")
    print("| Program | offcpu | Whole on CPU | Managed frames named | offcputime | perf dwarf |")
    print("|---|---:|---:|---:|---:|---:|")
    for program in arguments.programs or SUBJECTS:
        print(f"| {' | '.join(measure(program, arguments.seconds))} |", flush=True)


try:
    main()
except RuntimeError as failure:
    sys.exit(f"stack_quality: {failure}")
