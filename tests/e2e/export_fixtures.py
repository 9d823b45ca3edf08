"""What the tests of `offcpu export` share."""

import subprocess
from contextlib import ExitStack

import consumers
import pytest
import receivers
from harness import BUILD, offcpu

FORMATS = ["pprof", "otlp", "perf", "firefox", "speedscope", "perfetto"]
# How the awkward name of export_recordings.c must read.
HOSTILE = r"""</script>"'\\x0a\x1b[31m\xffé"""


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """The folder with the files of export_recordings.c."""
    folder = tmp_path_factory.mktemp("recordings")
    subprocess.run([BUILD / "export_recordings", folder], check=True)
    return folder


@pytest.fixture
def collector(tmp_path):
    with receivers.Collector(tmp_path) as running:
        yield running


def export(path, name, *arguments):
    offcpu("export", "-f", name, "-o", path, *arguments)
    return path


@pytest.fixture
def open_export(request, tmp_path):
    """Exports to a format, and returns its consumer with the result loaded."""

    def open_in_consumer(name, *arguments):
        path = export(tmp_path / f"export.{name}", name, *arguments)
        if name == "pprof":
            return consumers.Pprof(path)
        if name == "otlp":
            return request.getfixturevalue("collector").post(path.read_bytes())
        if name == "perf":
            return consumers.Perf(path)
        if name == "firefox":
            return daemons.enter_context(consumers.firefox(path))
        if name == "speedscope":
            return consumers.Speedscope(request.getfixturevalue("browser"), path)
        if not consumers.PERFETTO:
            pytest.skip("Perfetto needs micromamba, and then `tools/setup.sh test`")
        return consumers.Perfetto(request.getfixturevalue("browser"), path)

    with ExitStack() as daemons:
        yield open_in_consumer
