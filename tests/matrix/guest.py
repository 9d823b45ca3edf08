"""Records inside a guest, and reads the recording outside with this machine's offcpu."""

import pytest
from harness import MS, Recording, truth

# The slowest comes first, so that the others can run beside it.
SUPPORTED = ["6.1-arm64", "6.1-amd64", "6.12-amd64"]
# These run only the tests that name them, to keep the matrix short.
PREEMPTIBLE = ["6.1-rt-amd64", "7-preempt-amd64"]

# Whatever a script leaves in the background ends with it.
PRELUDE = """
trap 'jobs -p >/run/jobs; kill -9 $(cat /run/jobs) 2>/dev/null || true; wait' EXIT
rm -f /tmp/data /tmp/log
"""

# Returns once the recorder has written a checkpoint that it began after the call. An emulated one
# can be seconds behind.
CATCH_UP = """
catch_up() {
    for _ in 1 2; do
        size=$(stat -c %s data)
        while [ $(stat -c %s data) = $size ]; do kill -0 $recorder; sleep 0.2; done
    done
}
"""


class Guest:
    def __init__(self, machine, folder):
        self.machine, self.folder = machine, folder
        self.name = machine.kernel.name

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.machine.is_running and (log := self.machine.take_warnings()):
            pytest.fail(f"the kernel warned:\n{log}")

    def run(self, script, status=0):
        return self.machine.run(PRELUDE + script, status)

    def recording_of(self, script):
        """The script writes it to /tmp/data."""
        answer = self.run(script)
        path = self.folder / f"{len(list(self.folder.iterdir()))}.data"
        path.write_bytes(self.machine.run("cat /tmp/data").data)
        return Recording(path, answer.stdout, answer.stderr)

    def record(self, command, options=""):
        return self.recording_of(f"offcpu record -o data {options} -- {command}")

    def attach(self, options, before="", during="", launcher=""):
        """Runs `before`, arms the recorder, runs `during`, and stops it. They share one shell.

        `during` may call catch_up."""
        return self.recording_of(
            f"""
            {CATCH_UP}
            {before}
            touch log
            {launcher} offcpu record -o data {options} 2>>log &
            recorder=$!
            until grep -q ^Recording log; do
                kill -0 $recorder || {{ cat log >&2; exit 1; }}
                sleep 0.1
            done
            {during}
            kill $recorder 2>/dev/null || true
            wait $recorder || {{ cat log >&2; exit 1; }}
            cat log >&2
            """
        )


def threads_named(report, comm):
    return [thread for thread in report["threads"] if thread["comm"] == comm]


def longest_wait(events, comm):
    waits = [event for event in events if event["comm"] == comm and event["state"] == "blocked"]
    return max(waits, key=lambda wait: wait["duration_ns"])


def disk_reads(events):
    """Those that were blocked for the threshold. A shorter one need not have a waker."""
    return [e for e in events if e.get("reason") == "disk read" and e["duration_ns"] >= MS]


def assert_widths_of_mix(recording, stalled_ns):
    """Each function of `known light-mix` has the width that it measured, on whole stacks.

    Record it with -F: an emulated sample costs so much that the budget would leave too few."""
    measured, flame = truth(recording.stdout), recording.flame()
    for function in "burn_cpu", "long_sleep", "short_sleeps":
        stacks = [(frames, weight) for frames, weight in flame if function in frames]
        # Waits are exact. Samples are not, while a busy host holds up the guest's timer.
        sampled_us = sum(weight for frames, weight in stacks if frames[-1] == "[on-cpu]")
        slack_us = 0.2 * max(measured["burn_cpu"], sampled_us) + stalled_ns / 1000
        width = sum(weight for _, weight in stacks)
        assert width == pytest.approx(measured[function], abs=slack_us), function
        whole = sum(weight for frames, weight in stacks if frames[1] == "_start")
        assert whole > 0.97 * sum(weight for _, weight in stacks), function


def assert_time_adds_up(report):
    assert report["complete"] and report["threads"]
    for thread in report["threads"]:
        parts = thread["on_cpu_ns"] + thread["runnable_ns"] + thread["blocked_ns"]
        assert parts == thread["wall_ns"] <= report["duration_ns"], thread
