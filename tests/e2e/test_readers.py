"""script, flame and diff on made-up recordings, whose every time is known."""

import json
import os
import re
import resource
import subprocess

import pytest
from harness import BUILD, MS, OFFCPU, Recording, offcpu

START = 1_000_000 * MS
ESCAPED = '#a;b\\x0a\\x1b[31m"</script>\\xffé:'
FAST = """\
holder;main;refill;[on-cpu] 3000000
request;main;lock;futex_wait_[k];[blocked: futex] 600000
request;main;lock;futex_wait_[k];[runnable] 30000
request;main;parse;[on-cpu] 300000
request;main;render;[on-cpu] 2055000
request;main;reply;[blocked] 15000
spare;main;epoll_wait;[blocked: poll] 3000000
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings")
    subprocess.run([BUILD / "reader_recordings", path], check=True)
    subprocess.run([BUILD / "many_waits", path / "many.data", "40000"], check=True)
    return path


@pytest.fixture
def fast(folder):
    return Recording(folder / "fast.data")


def total(recording, *args):
    return sum(weight for _, weight in recording.flame(*args))


def names(recording, *args):
    return {frames[0] for frames, _ in recording.flame(*args)}


def test_folded_stacks_give_each_function_its_wall_time(fast):
    assert fast.read("flame") == FAST


def test_flame_options(fast):
    assert fast.read("flame", "--counter", "page-faults") == "request;main;parse;[on-cpu] 210\n"
    assert "request;main;parse parse.c:12;[on-cpu] 300000\n" in fast.read("flame", "--lines")
    assert "[on-cpu];parse;main;request 300000\n" in fast.read("flame", "--inverted")
    woken = "futex_wait_[k];[woken by];holder;main;unlock;[blocked: futex] 600000\n"
    assert woken in fast.read("flame", "--wakers")


def test_the_critical_path_hands_a_wait_to_its_waker(fast):
    assert fast.width("holder", "--critical-path", "--comm", "request") == 600_000
    assert total(fast, "--critical-path", "--comm", "request") == 3_000_000


def test_a_wait_is_two_events(fast):
    events = fast.script("--tid", 101, "--state", "off-cpu", "--time", ",0.1")
    thread = {"pid": 100, "tid": 101, "comm": "request", "cpu": 0}
    stack = ["futex_wait_[k]", "lock", "main"]
    holder = {"pid": 100, "tid": 102, "comm": "holder", "stack": ["unlock", "main"]}
    assert events == [
        {
            **thread,
            "time_ns": START + 10 * MS,
            "duration_ns": 20 * MS,
            "state": "blocked",
            "stack": stack,
            "reason": "futex",
            "object": "cache_lock (0x10)",
            "sleep_state": "interruptible",
            "waker": {"kind": "thread", **holder},
        },
        {
            **thread,
            "time_ns": START + 30 * MS,
            "duration_ns": MS,
            "state": "runnable",
            "stack": stack,
            "reason": "run queue",
            "object": "",
            "cpu_holder": {"pid": 77, "tid": 78, "comm": "hog"},
        },
    ]


def test_script_is_in_time_order_and_adds_events_on_request(fast):
    plain, full = fast.script(), fast.script("--spans", "--short-waits")
    assert [event["time_ns"] for event in full] == sorted(event["time_ns"] for event in full)
    assert [event for event in full if "span" not in event and "weight_ns" not in event] == plain
    assert [event["duration_ns"] for event in full if "span" in event] == [31 * MS] * 30
    assert [event["stack"][0] for event in full if "weight_ns" in event] == ["reply"] * 30
    assert plain[1]["counters"] == {"cpu-clock": 10 * MS, "page-faults": 7}
    assert (plain[0]["inner_pid"], plain[0]["began_before"], plain[0]["unfinished"]) == (1, 1, 1)
    assert "inner_pid" not in plain[1]


def test_text_has_the_layout_of_perf_script(fast):
    blocks = fast.read("script", "--wakers").split("\n\n")[:-1]
    assert len(blocks) == len(fast.script()) == len(fast.read("script", "-G").splitlines())
    head, *frames = blocks[2].splitlines()
    assert re.match(r"request +100/101 \[000\] +1000\.010000: +20000000 offcpu-time: ", head)
    assert 'reason=futex object="cache_lock (0x10)"' in head
    own = [re.fullmatch(r"\t *[0-9a-f]+ (\w+) \(\S+\)", frame)[1] for frame in frames[:3]]
    assert own == ["futex_wait", "lock", "main"]
    assert all(frame.startswith("#") for frame in frames[3:]) and "unlock" in frames[4]


@pytest.mark.parametrize(
    "args, expected",
    [
        (["--pid", "100"], {"request", "holder"}),
        (["--tid", "101 200"], {"request", "spare"}),
        (["--comm", "holder, spare"], {"holder", "spare"}),
        (["--pid", "100", "--comm", "spare,request"], {"request"}),
        (["--state", "Runnable"], {"request"}),
        (["--state", "ON_CPU"], {"request", "holder"}),
        (["--no-idle"], {"request", "holder"}),
    ],
)
def test_filters_select_threads(fast, args, expected):
    assert names(fast, *args) == expected
    assert {event["comm"] for event in fast.script(*args)} == expected


def test_no_idle_keeps_a_wait_for_a_busy_thread(fast):
    assert fast.width("lock", "--no-idle") == 630_000
    assert fast.width("lock", "--no-idle", "--state", "runnable") == 30_000


@pytest.mark.parametrize(
    "text", ["1.015,2.5", "00:13:21.015,00:13:22.5", "2023-11-14T22:13:21.015Z,2500ms"]
)
def test_time_cuts_waits_at_its_ends(fast, text):
    assert total(fast, "--time", text) == 3 * 1_485_000
    first = fast.script("--time", text, "--comm", "request")[0]
    assert (first["time_ns"], first["duration_ns"]) == (START + 1015 * MS, 15 * MS)


def test_a_time_just_before_the_start_is_not_tomorrow(fast):
    assert fast.read("flame", "--time", "00:13,") == FAST


def test_a_series_equals_one_file(folder, fast):
    first, second, third = sorted(folder.glob("series.*"))
    assert Recording(third).read("flame", first, second, "-i", first) == FAST
    assert Recording(third).script("-i", second, "-i", first) == fast.script()
    apart = offcpu("flame", "-i", first, third, "--comm", "spare")
    assert apart.stdout.endswith(" 2000000\n")
    assert "1.00 s between the files was not recorded" in apart.stderr


def test_hosts_are_labelled_and_aligned(folder, fast):
    other = ["-i", folder / "other.data", "--comm", "spare"]
    assert names(fast, *other) == {"spare@host", "spare@other"}
    starts = {event["host"]: event["time_ns"] for event in fast.script(*other)}
    assert starts == {"host": START, "other": START + 1000 * MS}


def test_a_cut_file_gives_what_is_whole(folder, tmp_path):
    whole = (folder / "fast.data").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-60])
    done = offcpu("flame", "-i", tmp_path / "cut", "--comm", "spare")
    assert done.stdout.endswith(" 2000000\n")
    assert "incomplete" in done.stderr


def test_hostile_names_stay_text(folder):
    hostile = Recording(folder / "hostile.data")
    wait, sample = hostile.script()
    assert wait["comm"] == wait["object"] == wait["stack"][0] == wait["waker"]["comm"] == ESCAPED
    assert sample["kernel_thread"]
    folded = ESCAPED.replace(";", ":")
    assert hostile.flame() == [
        ([folded, "main", folded, "[blocked: pipe]"], 10_000),
        (["kworker/0:1_[k]", "kthread_[k]", "[on-cpu]"], 10_000),
    ]
    for text in (
        hostile.read("script", "--wakers"),
        hostile.read("flame", "--wakers"),
        offcpu("diff", hostile.path, folder / "fast.data").stdout,
    ):
        assert "\\x1b[31m" in text and not re.search(r"[\x00-\x08\x0b-\x1f]", text)
    heads = hostile.read("script", "-G").splitlines()
    assert len(heads) == 2 and not heads[0].startswith("#")


def test_losses_and_empty_selections_are_warned_of(folder, fast):
    assert "ring_full 3" in offcpu("flame", "-i", folder / "hostile.data").stderr
    assert "--comm 'request'" in offcpu("script", "-i", fast.path, "--comm", "reqest").stderr
    assert offcpu("flame", "-i", fast.path).stderr == ""


@pytest.mark.parametrize(
    "args, status, message",
    [
        (["--time", "3,4"], 1, "from 00:13:20.000 to 00:13:23.000"),
        (["--time", "09:00,09:01"], 1, "selects nothing"),
        (["--time", "2,1"], 2, "does not end after"),
        (["--state", "asleep"], 2, "on-cpu, runnable, blocked"),
        (["--pid", "12x"], 2, "12x"),
        (["--counter", "cycles"], 1, "it has cpu-clock, page-faults"),
        (["-o", "flame.png"], 2, ".svg"),
        (["-o", "no/such/folder"], 1, "no such file"),
        (["-o", "/dev/full"], 1, "no space left"),
        (["-i", "missing.data"], 1, "missing.data"),
    ],
)
def test_bad_input_gets_one_clear_line(fast, tmp_path, args, status, message):
    done = offcpu("flame", "-i", fast.path, *args, status=status, cwd=tmp_path)
    assert message in done.stderr and done.stderr.count("\n") == 1
    assert not done.stdout and not list(tmp_path.iterdir())


def test_the_output_never_replaces_the_recording(fast):
    assert "being read" in offcpu("script", "-i", fast.path, "-o", fast.path, status=2).stderr
    assert fast.read("flame") == FAST


def test_a_failed_write_leaves_the_earlier_file(fast, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    out = tmp_path / "out.txt"
    out.write_text("earlier")
    done = offcpu("script", "-i", fast.path, "-o", out, status=1, preexec_fn=limit_files)
    assert "file too large" in done.stderr
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "earlier"


@pytest.mark.parametrize("args", [["script"], ["script", "--json"], ["flame"]])
def test_a_closed_pipe_ends_quietly(folder, args):
    reader, writer = os.pipe()
    os.close(reader)
    command = [OFFCPU, *args, "-i", folder / "many.data"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_diff_scales_for_duration_and_compares_by_name(folder):
    files = folder / "fast.data", folder / "slow.data"
    diff = json.loads(offcpu("diff", "--json", *files).stdout)
    assert [row["change_ns"] for row in diff["states"]] == [-2400 * MS, 0, 2400 * MS]
    assert diff["reasons"][0]["reason"] == "futex"
    assert diff["stacks"][0] == {
        "state": "blocked",
        "reason": "futex",
        "before_ns": 1200 * MS,
        "after_ns": 3600 * MS,
        "change_ns": 2400 * MS,
        "comm": "request",
        "stack": ["futex_wait_[k]", "lock", "main"],
    }
    assert [row["change_ns"] for row in diff["stacks"] if row["stack"][0] == "parse"] == [0]
    assert "parse;[on-cpu] 600000 600000\n" in offcpu("diff", "--folded", *files).stdout
    absolute = offcpu("diff", "--folded", "--absolute", *files).stdout
    assert "parse;[on-cpu] 300000 600000\n" in absolute
    grew, shrank = offcpu("diff", *files).stdout.split("that grew")[1].split("that shrank")
    assert re.search(r"\+2\.40 s +\+200\.0% +blocked: futex +request +lock <- main", grew)
    assert "render <- main" in shrank and "parse" not in grew + shrank


def test_diff_text_merges_numbered_threads(folder):
    text = offcpu("diff", folder / "hostile.data", folder / "fast.data").stdout
    assert "kworker/*:*_[k]" in text


def test_diff_picks_its_format_by_extension(folder, tmp_path):
    files = folder / "fast.data", folder / "slow.data"
    offcpu("diff", "-o", tmp_path / "a.JSON", *files)
    assert (tmp_path / "a.JSON").read_text() == offcpu("diff", "--json", *files).stdout
    assert "two recordings" in offcpu("diff", files[0], status=2).stderr
