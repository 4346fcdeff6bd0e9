import numpy as np
import pytest

import fmc
from fmc import learn

REWARDS = np.array([0, 1, 0, -1, 0, 0, 2])
EPISODES = np.array([0, 0, 0, 0, 0, 1, 1])


@pytest.mark.parametrize(
    ("cut", "expected"),
    [(False, [0.375, 0.75, -0.5, -1, 0, 1, 2]), (True, [0.5, 1, -0.5, -1, 0, 1, 2])],
)
def test_returns_end_with_the_episode_or_the_rally(cut, expected):
    assert learn.discounted_returns(REWARDS, EPISODES, gamma=0.5, cut=cut).tolist() == expected


def test_rallies_end_at_nonzero_rewards_and_at_episode_boundaries():
    assert learn.rallies(REWARDS, EPISODES).tolist() == [0, 0, 1, 1, 2, 3, 3]


@pytest.mark.parametrize(("name", "value"), [("gamma", 2), ("episodes", EPISODES[1:])])
def test_invalid_arguments_are_rejected(name, value):
    with pytest.raises(fmc.InputError, match=f"{name} (must|can be at most)"):
        learn.discounted_returns(REWARDS, **{name: value})
