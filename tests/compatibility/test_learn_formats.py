"""Version 1 of the imitator, posterior, context and activations formats.

The files in `fixtures/learn` were written by release e626cbe, and the `*-v1.npz` files by an
earlier commit. `expected_arrays.json` and the expected outputs below are what e626cbe read from
them and computed with them.
"""

import hashlib
import json
import shutil

import numpy as np
import pytest

import fmc
from fmc import learn
from tests.learn.helpers import FIXTURES, ROBOT, create_line_family

EXPECTED_ARRAYS = json.loads((FIXTURES / "learn/expected_arrays.json").read_text("utf-8"))
FAMILIES = {"learn/posterior.npz": create_line_family(), "posterior-v1.npz": ROBOT}
FILE_NAMES = [
    pytest.param(name, marks=pytest.mark.requires("torch") if "imitator" in name else ())
    for name in EXPECTED_ARRAYS
]


def load_object(name, path):
    """Read `path` with the loader of the fixture `name`."""
    if name in FAMILIES:
        return learn.LearnedPosterior.load(path, FAMILIES[name])
    return learn.Imitator.load(path) if "imitator" in name else learn.Context.load(path)


def get_arrays(loaded):
    if isinstance(loaded, learn.Context):
        return loaded._asdict()
    if isinstance(loaded, learn.LearnedPosterior):
        return loaded.weights
    return {key: tensor.numpy() for key, tensor in loaded.state_dict().items()}


def describe_array(array):
    return {
        "dtype": str(array.dtype),
        "shape": list(array.shape),
        "first": array.flat[0].item(),
        "sha256": hashlib.sha256(array.tobytes()).hexdigest()[:16],
    }


def read_members(path):
    with np.load(path) as archive:
        return dict(archive)


def assert_archives_equal(actual_path, expected_path):
    actual = read_members(actual_path)
    expected = read_members(expected_path)
    assert json.loads(bytes(actual.pop("header"))) == json.loads(bytes(expected.pop("header")))
    assert actual.keys() == expected.keys()
    for key in expected:
        np.testing.assert_array_equal(actual[key], expected[key], strict=True, err_msg=key)


@pytest.mark.parametrize("name", FILE_NAMES)
def test_every_stored_array_is_loaded_with_its_value(name):
    arrays = get_arrays(load_object(name, FIXTURES / name))
    assert arrays.keys() == read_members(FIXTURES / name).keys() - {"header"}
    assert {key: describe_array(array) for key, array in arrays.items()} == EXPECTED_ARRAYS[name]


@pytest.mark.parametrize("name", FILE_NAMES)
def test_saving_reproduces_the_header_and_every_array(name, tmp_path):
    load_object(name, FIXTURES / name).save(tmp_path / "copy.npz")
    assert_archives_equal(tmp_path / "copy.npz", FIXTURES / name)


@pytest.mark.parametrize("name", FILE_NAMES)
def test_file_without_any_one_array_is_rejected(name, tmp_path):
    members = read_members(FIXTURES / name)
    path = tmp_path / "incomplete.npz"
    for missing_key in members:
        np.savez(path, **{key: array for key, array in members.items() if key != missing_key})
        with pytest.raises(fmc.InputError):
            load_object(name, path)


@pytest.mark.parametrize(
    ("name", "context_name", "expected_mean", "expected_rewards"),
    [
        (
            "learn/posterior.npz",
            "learn/context.npz",
            [-0.506677, 1.148004, -0.209964, 1.239715, -0.057630],
            [-2.025269, -0.325725],
        ),
        (
            "posterior-v1.npz",
            "context-v1.npz",
            [-0.041331, -0.083673, 0.032292, -1.463065, 0.232150],
            [0.136046, 0.997026],
        ),
    ],
)
def test_posterior_makes_the_same_inference(name, context_name, expected_mean, expected_rewards):
    posterior = load_object(name, FIXTURES / name)
    context = learn.Context.load(FIXTURES / context_name)
    mean = posterior.belief(context, np.random.default_rng(0)).mean
    states, actions, _ = context.take([0, -1])
    assert mean == pytest.approx(expected_mean, abs=1e-3)
    rewards = posterior.reward(np.tile(mean, (2, 1)), states, actions)
    assert rewards == pytest.approx(expected_rewards, abs=1e-3)


@pytest.mark.requires("torch")
@pytest.mark.parametrize(
    ("name", "observations", "expected"),
    [
        (
            "learn/imitator.npz",
            [[-1, 0, 5], [1, 2, 7]],
            [[0.182531, -0.999957], [-0.134606, 0.347580]],
        ),
        (
            "imitator-v1.npz",
            [[0, 0.5, 0.05, -0.5], [0.1, -0.5, -0.05, 1]],
            [[20.413574, -26.991140], [-40.481762, 39.850410]],
        ),
    ],
)
def test_imitator_computes_the_same_logits(name, observations, expected):
    logits = learn.activations(learn.Imitator.load(FIXTURES / name), "output", observations)
    np.testing.assert_allclose(logits, expected, atol=1e-4)


@pytest.mark.requires("torch")
def test_cached_activations_have_the_same_key_and_contents(tmp_path):
    import torch

    # Integer weights and inputs make the output, and so the cache key, independent of rounding.
    network = learn.Imitator(2, 3, 1)
    for parameter in network.parameters():
        parameter.data = torch.arange(parameter.numel()).float().reshape(parameter.shape) - 2
    observations = np.arange(24.0).reshape(12, 2) - 8
    (fixture_path,) = (FIXTURES / "learn/activations").iterdir()
    learn.activations(network, "hidden1", observations, tmp_path / "new")
    assert_archives_equal(tmp_path / "new" / fixture_path.name, fixture_path)

    batch_sizes = []
    network.register_forward_pre_hook(lambda _, inputs: batch_sizes.append(len(inputs[0])))
    cache = shutil.copytree(fixture_path.parent, tmp_path / "released")
    features = learn.activations(network, "hidden1", observations, cache)
    assert len(observations) not in batch_sizes
    assert features.T.tolist() == [
        [21, 15, 9, 3, 0, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 2, 4, 6, 8, 10, 12, 14],
        [0, 0, 0, 0, 3, 13, 23, 33, 43, 53, 63, 73],
    ]
