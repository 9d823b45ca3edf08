"""`offcpu push` and the collector's receiver: files as a queue, restarts, TLS and privileges."""

import gzip
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, OFFCPU, Recorder, Target, needs_root, offcpu, wait_until, workload
from receivers import Collector, Follower, Mock, answer, assert_series_arrived, forward_to, push
from receivers import reported_totals

NOBODY = 65534
OPENING = 0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "queue").mkdir()
    return tmp_path / "queue"


@pytest.fixture
def rotate(recordings, folder):
    """Puts those files of the series into the folder, each at once, as the recorder does."""

    def add(*numbers):
        for number in numbers:
            name = f"series.data.{number:06}"
            Path(shutil.copy(recordings / name, folder.parent)).rename(folder / name)

    return add


def test_folder_arrives_whole_and_only_once(recordings, folder, rotate, collector):
    rotate(1, 2)
    (folder / "notes.txt").write_text("no recording")
    os.mkfifo(folder / "pipe.data")
    assert push("--to", collector.url, folder).endswith("offcpu: 2 files sent\n")
    assert push("--to", collector.url, folder) == "offcpu: 0 files sent\n"

    rotate(3, 4)
    shutil.copy(folder / "series.data.000001", folder / "copy.data")
    last = folder / "series.data.000004"
    (folder / f"{last.name}.gz").write_bytes(gzip.compress(last.read_bytes()))
    last.unlink()
    assert "2 files sent, 1 with nothing new" in push("--to", collector.url, folder)
    assert collector.received().totals() == reported_totals(recordings / "whole.data")


def test_time_that_two_files_hold_is_sent_once(recordings, collector):
    whole = recordings / "whole.data"
    push("--to", collector.url, recordings / "series.data.000002", whole, whole)
    assert collector.received().totals() == reported_totals(whole)


def test_each_receiver_gets_all(folder, rotate, collector):
    rotate(1)
    with Mock(answer(200)) as other:
        assert all("1 file sent" in push("--to", to.url, folder) for to in (collector, other))


def test_filters_apply(recordings, collector):
    chosen = [recordings / "alpha.data", "--comm", "server", "--time", "130ms,463ms"]
    push("--to", collector.url, *chosen)
    assert collector.received().totals() == reported_totals(*chosen)


def test_files_deleted_unsent_are_counted(recordings, folder, rotate, collector, tmp_path):
    collector.stop()
    rotate(1)
    with Follower(tmp_path / "log", "--to", collector.url, folder) as follower:
        follower.wait_for("Trying again")
        (folder / "series.data.000001").unlink()
        rotate(4)
        collector.start()
        follower.wait_for(f"sent {folder}/series.data.000004")
        log = follower.stop()
    assert f"2 files were deleted unsent, from {folder}/series.data.000002 on" in log
    assert "2 files sent, 2 deleted unsent in all" in log
    assert push("--to", collector.url, folder) == "offcpu: 0 files sent, 2 deleted unsent in all\n"
    # The first was on its way already.
    arrived = recordings / "series.data.000001", recordings / "series.data.000004"
    assert collector.received().totals() == reported_totals(*arrived)


def test_series_that_begins_again_is_sent(recordings, folder, rotate, collector):
    rotate(1, 2, 3, 4)
    push("--to", collector.url, folder)
    for path in folder.glob("series*"):
        path.unlink()
    shutil.copy(recordings / "alpha.data", folder / "series.data.000001")
    shutil.copy(recordings / "beta.data", folder / "series.data.000003")
    assert "2 files sent, 1 deleted unsent" in push("--to", collector.url, folder)


def test_large_file_is_split_and_resumed_in_the_middle(recordings, folder, collector):
    shutil.copy(recordings / "wide.data", folder)
    with Mock(forward_to(collector), answer(401), forward_to(collector)) as mock:
        push("--to", mock.url, folder, status=1)
        assert "1 file sent" in push("--to", mock.url, folder)
    assert mock.requests[1].body == mock.requests[2].body
    assert max(len(gzip.decompress(request.body)) for request in mock.requests) < 4 << 20
    received = collector.received()
    assert received.totals() == reported_totals(recordings / "wide.data")
    assert len({sample["id"] for sample in received.samples}) >= 3


def test_bad_file_does_not_hold_up_the_rest(recordings, folder, rotate, collector):
    rotate(1, 2)
    first = folder / "series.data.000001"
    first.write_bytes(first.read_bytes()[:20])
    log = push("--to", collector.url, folder, status=1)
    assert f"cannot read {first}" in log and "1 file sent, 1 refused or unreadable" in log
    assert collector.received().totals() == reported_totals(folder / "series.data.000002")


