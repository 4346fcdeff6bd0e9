import pytest

from fmc.envs.atari.action_repeat import compute_repeat_range


@pytest.mark.parametrize(("frameskip", "expected"), [(1, (6, 30)), (4, (2, 8)), (100, (1, 1))])
def test_repeat_range_is_converted_from_frames_to_steps(frameskip, expected):
    assert compute_repeat_range(frameskip) == expected
