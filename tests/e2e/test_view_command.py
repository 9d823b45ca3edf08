"""`offcpu view`: where it writes the page, and when it opens it."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import OFFCPU, needs_root, offcpu, wait_until

NOBODY = 65534


@pytest.fixture
def folder(sketch, tmp_path):
    """With a recording, and an xdg-open that notes its argument."""
    shutil.copy(sketch("chain").path, tmp_path / "offcpu.data")
    (tmp_path / "xdg-open").write_text('#!/bin/sh\necho "$@" >>opened\n')
    (tmp_path / "xdg-open").chmod(0o755)
    return tmp_path


def view(folder, *args, status=0, **variables):
    return offcpu("view", *args, status=status, cwd=folder, env={"PATH": str(folder), **variables})


def test_it_writes_the_page_of_flame_and_says_where(folder):
    done = view(folder)
    assert done.stdout == f"{folder}/offcpu.html\n" and "open that file" in done.stderr
    offcpu("flame", "-o", "flame.html", cwd=folder)
    assert (folder / "offcpu.html").read_bytes() == (folder / "flame.html").read_bytes()
    assert view(folder, "-o", "-").stdout == (folder / "flame.html").read_text()


@pytest.fixture
def home(folder):
    """A copy of the folder and the program that an ordinary user can reach."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        for path in OFFCPU, *folder.iterdir():
            Path(shutil.copy(path, name)).chmod(0o755)
        if not os.geteuid():
            os.chown(name, NOBODY, NOBODY)
        yield Path(name)


def view_as_user(home, *args, **variables):
    user = {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    env = {"PATH": str(home), **variables}
    return offcpu("view", *args, executable=home / "offcpu", cwd=home, env=env, **user)


def test_it_hands_the_page_to_xdg_open(home):
    view_as_user(home, "-o", "-dash.html", DISPLAY=":0")
    wait_until(lambda: (home / "opened").exists() and (home / "opened").read_text())
    assert (home / "opened").read_text() == f"{home}/-dash.html\n"


# These two go without xdg-open, so that each attempt to run it shows at once.
def test_it_opens_the_page_only_on_a_desktop_and_if_wanted(home):
    (home / "xdg-open").unlink()
    for variable in "DISPLAY", "WAYLAND_DISPLAY", "BROWSER":
        assert "cannot run xdg-open" in view_as_user(home, **{variable: "set"}).stderr
    assert "xdg-open" not in view_as_user(home).stderr
    assert "xdg-open" not in view_as_user(home, "--no-open", DISPLAY=":0").stderr


@needs_root
@pytest.mark.parametrize("variables", [{}, {"SUDO_UID": "0"}], ids=["su", "sudo"])
def test_root_starts_no_browser(folder, variables):
    (folder / "xdg-open").unlink()
    said = view(folder, DISPLAY=":0", BROWSER="firefox", **variables).stderr
    assert "open that file" in said and "xdg-open" not in said


@pytest.mark.parametrize(
    "recording, name",
    [("web.data", "web.html"), ("web.data.003", "web.003.html"), ("a.database", "a.database.html")],
)
def test_the_page_is_named_after_the_recording(folder, recording, name):
    (folder / "elsewhere").mkdir()
    (folder / "offcpu.data").rename(folder / "elsewhere" / recording)
    assert view(folder, f"elsewhere/{recording}").stdout == f"{folder}/{name}\n"


def test_it_replaces_its_own_page_and_no_other_file(folder):
    view(folder, "--title", "First")
    view(folder, "--title", "Second")
    assert "<h1>Second</h1>" in (folder / "offcpu.html").read_text()
    (folder / "offcpu.html").write_text("<html>mine</html>")
    assert "is not a page of offcpu's" in view(folder, status=1).stderr
    assert (folder / "offcpu.html").read_text() == "<html>mine</html>"


def test_a_missing_recording_leaves_nothing_behind(folder):
    before = set(folder.iterdir())
    done = view(folder, "missing.data", status=1, DISPLAY=":0")
    assert "missing.data" in done.stderr and not done.stdout
    assert set(folder.iterdir()) == before
