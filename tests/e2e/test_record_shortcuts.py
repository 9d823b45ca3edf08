"""What the recorder saves on repeated stacks must not change the answer."""

from harness import needs_root, record, workload
from stack_checks import PLUGIN_FRAME_SIZES, assert_whole, compile_plugins, waits

pytestmark = needs_root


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
