"""What the recorder saves on repeated stacks must not change the answer."""

import pytest
from harness import needs_root, record, truth, workload
from stack_checks import PLUGIN_FRAME_SIZES, assert_whole, compile_plugins, waits

pytestmark = needs_root
HOT_SITES = workload("hot_sites")


def test_a_steady_wait_is_sampled_less_and_keeps_its_time(tmp_path):
    recording = record(tmp_path / "r.data", HOT_SITES, "steady")
    slept_us = truth(recording.stdout)["one"]
    long_us = sum(e["duration_ns"] for e in recording.script("--state", "off-cpu")) / 1000
    samples = len(recording.script("--short-waits", "--state", "blocked")) - len(
        recording.script("--state", "blocked")
    )

    # At the full rate there would be one a millisecond.
    assert 0.2 < samples / ((slept_us - long_us) / 1000) < 0.7
    assert recording.width("one") == pytest.approx(slept_us, rel=0.05)


@pytest.mark.parametrize("pattern", ["phases", "rare", "bursts"])
def test_callers_behind_the_same_registers_keep_their_shares(tmp_path, pattern):
    recording = record(tmp_path / "r.data", HOT_SITES, pattern)
    slept_us = truth(recording.stdout)

    for caller in "one", "other":
        error_us = recording.width(caller) - slept_us[caller]
        assert abs(error_us) < 0.035 * sum(slept_us.values())


def test_a_repeated_stack_keeps_its_frames_across_checkpoints(tmp_path):
    recording = record(tmp_path / "r.data", workload("crowd"), "1", "400")
    stacks = waits(recording, "member")

    assert len(stacks) >= 300
    assert all(frames.count("descend") == 31 and "[truncated]" not in frames for frames in stacks)


def test_forks_with_different_plugins_at_one_address(tmp_path):
    libraries = compile_plugins(tmp_path)
    recording = record(tmp_path / "r.data", workload("lives"), "forked_plugins", *libraries)
    stacks = waits(recording)

    assert len(set(recording.stdout.split())) == 1
    assert_whole(stacks, len(stacks), "forked_plugins", "run", "nap")
    for name in PLUGIN_FRAME_SIZES:
        assert 45 <= sum(name in frames for frames in stacks) <= 60
