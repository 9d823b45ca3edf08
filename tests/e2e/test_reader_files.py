"""How the readers take their input, and where and how they write."""

import gzip
import json
import os
import resource
import shutil
import subprocess

import pytest
from harness import OFFCPU, ROOT, needs_root, offcpu

READERS = [["report"], ["why"], ["flame"], ["script"], ["dump"], ["evlist"]]
READERS += [["export", "-f", "speedscope"]]
WRITERS = [["flame"], ["script"], ["export", "-f", "perf"], ["symbolize"], ["diff", "in"]]
each_writer = pytest.mark.parametrize("writer", WRITERS, ids=lambda words: words[0])
INVOKER, STRANGER = 4321, 4322


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / "tests" / "fixtures" / "format-1.data", tmp_path / "in")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("reader", READERS, ids=lambda words: words[0])
def test_a_file_needs_no_option_and_may_be_gzipped(folder, reader):
    expected = offcpu(*reader, "-i", "in").stdout
    assert expected and offcpu(*reader, "in").stdout == expected
    before = (folder / "in").read_bytes()
    (folder / "in").write_bytes(gzip.compress(before))
    if reader == ["report"]:  # which gives the size of the file
        reports = [offcpu("report", "--json", "in").stdout]
        (folder / "in").write_bytes(before)
        reports.append(offcpu("report", "--json", "in").stdout)
        assert json.loads(reports[0])["threads"] == json.loads(reports[1])["threads"]
    else:
        assert offcpu(*reader, "in").stdout == expected


def test_a_cut_gzip_file_gives_what_is_whole_and_other_content_is_refused(folder):
    (folder / "cut.gz").write_bytes(gzip.compress((folder / "in").read_bytes())[:-30])
    assert "cut.gz is incomplete" in offcpu("flame", "cut.gz").stderr
    (folder / "text.gz").write_bytes(gzip.compress(b"some text" * 10**6))
    assert "not an offcpu recording" in offcpu("flame", "text.gz", status=1).stderr


@pytest.mark.parametrize("size", [0, 5, 40, "zeros"])
def test_a_file_without_content_is_left_out_of_a_series(folder, size):
    content = bytes(4096) if size == "zeros" else (folder / "in").read_bytes()[:size]
    (folder / "empty").write_bytes(content)
    for names in [("in", "empty"), ("empty", "in")]:
        done = offcpu("flame", *names)
        assert done.stdout == offcpu("flame", "in").stdout
        for stderr in [done.stderr, offcpu("dump", *names).stderr]:
            assert "warning: cannot read empty" in stderr and "left out" in stderr
    assert not json.loads(offcpu("report", "--json", "in", "empty").stdout)["complete"]
    for command in ["report", "dump"]:
        assert "cannot read empty" in offcpu(command, "empty", "empty", status=1).stderr


@pytest.mark.parametrize(
    "words",
    [*([*reader, "in"] for reader in READERS), ["diff", "in", "in"], ["--help"], ["why", "-h"]],
    ids=" ".join,
)
def test_a_closed_pipe_gives_status_0(words):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        done = subprocess.run([OFFCPU, *words], stdout=closed, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0 and "pipe" not in done.stderr


@each_writer
def test_an_output_is_as_private_as_a_recording(folder, writer):
    (folder / "earlier").touch(0o666)
    for name in ["new", "earlier"]:
        offcpu(*writer, "in", "-o", name, umask=0)
        assert (folder / name).stat().st_mode & 0o777 == 0o600


@each_writer
@needs_root
def test_no_link_is_written_through_and_under_sudo_the_output_is_the_user_s(folder, writer):
    sudo = {"env": {**os.environ, "SUDO_UID": str(INVOKER)}}
    (folder / "secrets").mkdir()
    (folder / "secrets" / "victim").write_text("precious")
    planted = {"file": "secrets/victim", "dangling": "secrets/new", "way": "secrets"}
    for name, target in {**planted, "device": "/dev/null"}.items():
        (folder / name).symlink_to(target)
        os.lchown(folder / name, STRANGER, -1)
    (folder / "own").symlink_to("secrets/victim")
    for path in ["file", "dangling", "way/victim", "device", "own"]:
        assert "symbolic link" in offcpu(*writer, "in", "-o", path, status=1, **sudo).stderr
    os.link(folder / "secrets" / "victim", folder / "hard")
    offcpu(*writer, "in", "-o", "hard", **sudo)
    assert (folder / "hard").stat().st_uid == INVOKER
    assert [path.read_text() for path in (folder / "secrets").iterdir()] == ["precious"]


@each_writer
def test_a_failed_write_leaves_the_earlier_file_and_no_other(folder, writer):
    offcpu(*writer, "in", "-o", "out")
    most = (folder / "out").stat().st_size - 10
    (folder / "out").write_text("earlier")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

    done = offcpu(*writer, "in", "-o", "out", status=1, preexec_fn=limit_files)
    assert "file too large" in done.stderr
    assert sorted(os.listdir()) == ["in", "out"] and (folder / "out").read_text() == "earlier"
