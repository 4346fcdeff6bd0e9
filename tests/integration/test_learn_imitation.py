import numpy as np
import pytest
from gymnasium.spaces import Box

from fmc import learn
from tests.learn.helpers import FIXTURES, balance_pole

pytestmark = pytest.mark.requires("torch")


@pytest.mark.requires("minari")
def test_discrete_policy_is_cloned_without_changing_the_global_generator(datasets, tmp_path):
    import torch

    learn.collect("CartPole-v1", "cart-v0", 3, policy=balance_pole, rng=0)
    recording = learn.read_dataset("cart-v0")
    rng_state = torch.get_rng_state()
    learn.imitate(recording, width=32, steps=800, rng=0).save(tmp_path / "imitator.npz")
    for path in (tmp_path / "imitator.npz", FIXTURES / "imitator-v1.npz"):
        logits = learn.activations(learn.Imitator.load(path), "output", recording.observations)
        assert np.mean(logits.argmax(axis=1) == recording.actions) > 0.9
    assert rng_state.equal(torch.get_rng_state())


def test_continuous_policy_is_cloned():
    observations = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    actions = observations[:, ::-1] / 2
    recording = learn.Recording(observations, actions, None, None, Box(-1, 1, (2,)))
    network = learn.imitate(recording, width=32, steps=150, rng=0)
    assert np.abs(learn.activations(network, "output", observations) - actions).mean() < 0.03
