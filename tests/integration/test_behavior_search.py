"""Exploration and the behavior critics, in whole searches."""

import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from scipy import special

import fmc
from fmc import InputError
from fmc.behavior.critics import BehaviorNovelty, TrustRegion
from fmc.envs import Tallied
from fmc.protocols import TallyCritic
from tests.environments import Plane

PENDULUM_OPTIONS = {"horizon": 80, "budget": 6000, "rng": 0}


def collect_observations(episode):
    return np.array([moment.observation for moment in episode.replay()][1:])


@pytest.mark.parametrize(
    "options",
    [{}, {"weighting": "uniform"}, {"weighting": "geometric"}, {"online": True}, {"onward": True}],
    ids=str,
)
def test_entropy_matches_independent_replays_and_exceeds_baseline(options):
    mixture = fmc.explore("MountainCar-v0", horizon=100, budget=9000, epochs=5, rng=0, **options)
    bounds = np.float32([(-1.2, 0.6), (-0.07, 0.07)])
    probabilities = np.zeros((12, 12))
    for episode, weight in zip(mixture.episodes, mixture.weights, strict=True):
        episode.verify()
        observations = collect_observations(episode)
        counts, _ = np.histogramdd(observations, 12, bounds)
        probabilities += weight * counts / len(observations)
    baseline_entropies, _ = mixture.history("held")
    assert mixture.entropy == pytest.approx(special.entr(probabilities).sum(), abs=0.02)
    assert mixture.entropy > baseline_entropies[-1]
    assert mixture.simulated <= 9000


def test_novelty_escapes_local_optimum_that_textbook_fmc_does_not():
    maze = runpy.run_path(Path(__file__).parents[2] / "examples/maze.py")
    options = maze["PLAN_OPTIONS"] | {"rng": 0}
    novelty_score = fmc.plan(maze["MAZE"], critic=BehaviorNovelty(), **options).score
    textbook_score = fmc.plan(maze["MAZE"], textbook=True, **options).score
    assert novelty_score > maze["ESCAPE_SCORE"] >= textbook_score


def measure_mean_radius(create_critic):
    """Return the final distance from the start, for swarms that select by the critic alone."""
    options = {"reward_exponent": 0, "distance_exponent": 0, "elite": False, "horizon": 150}
    radii = []
    for seed in range(4):
        critic = create_critic()
        environment = Tallied(Plane(), critic.tally) if isinstance(critic, TallyCritic) else Plane()
        swarm = fmc.Swarm(environment, 32, critic=critic, rng=seed, **options)
        list(swarm)
        radii.append(np.linalg.norm(swarm.walkers.observations, axis=1))
    return np.mean(radii)


@pytest.fixture(scope="module")
def random_walk_radius():
    return measure_mean_radius(lambda: None)


@pytest.mark.parametrize("description", ["final", "gaussian", "supervector"])
def test_novelty_spreads_a_swarm_beyond_a_random_walk(description, random_walk_radius):
    if description == "supervector":
        states = np.random.default_rng(0).normal(0, 20, (500, 2))
        description = fmc.BehaviorSpace(4, rng=0).fit([states])
    assert measure_mean_radius(lambda: BehaviorNovelty(description)) > 2 * random_walk_radius


@pytest.fixture(scope="module")
def pendulum_region():
    """A trust region around the zero-torque run, which excludes the unconstrained plan."""
    unconstrained = fmc.plan("Pendulum-v1", **PENDULUM_OPTIONS)
    env = gymnasium.make("Pendulum-v1")
    env.reset(seed=unconstrained.seed)
    reference = [env.step(np.zeros(1, np.float32))[0] for _ in unconstrained.actions]
    runs = [reference, collect_observations(unconstrained)]
    space = fmc.BehaviorSpace(4, rng=0).fit(runs)
    return space, reference, space.consecutive(runs)[0] / 4


@pytest.mark.parametrize("islands", [1, 2])
def test_plan_stays_within_trust_region(pendulum_region, islands):
    space, reference, limit = pendulum_region
    critic = TrustRegion(space, reference, limit)
    episode = fmc.plan("Pendulum-v1", critic=critic, islands=islands, **PENDULUM_OPTIONS)
    assert len(episode.actions) == 80
    assert 0 < space.consecutive([reference, collect_observations(episode)])[0] <= limit


def test_infeasible_trust_region_raises_error(pendulum_region):
    space, reference, _ = pendulum_region
    critic = TrustRegion(space, reference, 1e-30)
    with pytest.raises(InputError, match="No episode was found that TrustRegion allows"):
        fmc.plan("Pendulum-v1", critic=critic, **PENDULUM_OPTIONS | {"budget": 300})
