"""Conversion of a search result to an `Episode`, and its verification by replay."""

from itertools import chain
from typing import Any

import numpy as np

from fmc.envs import Gym, Simulator, global_random
from fmc.envs.gymnasium.snapshot_selection import GLOBAL_RNG_SEED
from fmc.envs.monitored_simulator import RANDOM_STEP_MESSAGE
from fmc.envs.resolve import find_make_arguments
from fmc.envs.spaces import ActionCodec
from fmc.planning.episode import Episode, ReplayError
from fmc.planning.episode_search import SearchResult
from fmc.replay import replay_moves
from fmc.spec import EnvironmentSpec
from fmc.tree import Path
from fmc.utils.types import Array
from fmc.utils.validation import InputError


def create_episode(environment: Any, spec: EnvironmentSpec, result: SearchResult) -> Episode:
    """Return `result` as an episode with one native action for each step."""
    if not result.path.from_start:
        raise InputError("The best walker descends from an injected state with no ancestry.")
    env_id = spec.env_id
    env_kwargs = spec.env_kwargs
    if isinstance(environment, Gym):
        env_id, env_kwargs = find_make_arguments(environment.source)
    return Episode(
        score=result.score,
        actions=_expand_moves(environment, result.path),
        simulated=result.simulated,
        env_id=env_id,
        env_kwargs=env_kwargs,
        seed=spec.seed,
        stochastic=spec.stochastic,
        faults=result.faults,
        unfinished=result.unfinished,
    )


def get_action_codec(environment: Any) -> ActionCodec | None:
    """Return the converter between the swarm's actions and the simulator's, if they differ."""
    codec = getattr(environment, "actions", None)
    return codec if isinstance(codec, ActionCodec) else None


def verify_episode(episode: Episode, environment: Any, spec: EnvironmentSpec, path: Path) -> None:
    """Raise `ReplayError` unless the episode replays. Clear an `env_id` that cannot rebuild it."""
    if isinstance(environment, Gym):
        scores = [0.0, *(score for _, score in environment.replay(episode.actions))]
        step_count = len(scores) - 1
        if step_count < len(episode.actions):
            raise ReplayError(
                f"The replay ended after {step_count} of {len(episode.actions)} actions."
            )
        episode.confirm(scores[-1])
        episode.stochastic = environment.stochastic  # the replay detects late randomness
        try:
            with global_random.use_temporary_seed(GLOBAL_RNG_SEED):
                episode.verify()
        except InputError:  # it is wrapped, modified or unregistered: only the user can rebuild it
            episode.env_id = None
            episode.env_kwargs = {}
    elif spec.env_id is not None:
        episode.verify()
    else:
        with global_random.GlobalStateGuard():
            score = _replay_path(environment, path)
            try:
                episode.confirm(score)
            except ReplayError:
                if isinstance(environment, Simulator) and _replay_path(environment, path) != score:
                    raise ReplayError(RANDOM_STEP_MESSAGE) from None
                raise


def _replay_path(environment: Any, path: Path) -> float:
    start = environment.reset()
    score = start.rewards
    for step in replay_moves(environment, start, path.actions, path.steps):
        score = step.score
    return float(score.flat[0])


def _expand_moves(environment: Any, path: Path) -> Array:
    if expand_move := getattr(environment, "presses", None):  # Atari's autofire
        moves = map(expand_move, path.actions.tolist(), path.steps.tolist(), strict=True)
        return np.fromiter(chain.from_iterable(moves), np.int64)
    actions = np.repeat(path.actions, path.steps, axis=0)
    codec = get_action_codec(environment)
    return codec.decode_to_array(actions) if codec and len(actions) else actions
