"""The privileges that docs/kernels.md lists are enough, and what is missing is named."""

import json

import pytest
from guest import disk_reads, longest_wait

REQUIRED = ["bpf", "perfmon"]
DOCUMENTED = [*REQUIRED, "sys_ptrace", "dac_read_search", "syslog", "ipc_lock"]

# Another user's deadlocked program, in a folder that only that user may enter.
PRIVATE_TARGET = """
mkdir -p private; cp /bin/known private; chown -R 2000 private; chmod 700 private
/bin/setpriv --reuid 2000 --regid 2000 --clear-groups private/known deadlock & target=$!
sleep 0.5
"""


def user_with(capabilities):
    granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    identity = "--reuid 1000 --regid 1000 --clear-groups"
    return f"/bin/setpriv {identity} --inh-caps {granted} --ambient-caps {granted}"


def check(guest, launcher="", status=0):
    result = json.loads(guest.run(f"{launcher} offcpu check --json", status).stdout)
    return {check["name"]: check for check in result["checks"] if check["verdict"] != "ok"}


def refusal(guest, launcher=""):
    answer = guest.run(f"{launcher} offcpu record -o data -- touch ran", status=1)
    guest.run("test ! -e data && test ! -e ran")
    [line] = answer.stderr.splitlines()
    return line


@pytest.fixture
def mainline_paranoia(guest):
    guest.run("sysctl kernel.perf_event_paranoid=2")
    yield
    guest.run("sysctl kernel.perf_event_paranoid=3")


def test_the_documented_capabilities_give_whole_named_stacks(guest, mainline_paranoia):
    launcher = user_with(DOCUMENTED)
    assert check(guest, launcher).keys() <= {"hardware counters", "uprobes"}
    recording = guest.attach("-p $target", PRIVATE_TARGET, "sleep 0.5", launcher)
    wait = longest_wait(recording.script(), "transfer")
    assert {"transfer", "pthread_mutex_lock", "do_futex_[k]"} <= set(wait["stack"])
    assert wait["reason"] == "futex" and "journal_lock" in wait["object"]


@pytest.mark.kernels("6.1-amd64")
def test_two_capabilities_record_ones_own_program(guest, mainline_paranoia):
    launcher = user_with(REQUIRED)
    assert "CAP_SYSLOG" in check(guest, launcher)["kernel symbols"]["detail"]
    recording = guest.recording_of(f"{launcher} offcpu record -o data -- known tail")
    assert recording.width("usual_wait") >= 200 * 5000
    assert "kernel frames have no names" in recording.stderr


@pytest.mark.kernels("6.1-amd64")
@pytest.mark.parametrize("missing", REQUIRED)
def test_a_missing_capability_is_named(guest, mainline_paranoia, missing):
    launcher = user_with(name for name in DOCUMENTED if name != missing)
    assert f"without CAP_{missing.upper()}." in refusal(guest, launcher)
    assert f"without CAP_{missing.upper()}." in check(guest, launcher, status=1)["BPF"]["detail"]


@pytest.mark.kernels("6.1-amd64")
def test_debians_stricter_paranoia_is_named(guest):
    assert "kernel.perf_event_paranoid is above 2" in refusal(guest, user_with(DOCUMENTED))


def test_kernel_frames_are_named_without_the_listing(guest):
    launcher = """unshare -m sh -c 'mount --bind /dev/null /proc/kallsyms; exec "$@"' -"""
    read = "/bin/dd if=/dev/vda of=/dev/null bs=4096 count=20 iflag=direct"
    recording = guest.recording_of(f"{launcher} offcpu record -o data -- {read}")
    reads = disk_reads(recording.script())
    assert any("virtblk_done_[k]" in read["waker"].get("stack", []) for read in reads)


@pytest.mark.kernels("6.1-amd64")
def test_addresses_that_are_hidden_even_from_root_get_no_names(guest):
    restricted = """sh -c 'sysctl kernel.kptr_restrict=2; "$@"; sysctl kernel.kptr_restrict=0' -"""
    recording = guest.recording_of(f"{restricted} offcpu record -o data -- sleep 0.1")
    assert "kernel frames have no names" in recording.stderr
    stack = longest_wait(recording.script(), "sleep")["stack"]
    kernel = [frame for frame in stack if frame.endswith("_[k]")]
    assert kernel and all(frame.startswith("[kernel]+0x") for frame in kernel)


@pytest.mark.kernels("6.12-amd64")
def test_a_kernel_without_btf_is_refused(guest):
    launcher = """unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf; exec "$@"' -"""
    assert "CONFIG_DEBUG_INFO_BTF" in refusal(guest, launcher)
    assert check(guest, launcher, status=1)["BTF"]["verdict"] == "failed"


@pytest.mark.kernels("5.10-amd64")
def test_an_old_kernel_is_refused(guest):
    line = refusal(guest)
    assert "too old" in line and "5.15 or later" in line
    assert check(guest, status=1)["kernel features"]["verdict"] == "failed"
