"""Each way to get offcpu gives a program that records and reports outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, Recording, Target, commands, needs_root, offcpu
from harness import options_of, wait_until_asleep, workload
from receivers import environment, reported_totals

AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


def run(*command, **kwargs):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, **kwargs
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def make(*args):
    return run("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *args)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def expect_deadlock(report):
    """The deadlock takes whole, named stacks and the target's memory to find."""
    assert len(report["deadlocks"]) == 1
    assert any("pthread_mutex_lock" in wait["stack"] for wait in report["waits"])


def expect_it_works(program, folder, pid):
    run(*program, "record", "-p", pid, "-d", "0.2", cwd=folder)
    expect_deadlock(json.loads(run(*program, "report", "--json", cwd=folder).stdout))
    run(*program, "flame", "-o", "page.html", cwd=folder)
    assert "<script" in (folder / "page.html").read_text()


@pytest.fixture(scope="module")
def deadlocked():
    with Target(workload("known"), "deadlock", "--wait") as target:
        target.go()
        wait_until_asleep(target.pid, 3)
        yield target.pid


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture
def open_folder():
    """A folder that `nobody` owns and can reach."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        shutil.chown(folder, "nobody")
        yield Path(folder)


@needs_root
def test_the_installed_program(prefix, tmp_path, deadlocked):
    expect_it_works([prefix / "bin/offcpu"], tmp_path, deadlocked)


def test_uninstall_removes_what_install_staged_and_nothing_else(tmp_path):
    stage = tmp_path / "a stage"
    (stage / "opt/bin").mkdir(parents=True)
    (stage / "opt/bin/other").touch()
    make("install", f"DESTDIR={stage}", "PREFIX=/opt")
    assert files_in(stage) >= {
        "opt/bin/offcpu",
        "opt/bin/offcpu-push",
        "opt/lib/systemd/system/offcpu-record.service",
        "opt/lib/systemd/system/offcpu-push.service",
        "opt/share/man/man1/offcpu.1",
        "opt/share/bash-completion/completions/offcpu",
        "opt/share/zsh/site-functions/_offcpu",
        "opt/share/doc/offcpu/docs/install.md",
    }
    unit = (stage / "opt/lib/systemd/system/offcpu@.service").read_text()
    assert "ExecStart=/opt/bin/offcpu record" in unit
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt")
    assert files_in(stage) == {"opt/bin/other"}


@needs_root
def test_the_deb(tmp_path, deadlocked, collector):
    package = next(BUILD.glob(f"offcpu_{offcpu('--version').stdout.split()[1]}_*.deb"))
    needed = run("dpkg-deb", "--field", package, "Depends").stdout
    assert "libbpf1" in needed and "libcurl4" in needed
    assert "Inst offcpu" in run("apt-get", "install", "--simulate", "--reinstall", package).stdout

    # Into a root of its own, whose empty database knows none of the libraries.
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-depends"]
    run(*dpkg, "--install", package)
    expect_it_works([root / "usr/bin/offcpu"], tmp_path, deadlocked)
    sending = ["push", "--to", collector.url, tmp_path / "offcpu.data"]
    run(root / "usr/bin/offcpu", *sending, env=environment())
    assert collector.received().totals() == reported_totals(tmp_path / "offcpu.data")
    run(*dpkg, "--purge", "offcpu")
    assert not (root / "usr").exists()


@needs_root
def test_the_static_binary_alone_in_an_empty_root(tmp_path, deadlocked):
    shutil.copy(BUILD / "static/offcpu", tmp_path)
    (tmp_path / "proc").mkdir()
    (tmp_path / "sys").mkdir()
    enter = 'mount --rbind /proc proc; mount --rbind /sys sys; exec chroot . /offcpu "$@"'
    expect_it_works(["unshare", "--mount", "sh", "-ec", enter, "sh"], tmp_path, deadlocked)


@needs_root
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this tree is not a git repository")
def test_a_clone_builds_without_root_or_btf(open_folder, tmp_path, deadlocked):
    clone = open_folder / "clone"
    run("git", "clone", "--quiet", "--depth=1", f"file://{ROOT}", clone)
    run("chown", "-R", "nobody", clone)
    hide_btf = 'mount -t tmpfs none /sys/kernel/btf; exec "$@"'
    # An ordinary user's PATH lacks sbin, where Debian keeps bpftool. -O0 only saves time.
    build = ["env", "-i", "PATH=/usr/bin:/bin", "make", f"-j{os.cpu_count()}", "CFLAGS=-O0"]
    build += ["install", f"PREFIX={open_folder}"]
    run("unshare", "--mount", "sh", "-ec", hide_btf, "sh", *AS_NOBODY, *build, cwd=clone)
    shutil.rmtree(clone)
    expect_it_works([open_folder / "bin/offcpu"], tmp_path, deadlocked)


def test_the_man_page_has_every_command_and_option(prefix):
    page = run("man", "--warnings", "-l", prefix / "share/man/man1/offcpu.1")
    assert page.stderr == ""
    parts = re.split(r"^   offcpu (\w+)$", page.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2]))
    assert list(sections) == commands()
    for command, text in sections.items():
        assert options_of(command) <= set(re.findall(r"--?\w[\w-]*", text))


def bash_offers(prefix, *words):
    script = """source "$1"; COMP_WORDS=(offcpu "${@:2}"); COMP_CWORD=$(($# - 1))
                _offcpu; printf '%s\\n' "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/offcpu"
    return set(run("bash", "-c", script, "bash", completion, *words, cwd=prefix).stdout.split())


def test_bash_completes(prefix):
    assert bash_offers(prefix, "re") == {"record", "report"}
    for command in commands():
        assert bash_offers(prefix, command, "-") == options_of(command)
    assert bash_offers(prefix, "report", "-i", "sh") == {"share"}
    assert bash_offers(prefix, "record", "--output", "=", "sh") == {"share"}
    assert str(os.getpid()) in bash_offers(prefix, "record", "-p", "")
    assert bash_offers(prefix, "record", "-d", "") == set()
    assert "sleep" in bash_offers(prefix, "record", "--", "slee")


@pytest.mark.parametrize(
    "typed, completed",
    [("rep", "report"), ("record --thres", "record --threshold"), ("why -i sh", "why -i share")],
)
def test_zsh_completes(prefix, tmp_path, typed, completed):
    # Completion needs a terminal. The program is a function that shows what it was given.
    (tmp_path / ".zshrc").write_text(
        f"fpath+=({prefix}/share/zsh/site-functions); autoload compinit; compinit -u -D\n"
        'offcpu() { print -r -- "given<$*>" }; PS1="ready> "\n'
    )
    script = """zmodload zsh/zpty; zpty shell zsh -d -i; zpty -r shell out '*ready> *'
                zpty -w shell "offcpu $1"$'\\t'; zpty -r shell out '*given<*>*'; print -r -- $out"""
    env = {**os.environ, "ZDOTDIR": str(tmp_path), "TERM": "xterm"}
    shown = run("zsh", "-c", script, "zsh", typed, cwd=prefix, env=env).stdout
    assert re.search(r"given<(.*?)[=/]?>", shown)[1] == completed


def test_systemd_accepts_the_units(prefix, tmp_path):
    shutil.copytree(prefix / "lib/systemd/system", tmp_path, dirs_exist_ok=True)
    (tmp_path / "sample.service").write_text("[Service]\nExecStart=/bin/true\n")
    units = [tmp_path / f"offcpu{name}.service" for name in ("@sample", "-record", "-push")]
    done = run("systemd-analyze", "verify", "--man=no", *units)
    assert done.stdout + done.stderr == ""


@needs_root
def test_the_units_command_records_with_the_units_capabilities(prefix, open_folder, deadlocked):
    unit = (prefix / "lib/systemd/system/offcpu@.service").read_text()
    settings = dict(re.findall(r"^(\w+)=(.*)", unit, re.MULTILINE))
    assert settings["AmbientCapabilities"] == settings["CapabilityBoundingSet"]
    names = settings["AmbientCapabilities"].lower().replace("cap_", "+").split()
    held = ",".join(["-all", *names])
    limits = [f"--{which}={held}" for which in ("inh-caps", "ambient-caps", "bounding-set")]

    # As a drop-in would, this names a process instead of a service's cgroup.
    command = settings["ExecStart"].replace("$OFFCPU_TARGET", f"-p {deadlocked} -d 0.2")
    command = command.replace("$OFFCPU_OPTIONS", re.search(r'OFFCPU_OPTIONS=(.*)"', unit)[1])
    state = open_folder / settings["StateDirectory"].replace("%i", "sample")
    run(*AS_NOBODY, "mkdir", "-p", state)
    words = shlex.split(command.replace("%S", str(open_folder)).replace("%i", "sample"))
    program = shutil.copy(words[0], open_folder / "program")
    run("unshare", "--net", *AS_NOBODY, "--no-new-privs", *limits, program, *words[1:])

    [recording] = state.iterdir()
    expect_deadlock(Recording(recording).report())
