#!/usr/bin/python3
"""Starts and stops recordings under load in a guest, and fails on any kernel warning.

By default the guest's kernel is built here, with lockdep and KASAN."""

import argparse
import itertools
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from guests import BUILD, MatrixError, machine
from guests.debug_kernel import DEBUG_KERNEL
from guests.kernels import KERNELS, Kernel

# A guest that hangs cannot be asked for its log, so it panics and prints all of it.
ON_LOCKUP = "softlockup_panic=1 hung_task_panic=1 panic_print=32"
# The guest's time follows its instructions, so a busy host does not look like a lockup.
OWN_CLOCK = "-icount shift=1,sleep=off"
# All the time, tasks are born, exec, wait for locks, serve requests, call a function and die.
LOAD = """
mkdir /sys/fs/cgroup/load
sh -c '
    echo $$ >/sys/fs/cgroup/load/cgroup.procs
    while :; do /bin/true; sleep 0.2; done &
    while :; do known chain; sleep 1; done &
    while :; do known tail; sleep 1; done &
    while :; do turns queue tcp; turns blocking unix; sleep 1; done &
    wait
' >/dev/null 2>&1 &
echo $! >load.pid
"""
# At the usual rate, an emulated kernel that checks itself would do little but take samples.
RECORD = "offcpu record -o data -F 99"
# Leaves the kernel to take everything down, in its own order.
KILL = """
: >log
{record} 2>>log &
until grep -q ^Recording log; do kill -0 $! || {{ cat log >&2; exit 1; }}; sleep 0.2; done
sleep 0.3
kill -9 $!
wait $! || true
"""
ROUNDS = {
    "process": f"{RECORD} -d 0.5 -p $(cat load.pid)",
    "span": f"{RECORD} --span probed_call -- preempted calls 50",
    "machine": f"{RECORD} -d 0.5 -a",
    "command": f"{RECORD} -- preempted forks 5",
    "killed": KILL.format(record=f"{RECORD} -a"),
    "cgroup": f"{RECORD} -d 0.5 -G /sys/fs/cgroup/load -e '{{cpu-clock,page-faults}}'",
    "span killed": KILL.format(record=f"{RECORD} --span probed_call -- preempted calls 3000"),
}


def require_sound(guest: machine.Machine) -> None:
    if log := guest.take_warnings():
        raise MatrixError(f"the kernel warned:\n{log}")


def stress(kernel: Kernel, round_count: int, console: Path) -> None:
    parameters = f"{kernel.parameters} {ON_LOCKUP}"
    kernel = replace(kernel, parameters=parameters, timeout_s=1200, emulator_options=OWN_CLOCK)
    with tempfile.TemporaryDirectory() as name, machine.boot(kernel, Path(name), console) as guest:
        require_sound(guest)
        guest.run(f"test $(nproc) = {machine.CPU_COUNT}")
        guest.run(LOAD)
        rounds = zip(range(1, round_count + 1), itertools.cycle(ROUNDS.items()))
        for number, (kind, script) in rounds:
            began = time.monotonic()
            guest.run(f"rm -f data; {script}")
            require_sound(guest)
            took = time.monotonic() - began
            with console.open("a") as log:
                for output in sys.stdout, log:
                    print(f"round {number}, {kind}: {took:.0f} s", file=output, flush=True)
        # The kernel frees the last programs and maps a little later.
        guest.run("sleep 5")
        require_sound(guest)
        if kernel.name == DEBUG_KERNEL.name:
            # Lockdep turns itself off when it runs out of room, and would then miss the rest.
            guest.run("grep 'debug_locks: *1' /proc/lockdep_stats")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kernel", choices=KERNELS, help="one of the matrix instead")
    parser.add_argument("--rounds", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--console", type=Path, default=BUILD / "stress-console.log")
    options = parser.parse_args()
    # A calling make's job server does not reach the one that we start.
    os.environ.pop("MAKEFLAGS", None)
    options.console.parent.mkdir(parents=True, exist_ok=True)
    options.console.write_text("")
    try:
        stress(KERNELS.get(options.kernel, DEBUG_KERNEL), options.rounds, options.console)
    except MatrixError as error:
        print(f"stress: {error}\nThe console is in {options.console}", file=sys.stderr)
        return 1
    print(f"No kernel warning in {options.rounds} recordings. The console is in {options.console}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
