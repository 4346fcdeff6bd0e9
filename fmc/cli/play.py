"""The `fmc play` command."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fmc.cli.common import (
    INTERRUPTED_EXIT_CODE,
    CheckpointFile,
    Json,
    Overwrite,
    Report,
    Seed,
    Workers,
    check_outputs,
    open_progress_bar,
    parse_workers,
    print_saved_result,
    write_output,
)

if TYPE_CHECKING:
    from fmc.planning.checkpoint import OutputRecord
    from fmc.planning.episode import Episode
    from fmc.planning.episode_search import Progress

_FRAMES_PER_SECOND = 60


def play(
    game: Annotated[str, typer.Argument(help="MsPacman, CartPole-v1, or your own file.py:Env-v0.")],
    horizon: Annotated[
        int | None,
        typer.Option(help="The steps to play.", show_default="the time limit; 18,000 frames"),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(
            help="The maximum number of steps to simulate.",
            show_default="30 per step played; without a horizon outside Atari, 200,000",
        ),
    ] = None,
    algorithm: Annotated[
        str, typer.Option(help="auto, swarm, icem, rollout or value_iteration.")
    ] = "auto",
    n_walkers: Annotated[
        int | None, typer.Option(help="A fixed population size.", show_default="follows the budget")
    ] = None,
    reward_exponent: Annotated[
        float | None,
        typer.Option(help="The exponent α of the reward.", show_default="2; with --textbook, 1"),
    ] = None,
    distance_exponent: Annotated[
        float | None, typer.Option(help="The exponent β of the distance.", show_default="1")
    ] = None,
    textbook: Annotated[
        bool, typer.Option("--textbook", help="Run the published algorithm with no additions.")
    ] = False,
    seed: Seed = 0,
    workers: Workers = None,
    islands: Annotated[
        int, typer.Option(help="The number of swarms that exchange walkers, each on one worker.")
    ] = 1,
    checkpoint: CheckpointFile = None,
    out: Annotated[
        Path | None, typer.Option(help="The file for the episode.", show_default="GAME.npz")
    ] = None,
    report: Report = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Plan an episode with no training, verify it by replay, and save it."""
    from fmc.envs import registry
    from fmc.planning.checkpoint import OutputRecord
    from fmc.planning.plan import plan
    from fmc.storage.checkpoint import Checkpoint

    env_id = registry.import_and_resolve_id(game)
    is_atari = registry.is_atari(env_id)
    if workers is None and not is_atari and islands == 1:
        workers = "1"  # sending these states to a worker costs more than stepping them
    name = registry.get_short_name(env_id)
    output_record = OutputRecord(checkpoint)

    def can_replace(path: Path | None) -> bool:
        return overwrite or (path is not None and output_record.is_owned(path.expanduser()))

    def save_output(path: Path, write_file: Callable[[Path, bool], object]) -> Path:
        written_path = write_output(path, write_file, can_replace(path))
        output_record.add_file(written_path, path)
        return written_path

    path = out or _choose_episode_path(name, output_record)
    check_outputs(path, report, (can_replace(path), can_replace(report)))
    score_history: list[tuple[int, float]] = []

    def record_progress(progress: Progress) -> None:
        update_progress_bar(progress.share, _format_progress(progress, is_atari))
        if report and (not score_history or progress.score != score_history[-1][1]):
            score_history.append((progress.simulated, progress.score))

    algorithm_name: Any = algorithm  # `plan` validates it
    with open_progress_bar(name) as update_progress_bar:
        episode = plan(
            env_id,
            horizon=horizon,
            budget=budget,
            algorithm=algorithm_name,
            n_walkers=n_walkers,
            reward_exponent=reward_exponent,
            distance_exponent=distance_exponent,
            textbook=textbook,
            rng=seed,
            workers=parse_workers(workers),
            islands=islands,
            checkpoint=checkpoint and Checkpoint(checkpoint, [path, report]),
            callback=record_progress,
        )
    save_episode = partial(save_output, path, episode.save)
    print_saved_result(as_json, episode.header(), format_episode(episode), save_episode)
    if report:
        from fmc.viz.reports.search import write_episode_report

        save_output(report, partial(write_episode_report, episode, score_history))
    if episode.interrupted:
        raise typer.Exit(INTERRUPTED_EXIT_CODE)


def format_episode(episode: Episode) -> str:
    """Return the summary that `fmc play` and `fmc replay` print."""
    label = "Interrupted. Best so far: score" if episode.interrupted else "Score"
    algorithm = f" (algorithm: {episode.algorithm})" if episode.algorithm else ""
    settings = "".join(f", {name}={value}" for name, value in episode.env_kwargs.items())
    lines = [
        f"{label} {episode.score:,.10g} in {len(episode.actions):,} steps, "
        f"from {episode.simulated:,} simulated{algorithm}.",
        f"Verified by replay in {episode.env_id} (seed={episode.seed}{settings}).",
    ]
    if episode.unfinished:
        lines.append("The plan stops short of the episode's end.")
    if episode.stochastic:
        lines.append("The environment is random: these actions hold only for that seed.")
    if episode.faults:
        lines.append(f"{episode.faults:,} moves returned NaN or unstable physics.")
    return "\n".join(lines)


def _choose_episode_path(name: str, output_record: OutputRecord) -> Path:
    """Return the path that a resumed run chose, unless another file is there, or an unused one."""
    from fmc.storage.archive import find_unused_path

    for path in map(Path, output_record.paths[:1]):
        if output_record.is_owned(path) or (path.parent.is_dir() and not path.exists()):
            return Path(os.path.relpath(path))
    return find_unused_path(Path(f"{name}.npz"))


def _format_progress(progress: Progress, is_atari: bool) -> str:
    rate = progress.simulated / progress.seconds
    if not is_atari:
        return f"score {progress.score:,.6g}  step {progress.played:,}  {rate:,.0f} steps/s"
    minutes, seconds = divmod(progress.played // _FRAMES_PER_SECOND, 60)
    return f"score {progress.score:,.10g}  game time {minutes}:{seconds:02}  {rate:,.0f} frames/s"
