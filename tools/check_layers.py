"""Checks that includes point one way, down the layers and folders of docs/architecture.md."""

import re
import sys
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

MAY_USE: dict[str, set[str]] = {
    "base": set(),
    "runtime": {"base"},
    "store": {"base", "runtime"},
    "stacks": {"base", "runtime", "store"},
    "probe": {"base", "runtime", "store", "stacks", "bpf"},
    "record": {"base", "runtime", "store", "stacks", "probe", "bpf"},
    "analysis": {"base", "runtime", "store"},
    "output": {"base", "runtime", "store", "analysis"},
    "cli": {"base", "runtime", "store", "stacks", "probe", "record", "analysis", "output"},
    "push": {"base", "runtime", "store", "stacks", "analysis", "output", "cli"},
}
# The parts of a folder, lowest first; each may include only from those before it. "." is the
# folder's other files, and "*" its other subfolders, which may not include from each other.
ORDER: dict[str, list[str]] = {
    "stacks": ["elf", "unwind", "symbols", "helper", "files", "process", "."],
    "record": ["common", "target", "bpf", "perf", "overload", "decode", "threads", "tasks", "."],
    "analysis": ["scan", "graph", "classify", "summary", "findings"],
    "output": [".", "words", "text", "flame", "html", "export"],
}
DEFAULT_ORDER = [".", "*"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def includes(path: Path) -> Iterator[tuple[int, str]]:
    """Line numbers and headers. One that is named from the file's folder is given from src/."""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if include := INCLUDE.match(line):
            nearby, root = (path.parent / include[1]).resolve(), Path("src").resolve()
            is_nearby = '"' in line and nearby.is_file() and nearby.is_relative_to(root)
            yield number, str(nearby.relative_to(root)) if is_nearby else include[1]


def layer_of(header: str) -> str | None:
    """The layer that a header belongs to, with libbpf and the skeletons counted as "bpf"."""
    folder = header.split("/")[0]
    if folder == "runtime":  # also the headers in bpf/runtime/, which walkers share with readers
        return folder
    if folder == "bpf" or header.endswith(".skel.h") or Path("bpf", header).is_file():
        return "bpf"
    return folder if folder in MAY_USE else None


def place(path: Path) -> list[tuple[str, int | None]]:
    """For a path from src/: the part that holds it in each folder on the way, and its rank."""
    steps = []
    for depth in range(1, len(path.parts)):
        order = ORDER.get("/".join(path.parts[:depth]), DEFAULT_ORDER)
        if depth < len(path.parts) - 1:
            part = path.parts[depth]
            entry = part if part in order else "*"
        else:
            part = entry = "."
        steps.append((part, order.index(entry) if entry in order else None))
    return steps


def is_in_order(user: Path, used: Path) -> bool:
    """For two files of one layer. What counts is where their paths part."""
    for (own, above), (other, below) in zip(place(user), place(used)):
        if own != other:
            return above is not None and below is not None and below < above
    return True


def violations(path: Path) -> Iterator[str]:
    user = path.relative_to("src")
    own = user.parts[0]
    if own not in MAY_USE or any(rank is None for _, rank in place(user)):
        yield f"{path}: {path.parent} has no place in the order; add it to {__file__}"
        return
    for number, header in includes(path):
        layer = layer_of(header)
        if layer == own and not is_in_order(user, Path(header)):
            yield f"{path}:{number}: {header} is not below it in the order of {own}"
        elif layer and layer != own and layer not in MAY_USE[own]:
            yield f"{path}:{number}: {own} must not include from {layer}"


def cycles(paths: Iterable[Path]) -> Iterator[str]:
    """Cycles between files, with a source and its header counted as one."""
    uses: dict[str, set[str]] = {}
    for path in paths:
        unit = str(path.relative_to("src").with_suffix(""))
        headers = {header.removesuffix(".h") for _, header in includes(path)}
        uses.setdefault(unit, set()).update(headers - {unit})
    while True:
        try:
            TopologicalSorter({unit: sorted(uses[unit]) for unit in sorted(uses)}).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
            yield f"these include each other: {' -> '.join(cycle)}"
            uses[cycle[0]].remove(cycle[1])


def main() -> int:
    paths = sorted(Path("src").rglob("*.[ch]"))
    found = [violation for path in paths for violation in violations(path)]
    found += cycles(paths)
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
