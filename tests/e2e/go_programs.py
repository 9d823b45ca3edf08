"""Builds the Go workloads, with Debian's Go and with conda-forge's newest."""

import os
from functools import cache

import pytest
from harness import BUILD, ROOT
from stack_checks import SOURCES, run

NEWEST_GO = ROOT / ".cache" / "go" / "bin" / "go"
needs_newest = pytest.mark.skipif(
    not NEWEST_GO.exists(), reason="needs micromamba, and then `tools/setup.sh test`"
)
GO_VERSIONS = [
    pytest.param("go", id="debian"),
    pytest.param(NEWEST_GO, id="newest", marks=needs_newest),
]


@cache
def go_program(go, name, *flags):
    folder = BUILD.resolve() / "go" / "".join(filter(str.isalnum, f"{go}{flags}"))
    environment = {"GOCACHE": str(BUILD.resolve() / "go-cache"), **os.environ}
    # conda-forge's Go has cgo off, and names a compiler of its own.
    if name == "crossing":
        environment |= {"CGO_ENABLED": "1", "CC": "gcc"}
    source = SOURCES / "languages" / f"{name}.go"
    run(go, "build", *flags, "-o", folder / name, source, env=environment)
    return folder / name
