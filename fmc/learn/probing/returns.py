"""Discounted returns, and the segmentation of episodes into rallies."""

import numpy as np

from fmc.utils.data_validation import validate_array
from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array
from fmc.utils.validation import validate_flag, validate_number


def rallies(rewards: Array, episodes: Array | None = None) -> Array:
    """Assign each step to a rally: a segment that ends with a nonzero reward or with its episode.

    Args:
        rewards: `(steps,)`.
        episodes: `(steps,)`, the episode index of each step. Default: a single episode.

    Returns:
        `(steps,)` non-decreasing rally indices, starting at 0.

    Raises:
        InputError: If the arrays are not vectors of equal length.
    """
    rewards = validate_array("rewards", rewards, ("steps",))
    end_mask = _find_segment_ends(rewards, episodes, split_at_rewards=True)
    return np.cumsum(end_mask) - end_mask


def discounted_returns(
    rewards: Array, episodes: Array | None = None, gamma: float = 0.99, cut: bool = False
) -> Array:
    """Compute the discounted sum of the rewards from each step to the end of its episode.

    Args:
        rewards: `(steps,)`.
        episodes: `(steps,)`, the episode index of each step. Default: a single episode.
        gamma: The discount factor, between 0 and 1.
        cut: Whether each sum ends at the first nonzero reward, which ends a rally.

    Returns:
        `(steps,)` returns.

    Raises:
        InputError: If `gamma` is out of range, or the arrays are not vectors of equal length.
    """
    rewards = validate_array("rewards", rewards, ("steps",)).astype(float, copy=False)
    gamma = validate_number("gamma", gamma, 0, 1)
    cut = validate_flag("cut", cut)
    end_mask = _find_segment_ends(rewards, episodes, split_at_rewards=cut)
    return _accumulate_returns(rewards, end_mask, gamma)


def _find_segment_ends(rewards: Array, episodes: Array | None, split_at_rewards: bool) -> Array:
    """Return a mask of the steps after which a new segment begins."""
    end_mask = rewards != 0 if split_at_rewards else np.zeros(len(rewards), bool)
    if episodes is not None:
        episodes = validate_array("episodes", episodes, rewards.shape)
        end_mask[:-1] |= np.diff(episodes) != 0
    return end_mask


@compile_kernel
def _accumulate_returns(rewards: Array, end_mask: Array, gamma: float) -> Array:
    returns = rewards.copy()
    for step in range(len(rewards) - 2, -1, -1):
        if not end_mask[step]:
            returns[step] += gamma * returns[step + 1]
    return returns
