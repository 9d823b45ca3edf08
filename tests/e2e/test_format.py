"""Every release opens the recording of format 1, and `dump` and `evlist` show what is in it.

The fixture is `offcpu record -e '{cpu-clock,page-faults}' --span read_cache -- known chain`, in a
guest of the kernel matrix. It must never be made anew: it stands for users' old files.
"""

import collections
import io
import re
import struct
import zlib

import pytest
from harness import ROOT, Recording, offcpu

FIXTURE = Recording(ROOT / "tests" / "fixtures" / "format-1.data")
START_NS = 13_324_121_372
FIRST_RECORD_TAG, WAIT_TAG = 16, 21


def records(*filters):
    """Each dumped record's offsets, type and text."""
    found = re.findall(r"^0x(\w+)\+0x(\w+) (\w+)(.*)", FIXTURE.read("dump", *filters), re.M)
    return [(int(block, 16), int(at, 16), kind, text) for block, at, kind, text in found]


def number(text, field):
    found = re.search(rf" {field}=(\d+)", text)
    return int(found[1]) if found else 0


def varint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def entries_as_documented(data):
    """Reads by docs/format.md alone: each record's offsets, tag and values."""
    assert data[:12] == b"\x89OFFCPU\n\1\0\0\0"
    offset, chain = 12, zlib.crc32(data[:12])
    while offset < len(data):
        stored, inflated, _, crc, link = struct.unpack_from("<5I", data, offset)
        payload = data[offset + 20 : offset + 20 + stored]
        chain = zlib.crc32(data[offset : offset + 16], chain)
        assert (crc, link) == (zlib.crc32(payload), chain)
        content = io.BytesIO(zlib.decompress(payload))
        while (at := content.tell()) < inflated:
            tag = varint(content)
            body = io.BytesIO(content.read(varint(content)))
            if tag >= FIRST_RECORD_TAG:
                mask = varint(body)
                yield offset, at, tag, [varint(body) if mask >> i & 1 else 0 for i in range(64)]
        offset += 20 + stored


def test_the_fixture_reads_as_it_did():
    report = FIXTURE.report()
    assert (report["start_ns"], report["duration_ns"]) == (START_NS, 2_869_654_256)
    assert report["start_unix_ns"] == 1_798_179_611_064_205_771
    assert report["complete"] and report["lost"]["total"] == 0 and len(report["threads"]) == 44
    (request,) = (thread for thread in report["threads"] if thread["comm"] == "request")
    keys = ["pid", "tid", "on_cpu_ns", "runnable_ns", "blocked_ns", "switches"]
    assert [request[key] for key in keys] == [107, 152, 152_831_715, 82_982_559, 996_172_131, 27]
    assert [(s["name"], s["max_ns"]) for s in report["spans"]] == [("read_cache", 1_159_202_261)]

    (wait,) = (e for e in FIXTURE.script("--tid", 152) if e["time_ns"] == 14_728_148_372)
    assert (wait["duration_ns"], wait["cpu"], wait["reason"]) == (87_848_023, 1, "futex")
    assert wait["object"] == "cache_lock (0x5575ae0091e0)"
    assert {"do_futex_[k]", "pthread_mutex_lock", "read_cache"} < set(wait["stack"])
    assert wait["waker"]["comm"] == "holder" and "refresh_cache" in wait["waker"]["stack"]


def test_dump_shows_every_record():
    assert collections.Counter(kind for _, _, kind, _ in records()) == {
        "INFO": 1,
        "EVENT": 5,
        "THREAD": 87,
        "PROGRESS": 48,
        "THREAD_END": 44,
        "WAIT": 192,
        "SHORT_WAIT": 20,
        "SAMPLE": 245,
        "SPAN": 1,
        "MAPPING": 5,
        "PROGRAM_COST": 19,
        "OVERHEAD": 3,
        "CHECKPOINT": 4,
        "END": 1,
    }
    text = FIXTURE.read("dump")
    assert 'module="/bin/known" build_id="009313068304d956e6cb845c910af292b5bb3279"' in text
    assert re.search(r'\t"slow_backend" .*offset=0x.* file="tests/workloads/known.c" line=', text)


def test_the_documented_format_gives_dump_s_offsets_and_waits():
    documented = list(entries_as_documented(FIXTURE.path.read_bytes()))
    dumped = records()
    assert [entry[:2] for entry in documented] == [record[:2] for record in dumped]
    previous = collections.defaultdict(lambda: (0, 0))
    for (*_, tag, values), (*_, kind, text) in zip(documented, dumped):
        assert (tag == WAIT_TAG) == (kind == "WAIT")
        if tag == WAIT_TAG:
            end_ns, blocked_ns = previous[values[0]]
            start_ns = (end_ns + values[1] + values[7] + values[8] + values[18]) % 2**64
            blocked_ns += values[2] >> 1 ^ -(values[2] & 1)
            previous[values[0]] = start_ns + blocked_ns + values[3], blocked_ns
            fields = [number(text, name) for name in ["start_ns", "blocked_ns", "runnable_ns"]]
            assert fields == [start_ns, blocked_ns, values[3]]


def test_dump_takes_the_shared_filters():
    def waits(*filters):
        return [text for *_, kind, text in records(*filters) if kind == "WAIT"]

    def overlaps(text):
        start_ns = number(text, "start_ns") - START_NS
        return start_ns < 2e9 and start_ns + number(text, "blocked_ns") > 1.5e9

    own = [text for text in waits() if text.startswith(" thread=44 ")]
    assert own == waits("--tid", 152) != []
    assert waits("--comm", "request") == own[1:]  # it first waited under its parent's name
    expected = [text for text in own if number(text, "blocked_ns") and overlaps(text)]
    assert expected == waits("--tid", 152, "--state", "blocked", "--time", "1.5,2") != []
    assert waits("--state", "on-cpu") == []
    assert "no thread" in offcpu("dump", "-i", FIXTURE.path, "--pid", 1).stderr


def test_evlist_lists_the_events_as_opened():
    assert FIXTURE.read("evlist").split()[:3] == ["cpu-clock", "page-faults", "offcpu-time"]
    leader, member, *_ = FIXTURE.read("evlist", "-v").splitlines()
    assert leader.startswith("cpu-clock: type: 1, size: 128, config: 0x0, ")
    assert "sample_freq }: 999, sample_type: READ|IDENTIFIER" in leader and "freq: 1" in leader
    assert "config: 0x2" in member and "leader: cpu-clock" in member


@pytest.mark.parametrize("command", ["dump", "evlist"])
def test_a_cut_file_warns_and_a_newer_one_is_refused(command, tmp_path):
    data, path = FIXTURE.path.read_bytes(), tmp_path / "file"
    path.write_bytes(data[: len(data) // 2])
    done = offcpu(command, "-i", path)
    assert "cpu-clock" in done.stdout and "cut short" in done.stderr
    path.write_bytes(data[:8] + b"\3" + data[9:])
    (line,) = offcpu(command, "-i", path, status=1).stderr.splitlines()
    assert "newer version" in line
