"""The unit as it is shipped, under systemd, on Debian's kernel with its default settings."""

import pytest
from guest import Guest, longest_wait
from guests import machine
from guests.kernels import KERNELS

# Another user's program. As a template's instance it lies in a slice of its own.
SAMPLE_UNIT = "[Service]\nUser=service\nPrivateTmp=yes\nExecStart=/bin/known deadlock\n"


@pytest.fixture
def guest(request, tmp_path):
    with machine.boot(KERNELS[request.param], tmp_path, with_systemd=True) as running:
        with Guest(running, tmp_path) as guest:
            yield guest


@pytest.mark.kernels("6.1-amd64")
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
