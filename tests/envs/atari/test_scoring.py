import pytest

from fmc.envs.atari.scoring import correct_rollover


@pytest.mark.parametrize(
    ("reward", "raw_score", "expected"),
    [(-999_990, 999_990, 10), (-9_970, 9_990, 30), (-100_000, 100_700, 0), (-99_990, 100_700, 10)],
)
def test_rollover_counts_as_points_earned(reward, raw_score, expected):
    assert correct_rollover(reward, raw_score) == expected


@pytest.mark.parametrize(("reward", "raw_score"), [(-9_500, -3_000), (-5_000, 40_000), (50, 0)])
def test_other_rewards_are_unchanged(reward, raw_score):
    assert correct_rollover(reward, raw_score) == reward
