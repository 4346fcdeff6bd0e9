"""Sequential planning of diverse episodes, with earlier episodes as a novelty archive."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from fmc.behavior.critics import BehaviorNovelty
from fmc.behavior.rollouts import replay_observations
from fmc.envs.resolve import resolve_environment
from fmc.planning.episode import Episode
from fmc.planning.plan import plan
from fmc.protocols import Environment
from fmc.utils.types import Array, Seed
from fmc.utils.validation import InputError, resolve_rng, validate_positive_int

_MAX_ARCHIVED_STATES_PER_EPISODE = 500
_NOVELTY_EXPONENT = 2.0
_REFUSED_ARGUMENTS = {
    "critic": "it supplies its own novelty critic",
    "checkpoint": "a checkpoint stores only one search",
}
_ALGORITHMS_WITHOUT_NOVELTY = ("icem", "rollout")


def plan_several(
    env: str | gymnasium.Env[Any, Any] | Environment,
    n: int,
    *,
    budget: int | None = None,
    rng: Seed = None,
    env_kwargs: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[Episode]:
    """Plan `n` diverse episodes from the same start.

    Each search after the first has a `BehaviorNovelty` critic whose archive is the states of the
    earlier episodes.

    Args:
        env: Any environment that `plan` accepts.
        n: The number of episodes.
        budget: The maximum number of steps to simulate, divided equally among the searches.
            Default: the default of `plan` for each search.
        rng: A seed or a generator.
        env_kwargs: Arguments for `gymnasium.make`.
        **options: Further arguments of `plan`, which every search receives. `critic` and
            `checkpoint` are refused, as are the algorithms "icem" and "rollout".

    Returns:
        The episodes in the order of planning. After Ctrl-C, the last has `interrupted` set, and
        there may be fewer than `n`.

    Raises:
        InputError: If an argument is invalid or refused, or as for `plan`.
    """
    n = validate_positive_int("n", n)
    _validate_options(options)
    episode_budget = None
    if budget is not None:
        budget = validate_positive_int("budget", budget)
        episode_budget = validate_positive_int("budget for each episode", budget // n)
    rng = resolve_rng(rng)
    horizon = options.get("horizon")
    max_steps = episode_budget if horizon is None else validate_positive_int("horizon", horizon)
    environment, _ = resolve_environment(env, env_kwargs, rng, max_steps)
    episodes: list[Episode] = []
    archived_states: list[Array] = []
    critic = None
    while True:
        episode = plan(environment, budget=episode_budget, rng=rng, critic=critic, **options)
        episodes.append(episode)
        if len(episodes) == n or episode.interrupted:
            return episodes
        if len(episode.actions):
            states, _ = replay_observations(environment, episode.actions)
            archived_states.append(states[:: 1 + len(states) // _MAX_ARCHIVED_STATES_PER_EPISODE])
            critic = BehaviorNovelty("final", _NOVELTY_EXPONENT, np.concatenate(archived_states))


def _validate_options(options: Mapping[str, Any]) -> None:
    """Refuse unusable arguments before the first search, which has no critic, spends its budget."""
    for name, reason in _REFUSED_ARGUMENTS.items():
        if name in options:
            raise InputError(f"plan_several does not take {name}: {reason}.")
    algorithm = options.get("algorithm")
    if isinstance(algorithm, str) and algorithm in _ALGORITHMS_WITHOUT_NOVELTY:
        raise InputError(
            f"plan_several does not take algorithm={algorithm!r}, which cannot use its "
            "novelty critic."
        )
