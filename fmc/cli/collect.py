"""The `fmc collect` command."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fmc.cli.common import (
    INTERRUPTED_EXIT_CODE,
    EnvKwargs,
    Json,
    Overwrite,
    Seed,
    Workers,
    open_progress_bar,
    parse_env_kwargs,
    parse_workers,
    print_result,
)
from fmc.utils.validation import InputError

if TYPE_CHECKING:
    from fmc.learn.datasets.collection import Collection
    from fmc.learn.datasets.trajectories import Actor


def collect(
    env: Annotated[str, typer.Argument(help="A Gymnasium id or the name of an Atari game.")],
    dataset_id: Annotated[str, typer.Option(help="A name and a version, such as pong/noisy-v0.")],
    episodes: Annotated[int, typer.Option(help="The number of episodes to record.")] = 10,
    policy: Annotated[
        str | None,
        typer.Option(
            help="random, or a file.py:function that maps an observation to an action.",
            show_default="plan",
        ),
    ] = None,
    noise: Annotated[float, typer.Option(help="The fraction of steps with a random action.")] = 0.0,
    observations: Annotated[
        str | None,
        typer.Option(
            help="The observation type to store: ram, pixels or vector.",
            show_default="ram or vector",
        ),
    ] = None,
    horizon: Annotated[
        int | None,
        typer.Option(
            help="The maximum number of steps per episode.",
            show_default="the time limit; in Atari, 18,000 frames",
        ),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(
            help="The number of simulated steps per planned episode.",
            show_default="200,000; in Atari, 30 per step",
        ),
    ] = None,
    env_kwargs: EnvKwargs = "{}",
    seed: Seed = 0,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Record planned episodes, or those of a policy, as a Minari dataset."""
    from fmc import learn

    actor = _load_policy(policy)
    observation_type: Any = observations  # validated by learn.collect
    with open_progress_bar(dataset_id) as update_progress:

        def report_progress(collection: Collection) -> None:
            scores = collection.scores
            update_progress(len(scores) / episodes, f"last score {scores[-1]:,.6g}")

        collection = learn.collect(
            env,
            dataset_id,
            episodes,
            policy=actor,
            noise=noise,
            observations=observation_type,
            horizon=horizon,
            budget=budget,
            rng=seed,
            workers=parse_workers(workers),
            env_kwargs=parse_env_kwargs(env_kwargs),
            overwrite=overwrite,
            callback=report_progress,
        )
    summary = _format_summary(collection)
    if collection.interrupted:
        summary = f"Interrupted. {summary}"
    print_result(as_json, asdict(collection), summary)
    if collection.interrupted:
        raise typer.Exit(INTERRUPTED_EXIT_CODE)


def _load_policy(reference: str | None) -> Actor | Literal["random"] | None:
    from fmc.utils.user_modules import parse_function_reference

    if reference is None:
        return None
    if reference == "random":
        return "random"
    actor = parse_function_reference(reference)
    if actor is None:
        raise InputError(f"--policy must be random or file.py:function, not {reference}.")
    return actor


def _format_summary(collection: Collection) -> str:
    episode_count = len(collection.scores)
    if episode_count == 0:
        return "No episode was completed, so nothing was written."
    mean_score = sum(collection.scores) / episode_count
    return (
        f"{episode_count:,} episodes, {collection.steps:,} steps, mean score {mean_score:,.6g}.\n"
        f"Saved as {collection.dataset_id}, in {collection.path}"
    )
