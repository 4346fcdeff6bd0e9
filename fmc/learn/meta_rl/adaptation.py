"""Meta-testing: the return per episode of an `Adapter` on tasks that it must infer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from fmc.learn.meta_rl.adapter import Adapter
from fmc.learn.meta_rl.context import Context
from fmc.learn.meta_rl.family import Family, Task, validate_tasks
from fmc.learn.meta_rl.posteriors import Posterior
from fmc.parallel.workers import Workers, map_in_order
from fmc.utils.data_validation import validate_instance
from fmc.utils.types import Array, Seed
from fmc.utils.validation import (
    resolve_rng,
    validate_callable,
    validate_choice,
    validate_positive_int,
)

MAX_EPISODES = 1000
MAX_PASSES = 1000


@dataclass
class Adaptation:
    """The result of `adapt`.

    Attributes:
        tasks: `(tasks, task_size)`, the evaluated tasks.
        scores: `(passes, tasks, episodes)`, the return of each episode.
        successes: `(passes, tasks, episodes)`, whether the last reward exceeded `family.success`.
        means: `(passes, tasks, episodes, size)`, the posterior mean at the start of each episode.
        variances: `(passes, tasks, episodes, size)`, the corresponding posterior variance.
        paths: `paths[task][episode]` is the `(steps + 1, state_size)` states of the first pass.
    """

    tasks: Array
    scores: Array
    successes: Array
    means: Array
    variances: Array
    paths: list[list[Array]]

    @property
    def returns(self) -> Array:
        """`(episodes,)`, the mean return over passes and tasks."""
        return self.scores.mean(axis=(0, 1))

    @property
    def success(self) -> Array:
        """`(episodes,)`, the success rate over passes and tasks."""
        return self.successes.mean(axis=(0, 1))


class _TrialStatistics(NamedTuple):
    """The per-episode statistics of one adapter on one task."""

    scores: list[float]
    successes: list[bool]
    means: list[Array]
    variances: list[Array]


def adapt(
    posterior: Posterior,
    tasks: str | Array | Sequence[Any] = "held_out",
    episodes: int = 10,
    passes: int = 5,
    *,
    context: Context | None = None,
    update: Literal["episode", "step"] = "episode",
    prior_episodes: int = 0,
    rng: Seed = None,
    workers: Workers = 1,
    callback: Callable[[float], object] | None = None,
) -> Adaptation:
    """Evaluate a posterior in independent trials, each with a new `Adapter` on one task.

    Args:
        posterior: The posterior that every adapter uses.
        tasks: The name of a set in `family.tasks`, or an array with one row per task.
        episodes: The number of consecutive episodes per trial.
        passes: The number of trials per task.
        context: The initial context of every adapter.
        update: Whether adapters resample after each `"episode"` or after each `"step"`.
        prior_episodes: The number of initial episodes per trial that sample from the prior.
        rng: A seed or a generator. The result does not depend on `workers`.
        workers: The number of processes that run trials.
        callback: Called after each trial with the fraction of trials completed.

    Returns:
        The returns, successes and posterior moments of every episode.

    Raises:
        InputError: If `tasks` does not match the family, or another argument is invalid.
    """
    validate_instance("posterior", posterior, Posterior)
    validate_callable("callback", callback)
    task_matrix = _resolve_tasks(posterior.family, tasks)
    episodes = validate_positive_int("episodes", episodes, MAX_EPISODES)
    passes = validate_positive_int("passes", passes, MAX_PASSES)
    create_adapter = partial(
        Adapter, posterior, context, update=update, prior_episodes=prior_episodes
    )
    run_trial = partial(_run_trial, create_adapter, posterior.family, episodes)
    seeds = resolve_rng(rng).integers(2**63, size=(passes, len(task_matrix)))
    jobs = [job for row in seeds.tolist() for job in zip(task_matrix, row, strict=True)]

    trials: list[_TrialStatistics] = []
    first_pass_paths: list[list[Array]] = []
    for statistics, paths in map_in_order(run_trial, jobs, workers):
        trials.append(statistics)
        if len(first_pass_paths) < len(task_matrix):
            first_pass_paths.append(paths)
        if callback:
            callback(len(trials) / len(jobs))

    columns = map(np.array, zip(*trials, strict=True))
    scores, successes, means, variances = (
        column.reshape(*seeds.shape, *column.shape[1:]) for column in columns
    )
    return Adaptation(task_matrix, scores, successes, means, variances, first_pass_paths)


def _resolve_tasks(family: Family, tasks: str | Array | Sequence[Any]) -> Array:
    """Return the `tasks` argument of `adapt` as a `(tasks, task_size)` array."""
    if isinstance(tasks, str):
        validate_choice("tasks", tasks, family.tasks)
        return family.tasks[tasks]
    return validate_tasks("tasks", tasks, family.tasks["training"].shape[1])


def _run_trial(
    create_adapter: Callable[..., Adapter],
    family: Family,
    episode_count: int,
    task: Array,
    seed: int,
) -> tuple[_TrialStatistics, list[Array]]:
    """Return the statistics and the visited states of each episode of a new adapter on `task`."""
    adapter = create_adapter(rng=seed)
    env = Task(family, task)
    results = [adapter.play(env) for _ in range(episode_count)]
    statistics = _TrialStatistics(
        scores=[result.score for result in results],
        successes=[result.transitions.rewards[-1] > family.success for result in results],
        means=[result.belief.mean for result in results],
        variances=[result.belief.variance for result in results],
    )
    return statistics, [np.vstack([family.start, result.transitions.states]) for result in results]
