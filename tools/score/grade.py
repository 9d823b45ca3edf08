"""Sets kept recordings against the expected answers, and against what the clients measured."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from score.incident import Incident
from score.run import read

Json = dict[str, Any]


@dataclass
class Prediction:
    measure: str
    original_ns: int
    predicted_ns: int
    twin_ns: int

    @property
    def is_close(self) -> bool:
        return abs(self.predicted_ns - self.twin_ns) <= self.original_ns / 4


@dataclass
class Grade:
    name: str
    finding: str
    lacking: list[str]
    false_alarm: str  # the twin's first problem
    prediction: Prediction | None


def first_problem(report: Json) -> Json | None:
    problems = (f for f in report["findings"] if f["kind"] not in ("quiet", "quality"))
    return next(problems, None)


def judge(name: str, expected: list[str], fault: Json, twin: Json) -> Grade:
    """Each side has its `findings`, and `measured_ns` by its clients."""
    problem, alarm = first_problem(fault), first_problem(twin)
    text = "\n".join([problem["title"], *problem["evidence"]]) if problem else ""
    lacking = [pattern for pattern in expected if not re.search(pattern, text, re.IGNORECASE)]
    slow, fixed = fault["measured_ns"], twin["measured_ns"]
    gain, prediction = problem and problem.get("gain"), None

    if not any(slow[measure] > 2 * fixed[measure] for measure in slow):
        lacking.append("a fault that is twice as slow as its twin")
    if gain:
        # A gain in a measure that was not taken is set against the first that was.
        measure = gain["measure"] if gain["measure"] in slow else next(iter(slow))
        prediction = Prediction(measure, slow[measure], gain["without_ns"], fixed[measure])
    return Grade(name, text, lacking, alarm["title"] if alarm else "", prediction)


def grade(incident: Incident, kept: Path) -> Grade:
    fault, twin = (
        json.loads(path.with_suffix(".json").read_text())
        | json.loads(read(path, "report", "--json"))
        for path in (kept / incident.name / "fault.data", kept / incident.name / "twin.data")
    )
    names = {key: re.escape(value) + r"\b" for key, value in fault["names"].items()}
    expected = [pattern.format(**names) for pattern in incident.expected]
    return judge(incident.name, expected, fault, twin)
