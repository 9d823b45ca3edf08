"""Checks that includes point one way, down the layers of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_USE: dict[str, set[str]] = {
    "base": set(),
    "runtime": {"base"},
    "store": {"base"},
    "stacks": {"base", "runtime", "store"},
    "probe": {"base", "runtime", "store", "stacks"},
    "record": {"base", "runtime", "store", "stacks", "probe", "bpf"},
    "analysis": {"base", "runtime", "store"},
    "output": {"base", "runtime", "store", "analysis"},
    "cli": {"base", "runtime", "store", "stacks", "probe", "record", "analysis", "output"},
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<](?:\.\./)*([^">]+)[">]')


def layer_of(header: str) -> str | None:
    """The layer that a header belongs to, with libbpf and the skeletons counted as "bpf"."""
    folder = header.split("/")[0]
    if folder == "bpf" or header.endswith(".skel.h") or Path("bpf", header).is_file():
        return "bpf"
    return folder if folder in MAY_USE else None


def violations(path: Path) -> Iterator[str]:
    layer = path.parts[1]
    if layer not in MAY_USE:
        yield f"{path}: src/{layer} is not a layer; add it to {__file__}"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        used = layer_of(include[1]) if include else None
        if used and used != layer and used not in MAY_USE[layer]:
            yield f"{path}:{number}: {layer} must not include from {used}"


def main() -> int:
    paths = (Path(name) for name in sys.argv[1:] if name.startswith("src/"))
    found = [violation for path in paths for violation in violations(path)]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
