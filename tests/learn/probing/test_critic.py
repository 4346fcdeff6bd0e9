from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import fmc
from fmc import learn

pytestmark = pytest.mark.requires("torch")


def test_probe_guides_a_planner_with_one_step_of_lookahead():
    import torch

    observations = np.random.default_rng(0).uniform([-1.2, -0.07], [0.5, 0.07], (500, 2))
    network = torch.nn.Sequential(torch.nn.Linear(2, 2, bias=False), torch.nn.ReLU())
    network[0].weight.data = torch.tensor([[0.0, 1], [0, -1]])
    speeds = abs(observations[:, 1])
    probe = learn.ridge_probe(learn.activations(network, "1", observations), 1000 * speeds)

    def reaches_goal(probe):
        env = gymnasium.make("MountainCar-v0")
        env.reset(seed=0)
        critic = learn.probe_critic(probe, network, "1")
        planner = fmc.Planner(env, 30, depth=1, critic=critic, rng=0)
        return any(env.step(planner.act())[2] for _ in range(200))

    assert reaches_goal(probe)
    assert not reaches_goal(replace(probe, gain=-1))


def test_empty_shape_passes_scalar_observations_to_the_network():
    import torch

    network = torch.nn.Identity()
    observations = np.arange(4.0)
    features = learn.activations(network, "", observations)
    probe = learn.ridge_probe(features, observations)
    input_shapes = []
    network.register_forward_pre_hook(lambda _, inputs: input_shapes.append(inputs[0].shape))
    critic = learn.probe_critic(probe, network, "", shape=())
    np.testing.assert_array_equal(critic.value(observations[:, None]), probe(features))
    assert input_shapes == [(4,)]
