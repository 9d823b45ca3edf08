"""Boots Debian's kernels in QEMU with this tree's offcpu inside; tools/matrix.py drives it."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OFFCPU_BUILD", ROOT / "build")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "offcpu" / "matrix"


class MatrixError(Exception):
    """A guest cannot be prepared or has stopped answering."""


def output_of(*command: object, cwd: Path | None = None) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    except FileNotFoundError:
        raise MatrixError(f"{words[0]} is not installed; run tools/setup.sh build test") from None
    if done.returncode:
        raise MatrixError(f"`{' '.join(words)}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout
