"""Help, suggestions and exit statuses, which all commands share."""

import re
import shlex
import subprocess

import pytest

from harness import commands, offcpu, options_of

READERS = ["report", "script", "flame", "view", "why", "evlist", "dump"]
COMMANDS = ["record", *READERS, "diff", "export", "push", "symbolize", "top", "check"]


def refusal(*args, status=2, **kwargs):
    done = offcpu(*args, status=status, **kwargs)
    assert done.stdout == ""
    assert re.fullmatch(r"offcpu: [^\n]+\n", done.stderr)
    return done.stderr


def test_the_overview_lists_every_command():
    assert sorted(commands()) == sorted(COMMANDS)
    assert offcpu("help").stdout == offcpu("-h").stdout == offcpu("--help").stdout


def test_no_command_is_a_wrong_command_line():
    done = offcpu(status=2)
    assert (done.stdout, done.stderr) == ("", offcpu("--help").stdout)


def test_version():
    assert re.fullmatch(r"offcpu \d+\.\d+\.\d+\n", offcpu("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_use_real_options(command):
    text = offcpu(command, "--help").stdout
    assert text == offcpu("help", command).stdout == offcpu(command, "-h").stdout
    assert f"usage: offcpu {command}" in text

    examples = re.findall(rf"offcpu {command}\b(.*)", text.split("\nexamples:\n")[1])
    assert examples
    for example in examples:
        words = shlex.split(re.split(r" -- | \| | && |  ", example)[0], comments=True)
        used = {word.split("=")[0] for word in words if re.match(r"--?[a-zA-Z]", word)}
        assert used <= options_of(command), example


@pytest.mark.parametrize(
    "typed, meant", [("reprot", "report"), ("flamme", "flame"), ("rec", "record")]
)
def test_a_mistyped_command_gets_a_suggestion(typed, meant):
    assert f"did you mean `offcpu {meant}`?" in refusal(typed)


def test_an_unknown_command_stays_text():
    message = refusal("frobnicate\x1b[2J")
    assert "frobnicate\\x1b[2J" in message and "--help" in message


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unknown_option_points_to_the_help(command):
    assert f"'--frobnicate'; see `offcpu {command} --help`" in refusal(command, "--frobnicate")


@pytest.mark.parametrize(
    "args, words",
    [
        (["report", "--jsno"], "did you mean --json?"),
        (["report", "--json=yes"], "--json takes no value"),
        (["report", "-i"], "needs a value"),
        (["report", "--pid", "many"], "--pid: 'many'"),
        (["record", "--threshold", "5", "--", "true"], "needs a unit"),
    ],
)
def test_a_wrong_option_is_named(args, words, tmp_path):
    assert words in refusal(*args, cwd=tmp_path)


@pytest.mark.parametrize("command", READERS)
def test_a_missing_recording_is_a_failure(command, tmp_path):
    assert "offcpu.data" in refusal(command, status=1, cwd=tmp_path)


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        done = offcpu("--help", status=1, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert "no space left" in done.stderr
