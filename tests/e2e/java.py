"""The JVMs to test, and the programs for them."""

import re
from pathlib import Path

import pytest
from harness import ROOT, Target
from stack_checks import SOURCES, run

HOMES = {
    "17": next(Path("/usr/lib/jvm").glob("java-17-openjdk-*"), Path("/none")),
    "21": ROOT / ".cache" / "java21" / "lib" / "jvm",
    "25": ROOT / ".cache" / "java25" / "lib" / "jvm",
}

each_version = pytest.mark.parametrize("version", HOMES)


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    run(tool("17", "javac"), "-d", folder, *(SOURCES / "java").glob("*.java"))
    return folder


def tool(version, name):
    path = HOMES[version] / "bin" / name
    if not path.exists():
        pytest.skip(f"needs Java {version}: run `tools/setup.sh test`, with micromamba installed")
    return path


def java(version, classes, *arguments, before=()):
    return Target(*before, tool(version, "java"), "-Xmx128m", "-cp", classes, *arguments)


def jstack(version, pid):
    """By thread name: its (method, line) pairs, innermost first. Native methods have line 0."""
    stacks = {}
    for block in run(tool(version, "jstack"), pid, encoding="utf-8").split("\n\n"):
        frames = re.findall(r"^\tat (\S+?)\(.*?(?::(\d+))?\)$", block, re.MULTILINE)
        if frames:
            stacks[block.split('"')[1]] = [
                (re.sub(r"/0x[0-9a-f]+", "", method), int(line or 0)) for method, line in frames
            ]
    return stacks
