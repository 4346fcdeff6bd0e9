"""Collection of planned episodes, or those of any policy, into a Minari dataset."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gymnasium.wrappers import TimeLimit

from fmc.envs.gymnasium.layers import PicklableEnv, Recorded
from fmc.learn.datasets.action_noise import NoisyActor
from fmc.learn.datasets.environments import create_environments, resolve_limits
from fmc.learn.datasets.trajectories import Actor, Env, Trajectory, record_actions, record_policy
from fmc.learn.datasets.validation import MAX_EPISODES
from fmc.learn.datasets.writer import DatasetWriter
from fmc.parallel.workers import Workers, map_in_order
from fmc.planning.plan import plan
from fmc.planning.planner import Planner
from fmc.utils.data_validation import validate_instance
from fmc.utils.interrupts import InterruptHandler
from fmc.utils.types import Seed
from fmc.utils.validation import (
    InputError,
    resolve_rng,
    validate_callable,
    validate_flag,
    validate_number,
    validate_positive_int,
)

_MIN_DECISION_BUDGET = 2


@dataclass
class Collection:
    """The progress and the result of `collect`.

    Attributes:
        dataset_id: The name and version of the dataset.
        path: The directory of the dataset.
        scores: The sum of the rewards of each episode written.
        steps: The total number of steps written.
        interrupted: Whether Ctrl-C stopped the collection.
    """

    dataset_id: str
    path: Path
    scores: list[float] = field(default_factory=list)
    steps: int = 0
    interrupted: bool = False


def collect(
    env: str | Env,
    dataset_id: str,
    episodes: int = 10,
    *,
    policy: Actor | Literal["random"] | None = None,
    noise: float = 0.0,
    observations: Literal["ram", "pixels", "vector"] | None = None,
    horizon: int | None = None,
    budget: int | None = None,
    rng: Seed = None,
    workers: Workers = 1,
    env_kwargs: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    callback: Callable[[Collection], object] | None = None,
) -> Collection:
    """Record episodes as a Minari dataset, writing each one as soon as it ends.

    Ctrl-C keeps the completed episodes and sets `interrupted` in the result.

    Args:
        env: The name of an Atari game, a Gymnasium id, or a Gymnasium environment.
        dataset_id: A name and a version, such as `pong/noisy-v0`.
        episodes: The number of episodes to record.
        policy: A function from one observation to an action, or `"random"`. By default the
            episodes are planned: by `plan` if `noise` is 0, and by a `Planner` otherwise.
        noise: The expected fraction of steps with a random action. Each random action is repeated
            for 8 steps on average.
        observations: The observation type to store, if `env` is a name or an id. Default: RAM in
            Atari, and the environment's own observations elsewhere.
        horizon: The maximum number of steps per episode. Default: the environment's time limit,
            or 18,000 frames in Atari.
        budget: The number of simulated steps per planned episode. Default: 200,000, or
            `30 * horizon` in Atari.
        rng: A seed or a generator. The result does not depend on `workers`.
        workers: The number of processes that plan episodes. A `policy` runs in this process.
        env_kwargs: Keyword arguments for `gymnasium.make`. Atari defaults to 4 frames per step
            and no sticky actions.
        overwrite: Whether to replace an existing dataset, once the first new episode is complete.
        callback: Called with the `Collection` after each episode. A true result stops collecting.

    Returns:
        The location of the dataset and the scores of its episodes.

    Raises:
        InputError: If an argument is invalid or does not apply to `policy`, the dataset exists and
            `overwrite` is false, or `policy` returns an action outside the action space.
    """
    episodes = validate_positive_int("episodes", episodes, MAX_EPISODES)
    noise = validate_number("noise", noise, 0, 1)
    overwrite = validate_flag("overwrite", overwrite)
    validate_callable("callback", callback)
    if not (isinstance(workers, str) and workers.strip().lower().startswith("ray")):
        validate_positive_int("workers", workers)  # a policy starts no pool that would check it
    if env_kwargs is not None:
        validate_instance("env_kwargs", env_kwargs, Mapping)
    if observations is not None:
        validate_instance("observations", observations, str)
    _validate_policy_options(policy, noise, budget)
    planning_env, recording_env = create_environments(env, observations, env_kwargs or {})
    horizon, budget = resolve_limits(planning_env, horizon, budget)
    recording_env = TimeLimit(recording_env, horizon)
    if policy == "random":
        noise = 1.0

    source = f"Planned on {budget:,} steps an episode" if policy is None else "Played by a policy"
    description = f"{source}, with noise {noise:g}."
    writer = DatasetWriter(dataset_id, recording_env, horizon, description, overwrite)
    seeds = resolve_rng(rng).integers(2**31, size=episodes).tolist()
    if policy is None:
        planner = _EpisodePlanner(PicklableEnv(planning_env), horizon, budget, noise)
        trajectories = _generate_planned_trajectories(recording_env, seeds, planner, workers)
    else:
        actor = None if policy == "random" else policy
        trajectories = _generate_policy_trajectories(recording_env, seeds, actor, noise)

    collection = Collection(dataset_id, writer.path)
    with InterruptHandler() as interrupt, closing(trajectories):
        try:
            interrupt.raise_immediately = True
            for trajectory in trajectories:
                interrupt.raise_immediately = False  # an interrupted write would damage the file
                writer.add_episode(trajectory)
                collection.scores.append(trajectory.score)
                collection.steps += len(trajectory.steps)
                del trajectory  # keeps one episode in memory, not two
                interrupt.raise_immediately = True
                if interrupt.requested or (callback and callback(collection)):
                    break
            collection.interrupted = interrupt.requested
        except KeyboardInterrupt:
            collection.interrupted = True
    return collection


@dataclass(frozen=True)
class _EpisodePlanner:
    """The picklable job that plans one episode in a worker."""

    source: PicklableEnv
    horizon: int
    budget: int
    noise: float

    def __call__(self, seed: int) -> tuple[int, Any]:
        """Return the seed for `env.reset` and the actions of the episode."""
        if self.noise == 0:
            episode = plan(self.source.env, horizon=self.horizon, budget=self.budget, rng=seed)
            assert episode.seed is not None
            return episode.seed, episode.actions
        # A random action invalidates an open-loop plan, so noisy episodes are planned closed-loop.
        env = Recorded(TimeLimit(self.source.env, self.horizon))
        planner = Planner(env, max(self.budget // self.horizon, _MIN_DECISION_BUDGET), rng=seed)
        actor = NoisyActor(planner.act, self.noise, env.action_space, seed)
        return seed, [step.action for step in record_policy(env, seed, actor).steps]


def _generate_planned_trajectories(
    env: Env, seeds: Sequence[int], planner: _EpisodePlanner, workers: Workers
) -> Generator[Trajectory]:
    with closing(map_in_order(planner, [(seed,) for seed in seeds], workers)) as plans:
        for reset_seed, actions in plans:
            yield record_actions(env, reset_seed, actions)


def _generate_policy_trajectories(
    env: Env, seeds: Sequence[int], actor: Actor | None, noise: float
) -> Generator[Trajectory]:
    for seed in seeds:
        yield record_policy(env, seed, NoisyActor(actor, noise, env.action_space, seed))


def _validate_policy_options(policy: object, noise: float, budget: int | None) -> None:
    if not (policy is None or callable(policy) or (isinstance(policy, str) and policy == "random")):
        raise InputError(f"policy must be a function or 'random', not {policy!r:.100}.")
    if policy is not None and budget is not None:
        raise InputError("budget applies only to planned episodes. Omit budget or policy.")
    if policy == "random" and 0 < noise < 1:
        raise InputError(f"noise={noise!r} does not apply to policy='random'. Omit noise.")
