"""Records each incident and its fixed twin, and prints how well the findings did."""

import argparse
import fnmatch
import os
import signal
import sys
import tempfile
from pathlib import Path

from score import commands, databases, machine, proxies, runtimes  # noqa: F401
from score.grade import Grade, Prediction, grade
from score.incident import INCIDENTS, Incident


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make score ARGS=...", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these; * matches any text")
    parser.add_argument("--list", action="store_true", help="show the incidents and their causes")
    folder = parser.add_mutually_exclusive_group()
    folder.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the recordings there")
    folder.add_argument("--regrade", type=Path, metavar="FOLDER", help="read kept recordings")
    arguments = parser.parse_args()
    patterns = [name.lower() for name in arguments.names] or ["*"]
    for pattern in patterns:
        if not fnmatch.filter(INCIDENTS, pattern):
            parser.error(f"no incident is named {pattern}; see --list")
    arguments.incidents = [
        incident
        for name, incident in sorted(INCIDENTS.items())
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
    ]
    return arguments


def describe(prediction: Prediction | None) -> str:
    if not prediction:
        return ""
    times = (prediction.original_ns, prediction.predicted_ns, prediction.twin_ns)
    figures = " / ".join(f"{ns / 1e6:.1f}" for ns in times)
    return f"{prediction.measure} {figures}{'' if prediction.is_close else ' **off**'}"


def print_summary(grades: list[Grade]) -> None:
    predictions = [grade.prediction for grade in grades if grade.prediction]
    measures = {
        "First finding names the cause": [not grade.lacking for grade in grades],
        "A problem reported on a healthy twin": [bool(grade.false_alarm) for grade in grades],
        "Prediction within a quarter of the original latency": [p.is_close for p in predictions],
    }
    print("\n| Measure | Result |\n|---|---|")
    for measure, results in measures.items():
        print(f"| {measure} | {sum(results)} of {len(results)} |")
    for missed in grades:
        if missed.lacking:
            finding = (missed.finding or "no problem").replace("\n", "\n    ")
            print(f"\n{missed.name} lacks {' and '.join(missed.lacking)}:\n    {finding}")
        if missed.false_alarm:
            print(f"\n{missed.name}'s twin:\n    {missed.false_alarm}")


def score(incidents: list[Incident], kept: Path, records: bool) -> bool:
    """False if an incident could not be run. That one is in no figure."""
    grades = []
    print("| Incident | Cause | Twin | Original / predicted / twin, ms |\n|---|---|---|---|")
    for incident in incidents:
        try:
            for faulty in (True, False) if records else ():
                incident.record(kept, faulty)
            result = grade(incident, kept)
        except (OSError, RuntimeError) as error:
            print(f"score: {incident.name} did not run: {error}", file=sys.stderr)
            continue
        grades.append(result)
        cause = "**missed**" if result.lacking else "named"
        twin = "**problem**" if result.false_alarm else "quiet"
        print(f"| {result.name} | {cause} | {twin} | {describe(result.prediction)} |", flush=True)
    print_summary(grades)
    return len(grades) == len(incidents)


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        for incident in arguments.incidents:
            print(f"{incident.name:28} {incident.cause}")
        return 0
    if not arguments.regrade and os.geteuid() != 0:
        sys.exit("score: recording needs root")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as temporary:
        kept = (arguments.regrade or arguments.keep or Path(temporary)).resolve()
        return 0 if score(arguments.incidents, kept, not arguments.regrade) else 1


sys.exit(main())
