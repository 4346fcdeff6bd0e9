"""The entry point of maximum-entropy exploration."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from fmc.behavior.binning import FeatureExtractor, Features, create_binning
from fmc.behavior.entropy_reward import select_repeat_range
from fmc.behavior.max_entropy import MaxEntropyConfig, MaxEntropySearch
from fmc.behavior.mixture import Mixture
from fmc.behavior.rollouts import RolloutRunner
from fmc.behavior.weights import WEIGHTINGS
from fmc.budget import SimulationBudget
from fmc.envs.resolve import resolve_environment
from fmc.planning.plan import DEFAULT_BUDGET
from fmc.protocols import Environment
from fmc.utils.interrupts import InterruptHandler
from fmc.utils.types import Array, Seed
from fmc.utils.validation import (
    InputError,
    resolve_rng,
    validate_callable,
    validate_choice,
    validate_flag,
    validate_positive_int,
)

DEFAULT_HORIZON = 200
MAX_HORIZON = 1_000_000
MAX_EPOCHS = 1000
_BOUND_ESTIMATION_EPISODES = 3
# The minimum budget, in multiples of the horizon.
_MIN_HORIZONS_PER_EPOCH = 3  # two for the search, and one for the replay of its result
_MAX_HORIZONS_PER_RANDOM_EPISODE = 2  # one to sample legal actions, and one for the replay


def explore(
    env: str | gymnasium.Env[Any, Any] | Environment,
    *,
    horizon: int | None = None,
    budget: int = DEFAULT_BUDGET,
    epochs: int = 30,
    features: Features = None,
    bins: ArrayLike | None = None,
    bounds: ArrayLike | None = None,
    weighting: str = "corrective",
    online: bool = False,
    onward: bool = False,
    rng: Seed = None,
    env_kwargs: Mapping[str, Any] | None = None,
    callback: Callable[[Mixture], object] | None = None,
) -> Mixture:
    """Find a mixture of episodes whose state distribution has maximum entropy.

    The environment's rewards are ignored. This is the MaxEnt algorithm of Hazan, Kakade, Singh and
    Van Soest, "Provably Efficient Maximum Entropy Exploration" (2019), with the swarm search of
    `plan` as its planning oracle.

    Args:
        env: Any environment that `plan` accepts.
        horizon: The steps in an episode, at most the environment's time limit. Default: 200.
        budget: The maximum number of steps to simulate over all epochs. It includes the replays of
            the members, and excludes the two random baselines.
        epochs: The number of episodes to plan. The mixture also has an initial random episode.
        features: Indices into the observation, or a function from a batch of observations to a
            batch of features. Default: the whole observation.
        bins: The bin count of each feature, or one count for all. Default: 12, or one bin for each
            value of an integer feature.
        bounds: `(low, high)` for each feature, or one pair for all. Default: the bounds of the
            observation space, or else twice the range of three random episodes.
        weighting: The weights of the members. "corrective" maximizes the entropy, "uniform" makes
            them equal, and "geometric" gives each member 0.9 times the weight of the next.
        online: Compute the reward from the average of all epochs' distributions, not the latest.
        onward: Start each search from a rare state of an earlier member. The new episode includes
            the path to that state.
        rng: A seed or a generator.
        env_kwargs: Arguments for `gymnasium.make`.
        callback: Called with the mixture after each epoch. A true result stops the exploration.

    Returns:
        The mixture. After Ctrl-C it has the members so far, with `interrupted` set.

    Raises:
        InputError: If an argument is invalid, or `budget` is too small for `epochs` and `horizon`.
    """
    budget = validate_positive_int("budget", budget)
    epochs = validate_positive_int("epochs", epochs, MAX_EPOCHS)
    validate_choice("weighting", weighting, WEIGHTINGS)
    online = validate_flag("online", online)
    onward = validate_flag("onward", onward)
    validate_callable("callback", callback)
    if horizon is None:
        horizon = DEFAULT_HORIZON
    horizon = validate_positive_int("horizon", horizon, MAX_HORIZON)
    rng = resolve_rng(rng)
    environment, spec = resolve_environment(env, env_kwargs, rng, horizon)
    horizon = min(horizon, spec.episode_limit or horizon)
    _validate_budget(budget, epochs, horizon)
    simulation_budget = SimulationBudget(budget)
    runner = RolloutRunner(environment, spec, horizon, simulation_budget, rng)

    def sample_observations() -> Array:
        repeat_range = select_repeat_range(spec)
        rollouts = (
            runner.run_random_actions(repeat_range) for _ in range(_BOUND_ESTIMATION_EPISODES)
        )
        return np.concatenate([rollout.observations for rollout in rollouts])

    extractor = FeatureExtractor(features, environment.reset().observations)
    binning = create_binning(extractor, bins, bounds, spec.observation_bounds, sample_observations)
    config = MaxEntropyConfig(horizon, epochs, weighting, online, onward)
    with InterruptHandler() as interrupt:
        search = MaxEntropySearch(
            environment, spec, binning, config, simulation_budget, runner, rng
        )
        for _ in range(epochs):
            search.run_epoch(interrupt)
            if search.mixture.interrupted or (callback and callback(search.mixture)):
                break
    return search.mixture


def _validate_budget(budget: int, epochs: int, horizon: int) -> None:
    random_episode_count = _BOUND_ESTIMATION_EPISODES + 1  # including the initial member
    min_budget = horizon * (
        _MIN_HORIZONS_PER_EPOCH * epochs + _MAX_HORIZONS_PER_RANDOM_EPISODE * random_episode_count
    )
    if budget < min_budget:
        raise InputError(
            f"epochs={epochs} and horizon={horizon} need a budget of at least {min_budget:,}, "
            f"not {budget:,}."
        )