def test_sent_list_is_guarded(folder, rotate, collector, tmp_path):
    rotate(1)
    arguments = ["--to", collector.url, "--sent-list", tmp_path / "list", folder]
    with Follower(tmp_path / "log", *arguments) as follower:
        follower.wait_for("offcpu: sent ")
        assert "another offcpu push" in push(*arguments, status=1)
        follower.stop()
    text = (tmp_path / "list").read_text()
    (tmp_path / "list").write_bytes(text.replace("\n", " \r\n").encode())
    assert "0 files sent\n" in push(*arguments)
    for content, complaint in (text + "time 1\n", "is damaged"), ("precious", "is not a list"):
        (tmp_path / "list").write_text(content)
        assert complaint in push(*arguments, status=1)
        assert (tmp_path / "list").read_text() == content


@needs_root
def test_rotation_arrives_whole_across_a_restart_of_each_side(folder, collector, tmp_path):
    def newest():
        return max(folder.glob("offcpu.data.*"), default="")

    def let_rotate():
        before = newest()
        wait_until(lambda: newest() != before)

    arguments = ["--to", collector.url, folder]
    busy = "echo ready; while :; do sleep 0.05; done"
    with Target("sh", "-c", busy) as target:
        options = ["-p", target.pid, "--rotate", "1s"]
        with Recorder(folder / "offcpu.data", *options) as recorder:
            with Follower(tmp_path / "first.log", *arguments) as follower:
                follower.wait_for("offcpu: sent ")
                collector.stop()
                follower.wait_for("Trying again")
                follower.stop()
            recorder.stop()
        with Follower(tmp_path / "second.log", *arguments) as follower:
            follower.wait_for("Trying again")
            collector.start()
            with Recorder(folder / "offcpu.data", *options) as recorder:
                let_rotate()
                recorder.stop()
            follower.wait_for(f"sent {newest()}")
            assert "deleted" not in follower.stop()
    assert_series_arrived(collector.received(), list(folder.glob("offcpu.data.*")))


@needs_root
def test_what_a_killed_recorder_leaves_is_sent(folder, collector):
    def recorded():
        return any(offcpu("flame", path, status=None).stdout for path in folder.glob(".*.part"))

    with Target(workload("known"), "deadlock", "--wait") as target:
        with Recorder(folder / "offcpu.data", "-p", target.pid, "--rotate", "1h"):
            wait_until(recorded)
            assert push("--to", collector.url, folder) == "offcpu: 0 files sent\n"
    assert "1 file sent" in push("--to", collector.url, folder)
    assert collector.received().totals() == reported_totals(*folder.glob(".*.part"))


@needs_root
@pytest.mark.parametrize(
    "folder_owner, file_owner, user, kept",
    [(0, 0, 0, 0), (NOBODY, NOBODY, NOBODY, 0), (0, NOBODY, 0, OPENING), (NOBODY, 0, 0, OPENING)],
)
def test_root_keeps_only_what_opening_the_files_takes(
    folder_owner, file_owner, user, kept, recordings, collector, tmp_path
):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, folder_owner, folder_owner)
        os.chown(shutil.copy(recordings / "beta.data", folder), file_owner, file_owner)
        with Follower(tmp_path / "log", "--to", collector.url, folder) as follower:
            follower.wait_for("offcpu: sent ")
            lines = Path(f"/proc/{follower.process.pid}/status").read_text().splitlines()
    status = {name: value.split() for name, value in (line.split(":", 1) for line in lines)}
    assert status["Uid"] == [str(user)] * 4
    assert (int(status["CapPrm"][0], 16), status["NoNewPrivs"]) == (kept, ["1"])


def test_only_the_sender_has_a_network_library():
    def libraries(program):
        return subprocess.check_output(["ldd", program], text=True)

    assert "libcurl" not in libraries(OFFCPU)
    assert "libcurl" in libraries(BUILD / "offcpu-push")
    assert "libbpf" not in libraries(BUILD / "offcpu-push")


def test_missing_sender_is_named(tmp_path):
    command = [shutil.copy(OFFCPU, tmp_path), "push", "--to", "http://127.0.0.1:1", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and f"cannot run {tmp_path}/offcpu-push" in done.stderr


def certificate(folder, name, subject):
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes".split()
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName={subject}"]
    subprocess.run([*command, "-out", paths[0], "-keyout", paths[1]], check=True)
    return paths


def test_tls_with_a_client_certificate(recordings, tmp_path):
    server = certificate(tmp_path, "server", "IP:127.0.0.1")
    client = certificate(tmp_path, "client", "DNS:client")
    options = f"-certificate={server[0]}", f"-key={server[1]}", f"-client-authority={client[0]}"
    own = {
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": client[0],
        "OTEL_EXPORTER_OTLP_CLIENT_KEY": client[1],
    }
    trusting = {**own, "OTEL_EXPORTER_OTLP_CERTIFICATE": server[0]}
    path = recordings / "beta.data"
    with Collector(tmp_path, *options) as collector:
        assert "OTLP_CERTIFICATE" in push("--to", collector.url, path, status=1, **own)
        other_name = collector.url.replace("127.0.0.1", "localhost")
        assert "host name" in push("--to", other_name, path, status=1, **trusting)
        assert not collector.received().requests
        push("--to", collector.url, path, **trusting)
    assert collector.received().totals() == reported_totals(path)
