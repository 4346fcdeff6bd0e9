import numpy as np
import pytest
from scipy import stats

from fmc import Episode, InputError, Mixture


@pytest.fixture
def mixture():
    first_bin = np.zeros((2, 1), np.int32)
    return Mixture(
        episodes=[Episode(float(score), np.zeros(2, int), 0) for score in range(2)],
        weights_by_epoch=np.array([[1, 0], [0.2, 0.8]]),
        binned={
            "mixture": [first_bin, first_bin + 1],
            "random": [first_bin, first_bin],
            "held": [first_bin, first_bin + 2],
        },
        bins=np.array([3]),
        bounds=np.array([[0.0, 3.0]]),
        simulated=4,
    )


@pytest.mark.parametrize(
    ("kind", "probabilities"),
    [("mixture", [0.2, 0.8]), ("online", [0.6, 0.4]), ("random", [1]), ("held", [0.5, 0.5])],
)
def test_history_has_entropy_and_coverage_of_each_epoch(mixture, kind, probabilities):
    entropies, visited_counts = mixture.history(kind)
    assert entropies == pytest.approx([0, stats.entropy(probabilities)])
    assert visited_counts.tolist() == [1, len(probabilities)]


def test_unknown_kind_is_refused(mixture):
    with pytest.raises(InputError, match=r"kind must be one of .* not 'best'"):
        mixture.history("best")
    with pytest.raises(InputError, match=r"kind must be one of .* not 'best'"):
        mixture.weights_at(1, "best")


def test_draw_follows_the_weights(mixture):
    rng = np.random.default_rng(0)
    assert np.mean([mixture.draw(rng).score for _ in range(500)]) == pytest.approx(0.8, abs=0.05)


def test_file_with_misshapen_weights_is_refused(mixture, tmp_path):
    mixture.weights_by_epoch = np.eye(3)
    mixture.save(tmp_path / "mixture.npz")
    with pytest.raises(InputError, match=r"2 members and weights of shape \(3, 3\)"):
        Mixture.load(tmp_path / "mixture.npz")
