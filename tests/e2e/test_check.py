import json
import os
import shutil
import subprocess

import pytest
from harness import OFFCPU, needs_root, offcpu

# All of a user's recorders share what the kernel lets that user lock.
HELD = "+sys_admin,+bpf,+perfmon,+dac_override"
AS_UNUSED_USER = f"setpriv --reuid=47110 --inh-caps={HELD} --ambient-caps={HELD}"


def checks_of(stdout):
    return {check["name"]: check for check in json.loads(stdout)["checks"]}


def check_without(*capabilities):
    dropped = ",".join(f"-{name}" for name in capabilities)
    command = [shutil.which("setpriv"), "--bounding-set", dropped, OFFCPU, "check", "--json"]
    return subprocess.run(command, capture_output=True, text=True)


@needs_root
def test_root_can_record():
    text, data = offcpu("check").stdout, offcpu("check", "--json").stdout
    assert os.uname().release in text and "Recording works" in text
    assert json.loads(data)["can_record"]
    assert {"BPF", "BTF"} < set(checks_of(data))
    for name, check in checks_of(data).items():
        [line] = [line for line in text.splitlines() if line.startswith(name + "  ")]
        assert line.split()[len(name.split())] == check["verdict"] in ("ok", "limited")


@needs_root
def test_the_pmu_is_judged_as_record_finds_it(tmp_path):
    verdict = checks_of(offcpu("check", "--json").stdout)["hardware counters"]["verdict"]
    done = offcpu("record", "-o", tmp_path / "data", "-e", "cycles", "--", "true", status=None)
    assert (verdict == "ok") == (done.returncode == 0)


@needs_root
def test_without_privilege_it_fails_and_gives_the_fix():
    done = check_without("sys_admin", "bpf", "perfmon")
    assert done.returncode == 1 and not json.loads(done.stdout)["can_record"]
    bpf = checks_of(done.stdout)["BPF"]
    assert bpf["verdict"] == "failed"
    assert "CAP_BPF and CAP_PERFMON" in bpf["detail"] and "root" in bpf["detail"]


@needs_root
@pytest.mark.parametrize(
    "dropped, name, fix",
    [
        (["sys_ptrace"], "other processes", "add CAP_SYS_PTRACE"),
        (["dac_override", "dac_read_search"], "other processes", "add CAP_DAC_READ_SEARCH"),
    ],
)
def test_a_lesser_lack_only_limits(dropped, name, fix):
    done = check_without(*dropped)
    check = checks_of(done.stdout)[name]
    assert done.returncode == 0 and check["verdict"] == "limited" and fix in check["detail"]


@needs_root
@pytest.mark.parametrize(
    "launcher, cause",
    [
        (f"prlimit --memlock=0 {AS_UNUSED_USER}", None),
        ("prlimit --nofile=20", "raise `ulimit -n`"),
        ("unshare --time --fork --monotonic=1000", "time namespace"),
        ("unshare --pid --fork", "/proc does not show"),
        ("unshare --pid --fork --mount-proc", None),
    ],
)
def test_check_and_record_agree(tmp_path, launcher, cause):
    def run(*arguments):
        command = [*launcher.split(), OFFCPU, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    tmp_path.chmod(0o777)
    checked, recorded = run("check"), run("record", "--", "true")
    assert checked.returncode == recorded.returncode == bool(cause), checked.stdout
    assert checked.stderr == ""
    if cause:
        assert cause in checked.stdout and cause in recorded.stderr


def test_an_operand_is_a_usage_error():
    assert "unexpected argument" in offcpu("check", "now", status=2).stderr
