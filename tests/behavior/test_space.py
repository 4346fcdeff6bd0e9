import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from fmc import BehaviorSpace, InputError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    return [rng.normal(shift, 1, (80, 3)) for shift in range(4)]


@pytest.fixture(scope="module")
def space(runs):
    return BehaviorSpace(4, rng=0).fit(runs)


def compute_distances(runs, components):
    return BehaviorSpace(components, rng=0).fit(runs).distances(runs)


def compute_nearest_neighbor_accuracy(runs, labels, components):
    distances = compute_distances(runs, components)
    np.fill_diagonal(distances, np.inf)
    return np.mean(labels[distances.argmin(axis=1)] == labels)


def test_one_component_gives_kl_divergence_of_adapted_gaussians(rng):
    runs = [rng.normal([0, 5, 1], [1, 20, 0.1], (200, 3)), rng.normal([1, -9, 1], 2, (50, 3))]
    states = np.concatenate(runs)
    means = [(run.sum(axis=0) + 16 * states.mean(axis=0)) / (len(run) + 16) for run in runs]
    divergence = ((means[0] - means[1]) ** 2 / states.var(axis=0)).sum() / 2
    np.testing.assert_allclose(compute_distances(runs, 1), [[0, divergence], [divergence, 0]])


def test_nearest_run_has_the_same_goal(rng):
    def simulate_run(goal):
        positions = [rng.normal(size=2)]
        for noise in rng.normal(size=(300, 2)):
            positions.append(positions[-1] + 0.2 * (goal - positions[-1]) + 0.5 * noise)
        return positions

    goals = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    labels = np.arange(40) % 4
    runs = [simulate_run(goals[label]) for label in labels]
    assert compute_nearest_neighbor_accuracy(runs, labels, 8) >= 0.9


def test_several_components_separate_runs_with_equal_means_and_variances(rng):
    labels = np.arange(20) % 2
    runs = [rng.normal(size=(2000, 2)) for _ in labels]
    runs = [run + 4 * label * np.sign(run) for run, label in zip(runs, labels, strict=True)]
    runs = [(run - run.mean(0)) / run.std(0) + 1e-3 * rng.normal(size=2) for run in runs]
    assert compute_nearest_neighbor_accuracy(runs, labels, 8) == 1
    assert compute_nearest_neighbor_accuracy(runs, labels, 1) < 0.75


def test_distances_ignore_constant_features_and_dtype(rng):
    runs = [rng.integers(low, 256, (100, 2)).astype(np.uint8) for low in (0, 100, 200)]
    padded_runs = [np.column_stack([run, np.full(100, 0.1), np.zeros(100)]) for run in runs]
    expected = compute_distances(runs, 4)
    np.testing.assert_allclose(compute_distances(padded_runs, 4), expected, rtol=1e-6)


def test_summed_tallies_reproduce_distances(space, runs):
    points = space.points(np.array([space.tally(run).sum(axis=0) for run in runs]))
    np.testing.assert_allclose(squareform(pdist(points, "sqeuclidean")), space.distances(runs))


def test_loaded_space_accepts_supervectors_of_saved_space(space, runs, tmp_path):
    space.save(tmp_path / "space.npz")
    loaded = BehaviorSpace.load(tmp_path / "space.npz")
    supervectors = space.supervectors(runs)
    expected = space.distances(runs)
    assert np.asarray(supervectors).shape == (4, 12)
    np.testing.assert_allclose(loaded.distances(supervectors[1], runs), expected[[1]])
    np.testing.assert_allclose(loaded.consecutive(supervectors), np.diag(expected, 1))


def test_supervectors_of_another_fit_are_refused(space, runs):
    with pytest.raises(InputError, match=r"run 1 .* different fit"):
        BehaviorSpace(4, rng=0).fit(runs[:2]).distances([runs[0], space.supervectors(runs)[0]])


def test_unfitted_space_is_refused(runs):
    with pytest.raises(InputError, match=r"call fit\(runs\) first"):
        BehaviorSpace().distances(runs)


def test_state_restores_the_mixture(space, runs):
    restored = BehaviorSpace(1)
    restored.set_state(space.get_state())
    assert restored.components == 4
    np.testing.assert_array_equal(restored.distances(runs), space.distances(runs))


@pytest.mark.parametrize("key", ["center", "scale", "weights", "means", "variances"])
def test_state_with_missing_or_misshapen_array_is_refused(space, key):
    state = space.get_state()
    state["mixture"][key] = state["mixture"][key][:2]
    with pytest.raises(ValueError, match="do not match"):
        BehaviorSpace().set_state(state)
    del state["mixture"][key]
    with pytest.raises(ValueError, match=f"lacks the keys.*{key}"):
        BehaviorSpace().set_state(state)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (np.ones((9, 3)), "run b: it has 3 features, and run a has 2"),
        ([[1, 2], [3, np.nan]], "run b: it has NaN or inf at step 1, feature 1"),
        (np.ones((0, 2)), "run b: it is empty"),
        ([[1, 2], [3]], "run b: it is not a table of numbers"),
        (np.ones((2, 2)), "7 states in total: too few for 8 components"),
    ],
)
def test_error_names_the_invalid_run(run, message):
    with pytest.raises(InputError, match=message):
        BehaviorSpace(8).fit({"a": np.ones((5, 2)), "b": run})


@pytest.mark.parametrize(
    ("invalid_runs", "message"), [(np.ones((5, 2)), "not one array"), ([], "1 to 10,000 runs")]
)
def test_invalid_collection_of_runs_is_refused(invalid_runs, message):
    with pytest.raises(InputError, match=message):
        BehaviorSpace(1).fit(invalid_runs)
