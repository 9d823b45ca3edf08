"""The list of incidents. Each is a function that sets up the fault or its twin, and records it."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from score import cgroups
from score.run import Run

Script = Callable[[Run], None]

# Ways to say a kind of cause, for the expected answers.
LOCK = r"\block|mutex|monitor"
CPU = r"\bCPU|comput"
DISK = r"disk|f(data)?sync"
QUOTA = r"throttl|quota"
STALL = r"stall|event.loop"
GC = r"\bGC\b|garbage|collect"
POOL = r"pool|semaphore"
SATURATED = r"saturat|exhaust|all .*busy|workers? (is|are|was|were) busy|queue"


@dataclass
class Incident:
    name: str
    cause: str
    expected: tuple[str, ...]
    script: Script

    def record(self, kept: Path, faulty: bool) -> None:
        recording = kept / self.name / ("fault.data" if faulty else "twin.data")
        recording.parent.mkdir(parents=True, exist_ok=True)
        recording.with_suffix(".json").unlink(missing_ok=True)
        # /tmp may be in memory, and some incidents need a disk.
        with tempfile.TemporaryDirectory(prefix="offcpu-", dir="/var/tmp") as folder:
            Path(folder).chmod(0o755)
            with cgroups.ahead_of_others(), ExitStack() as cleanup:
                self.script(Run(faulty, recording, Path(folder), cleanup))


INCIDENTS: dict[str, Incident] = {}


def incident(*expected: str) -> Callable[[Script], Script]:
    """The first finding must match every pattern, in any case. The docstring gives the cause."""

    def add(script: Script) -> Script:
        name = script.__name__.replace("_", "-")
        INCIDENTS[name] = Incident(name, script.__doc__ or "", expected, script)
        return script

    return add
