"""Each reader's speed and peak memory on made-up recordings of 1 and 10 million waits."""

import argparse
import statistics
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.figures import table
from bench.programs import BUILD, OFFCPU

READERS = (
    "flame",
    "flame --comm worker",
    "flame --no-idle",
    "diff",
    "script",
    "script --json",
    "report",
    "why",
)


def measure(command: list[str], figures: Path) -> tuple[float, float]:
    """Seconds of CPU time, which other load bends less than wall time, and peak RSS in MB."""
    timer = ["/usr/bin/time", "-f", "%U %S %M", "-o", str(figures)]
    subprocess.run([*timer, *command], stdout=subprocess.DEVNULL, check=True)
    user_s, system_s, rss_kib = map(float, figures.read_text().split())
    return max(user_s + system_s, 0.01), rss_kib * 1024 / 1e6


def row_of(reader: str, recording: Path, waits: int, rounds: int) -> list[str]:
    files = [str(recording)] * 2 if reader == "diff" else ["-i", str(recording)]
    command = [str(OFFCPU), *reader.split(), *files]
    runs = [measure(command, recording.with_suffix(".time")) for _ in range(rounds)]
    seconds = statistics.median(run[0] for run in runs)
    waits_read = waits * files.count(str(recording))
    speed = f"{waits_read / seconds / 1e6:.1f}"
    return [f"`{reader}`", f"{waits:,}", f"{seconds:.2f}", speed, f"{runs[0][1]:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-readers ARGS=", description=__doc__)
    parser.add_argument("--waits", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--readers", nargs="+", default=READERS, metavar="'COMMAND [OPTION]'")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tangled", action="store_true", help="a random thread ends each wait")
    options = parser.parse_args()
    shape = ["tangled"] if options.tangled else []
    rows = []
    with TemporaryDirectory(prefix="offcpu-bench-") as folder:
        for waits in options.waits:
            recording = Path(folder) / f"{waits}.data"
            subprocess.run([BUILD / "many_waits", recording, str(waits), *shape], check=True)
            rows += [row_of(name, recording, waits, options.rounds) for name in options.readers]
    header = ["Reader", "Waits", "CPU seconds", "Million waits a second", "Peak RSS, MB"]
    print(table(header, rows))


if __name__ == "__main__":
    main()
