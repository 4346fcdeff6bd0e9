"""Path prefixes for `explore(onward=True)`, which starts each search from a rare state."""

from collections.abc import Sequence

import numpy as np

from fmc.behavior.binning import hash_bin_indices
from fmc.critics.visits import VisitCounter
from fmc.tree import Path
from fmc.utils.types import Array

_SMOOTHING = 1e-4


def sample_prefix(
    paths: Sequence[Path],
    bin_indices: Sequence[Array],
    distribution: VisitCounter,
    max_steps: int,
    rng: np.random.Generator,
) -> Path | None:
    """Draw a prefix of a path, in inverse proportion to the probability of its last bin.

    Args:
        paths: The path of each member of the mixture.
        bin_indices: The `(steps, features)` bin indices of each member.
        distribution: The probability of each bin.
        max_steps: The maximum length of the prefix.
        rng: A generator.

    Returns:
        Whole moves that stop before the end of their episode, or None if there are none.
    """
    candidates: list[tuple[Path, int]] = []
    weights = []
    for path, member_indices in zip(paths, bin_indices, strict=True):
        end_times = path.steps.cumsum()
        end_times = end_times[end_times <= min(max_steps, len(member_indices) - 1)]
        candidates += [(path, move_count) for move_count in range(1, len(end_times) + 1)]
        probabilities = distribution[hash_bin_indices(member_indices)[end_times - 1]]
        weights.append(1 / (probabilities + _SMOOTHING))
    if not candidates:
        return None
    all_weights = np.concatenate(weights)
    path, move_count = candidates[rng.choice(len(candidates), p=all_weights / all_weights.sum())]
    return Path(path.actions[:move_count], path.steps[:move_count], from_start=True)


def concatenate_paths(prefix: Path, suffix: Path) -> Path:
    """Return the moves of `prefix` followed by those of `suffix`."""
    if not len(suffix.steps):
        return prefix
    actions = np.concatenate([prefix.actions, suffix.actions])
    steps = np.concatenate([prefix.steps, suffix.steps])
    return Path(actions, steps, from_start=True)
