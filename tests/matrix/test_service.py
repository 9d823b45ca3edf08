"""The units as they are shipped, under systemd, on Debian's kernel with its default settings."""

import gzip
import tarfile
from io import BytesIO

import pytest
from guest import Guest, longest_wait
from guests import machine
from guests.kernels import KERNELS
from receivers import Received, assert_series_arrived, receiver_program

KERNEL = "6.1-amd64"
# Another user's program. As a template's instance it lies in a slice of its own.
SAMPLE_UNIT = "[Service]\nUser=service\nPrivateTmp=yes\nExecStart=/bin/known deadlock\n"


RECEIVER_UNIT = """[Service]
ExecStart=/bin/otlp-receiver -port=4318
StandardOutput=append:/tmp/received
StandardError=journal
"""
SETTINGS = """OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318
OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer s3cr3t
"""
# `await TEXT COUNT` waits until so many lines of the units' log hold the text.
WATCH = """
: >log
journalctl --follow --lines=all --output=cat -u offcpu-record -u offcpu-push >>log &
await() {
    until [ "$(grep -c "$1" log)" -ge "$2" ]; do
        if grep -q 'Failed with result' log; then cat log >&2; exit 1; fi
        sleep 0.5
    done
}
"""


@pytest.fixture(scope="module")
def under_systemd(tmp_path_factory):
    with machine.boot(
        KERNELS[KERNEL], tmp_path_factory.mktemp("boot"), with_systemd=True
    ) as running:
        yield running


@pytest.fixture
def guest(under_systemd, tmp_path):
    with Guest(under_systemd, tmp_path) as guest:
        yield guest


@pytest.mark.kernels(KERNEL)
def test_the_unit_follows_a_service_from_its_start_to_its_stop(guest):
    assert guest.run("sysctl -n kernel.perf_event_paranoid").stdout == "3\n"
    recording = guest.recording_of(
        f"""
        echo '{SAMPLE_UNIT}' >/etc/systemd/system/sample@.service
        systemctl enable offcpu@sample@one
        systemctl start sample@one
        journalctl --follow --lines=all -u offcpu@sample@one >log &
        until grep -q Recording log; do
            if grep -q Failed log; then cat log >&2; exit 1; fi
            sleep 1
        done
        sleep 1
        systemctl stop sample@one
        while systemctl -q is-active offcpu@sample@one; do sleep 1; done
        systemctl show -p ActiveState -p Result -p NRestarts offcpu@sample@one
        cp /var/lib/offcpu/sample@one/offcpu.data.* data
        """
    )
    assert set(recording.stdout.split()) == {
        "ActiveState=inactive",
        "Result=success",
        "NRestarts=0",
    }
    report = recording.report()
    assert report["complete"] and len(report["deadlocks"]) == 1 and not report["notes"]
    wait = longest_wait(recording.script(), "transfer")
    assert {"transfer", "pthread_mutex_lock", "do_futex_[k]"} <= set(wait["stack"])


@pytest.mark.kernels(KERNEL)
def test_the_machines_recording_arrives_whole_across_restarts(guest, tmp_path):
    receiver_program()
    # Each stop of the recorder finishes a file, so there is no need to wait for a rotation.
    sender = guest.run(
        f"""
        echo '{SAMPLE_UNIT}' >/etc/systemd/system/shop.service
        echo '{RECEIVER_UNIT}' >/etc/systemd/system/receiver.service
        (umask 077; echo '{SETTINGS}' >/etc/offcpu-push.env)
        {WATCH}
        systemctl start shop receiver offcpu-push offcpu-record
        await ^Recording 1
        sleep 2
        systemctl restart offcpu-record
        await 'offcpu: sent ' 1
        systemctl stop receiver
        await ^Recording 2
        systemctl stop offcpu-record
        await 'Trying again' 1
        systemctl restart offcpu-push
        await 'sending to' 2
        systemctl start receiver
        await "sent $(ls /var/lib/offcpu-record/offcpu.data.* | tail -n 1)" 1
        pid=$(systemctl show --value -p MainPID offcpu-push)
        grep -E '^(Uid|CapPrm|CapBnd)' /proc/$pid/status
        grep offcpu-record /proc/$pid/mounts
        systemctl show offcpu-push | cat - log /proc/$pid/cmdline >&2
        systemctl stop offcpu-push shop receiver
        """
    )
    uid, held, bound, mount = (line.split() for line in sender.stdout.splitlines())
    assert int(uid[1]) > 0 == int(held[1], 16) == int(bound[1], 16)
    assert "ro" in mount[3].split(",") and "s3cr3t" not in sender.stderr

    files = guest.run("tar -c -C /var/lib/offcpu-record/ .").data
    tarfile.open(fileobj=BytesIO(files)).extractall(tmp_path)
    received = Received(gzip.decompress(guest.run("gzip -1 <received").data).decode())
    assert_series_arrived(received, list(tmp_path.glob("offcpu.data.*")))
    shop = [sample for sample in received.samples if sample["service.name"] == "shop"]
    assert any(frame["name"] == "transfer" for sample in shop for frame in sample["frames"])
