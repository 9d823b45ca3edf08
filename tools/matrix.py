#!/usr/bin/python3
"""Runs tests/matrix on Debian's kernels in QEMU. Needs no root; other options go to pytest."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from guests import BUILD, ROOT, MatrixError, machine, userland
from guests.kernels import KERNELS, Kernel


def run_script(kernel: Kernel, script: str) -> int:
    with tempfile.TemporaryDirectory() as scratch, machine.boot(kernel, Path(scratch)) as guest:
        answer = guest.run(script, status=None)
    sys.stdout.buffer.write(answer.data)
    sys.stderr.write(answer.stderr)
    return answer.status


def run_tests(kernels: list[Kernel], pytest_options: list[str]) -> int:
    for kernel in kernels:
        kernel.fetch()
    for architecture in sorted({kernel.architecture for kernel in kernels}):
        userland.prepare(architecture)
    chosen = [f"--kernel={kernel.name}" for kernel in kernels]
    workers = min(len(kernels), len(os.sched_getaffinity(0)))
    side_by_side = [f"--numprocesses={workers}", "--dist=loadgroup"] if workers > 1 else []
    options = [*chosen, *side_by_side, *pytest_options]
    return subprocess.call(
        [sys.executable, "-B", "-m", "pytest", "tests/matrix", *options],
        cwd=ROOT,
        env={**os.environ, "OFFCPU_BUILD": str(BUILD)},
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kernel", action="append", choices=KERNELS, help="default: all")
    parser.add_argument("--run", metavar="SCRIPT", help="run this in each guest, not the tests")
    options, pytest_options = parser.parse_known_args()
    kernels = [KERNELS[name] for name in options.kernel or KERNELS]
    # A calling make's job server does not reach the one that we start.
    os.environ.pop("MAKEFLAGS", None)
    try:
        if options.run:
            return max(run_script(kernel, options.run) for kernel in kernels)
        return run_tests(kernels, pytest_options)
    except MatrixError as error:
        print(f"matrix: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
