import json
import os
import shutil
import subprocess
from pathlib import Path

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
    "launcher, status",
    [
        (f"prlimit --memlock=0 {AS_UNUSED_USER}", 0),
        ("prlimit --nofile=20", 1),
        ("unshare --time --fork --monotonic=1000", 1),
        ("unshare --pid --fork", 1),
        ("unshare --pid --fork --mount-proc", 0),
    ],
)
def test_check_and_record_agree(tmp_path, launcher, status):
    def run(*arguments):
        command = [*launcher.split(), OFFCPU, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    tmp_path.chmod(0o777)
    checked, recorded = run("check"), run("record", "--", "true")
    assert checked.returncode == recorded.returncode == status, checked.stdout + recorded.stderr
    assert checked.stderr == ""
    if status:
        assert recorded.stderr.splitlines()[-1].removeprefix("offcpu: ") in checked.stdout


@pytest.fixture
def as_debian_kernel(tmp_path):
    """Runs offcpu where uname() names this release of Debian's 6.1."""

    def run(release, *arguments):
        source = f"""
        #include <string.h>
        #include <sys/utsname.h>
        int uname(struct utsname *name) {{
            *name = (struct utsname){{ "Linux", "host", "6.1.0-9-amd64" }};
            strcpy(name->version, "#1 SMP PREEMPT_DYNAMIC Debian {release}-1 (2023-05-08)");
            return 0;
        }}
        """
        library = tmp_path / "uname.so"
        compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(compiler, input=source, text=True, check=True)
        command = ["env", f"LD_PRELOAD={library}", OFFCPU, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    return run


@needs_root
def test_a_kernel_that_can_lock_up_is_refused_unless_overridden(as_debian_kernel, tmp_path):
    if b"\0__check_object_size\0" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
        pytest.skip("the bug needs CONFIG_HARDENED_USERCOPY")
    for command in ["record", "--", "touch", "ran"], ["check"]:
        done = as_debian_kernel("6.1.27", *command)
        said = " ".join((done.stdout + done.stderr).split())
        assert done.returncode == 1 and not (tmp_path / "ran").exists()
        assert "Linux 6.1.27 can lock up" in said and "boot 6.1.36 or later" in said
    for name, *rest in ["record", "--", "touch", "ran"], ["check"]:
        assert as_debian_kernel("6.1.27", name, "--ignore-kernel-bugs", *rest).returncode == 0
    assert (tmp_path / "ran").exists()


@needs_root
def test_a_bug_of_probes_refuses_only_spans(as_debian_kernel):
    assert as_debian_kernel("6.1.38", "record", "--", "true").returncode == 0
    done = as_debian_kernel("6.1.38", "record", "--span", "main", "--", "true")
    assert done.returncode == 1 and "boot 6.1.45 or later" in done.stderr
    verdicts = [
        checks_of(as_debian_kernel(release, "check", "--json").stdout)["kernel bugs"]["verdict"]
        for release in ("6.1.38", "6.1.52")
    ]
    assert verdicts == ["limited", "ok"]


def test_an_operand_is_a_usage_error():
    assert "unexpected argument" in offcpu("check", "now", status=2).stderr
