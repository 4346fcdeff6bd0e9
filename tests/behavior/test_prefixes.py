import numpy as np

from fmc.behavior.prefixes import concatenate_paths, sample_prefix
from fmc.behavior.weights import compute_state_distribution
from fmc.tree import Path

PATH = Path(np.array([7, 8, 9]), np.array([2, 2, 4]), from_start=True)
BIN_INDICES = np.array([[0], [0], [0], [1], [2], [2], [2], [3]])
DISTRIBUTION = compute_state_distribution([BIN_INDICES], np.ones(1))


def test_prefix_probability_is_inverse_to_bin_probability():
    rng = np.random.default_rng(0)
    prefixes = [sample_prefix([PATH], [BIN_INDICES], DISTRIBUTION, 8, rng) for _ in range(400)]
    # The last move ends the episode, so it is never a prefix.
    frequencies = np.bincount([len(prefix.steps) for prefix in prefixes]) / len(prefixes)
    np.testing.assert_allclose(frequencies, [0, 0.25, 0.75], atol=0.05)


def test_no_prefix_exists_if_first_move_exceeds_max_steps():
    assert sample_prefix([PATH], [BIN_INDICES], DISTRIBUTION, 1, np.random.default_rng(0)) is None


def test_concatenation_appends_moves():
    path = concatenate_paths(PATH, Path(np.array([1]), np.array([5]), from_start=True))
    assert path.actions.tolist() == [7, 8, 9, 1]
    assert path.steps.tolist() == [2, 2, 4, 5]
