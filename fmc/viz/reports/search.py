"""The reports of `fmc play` and `fmc minimize`: a search's result and its convergence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fmc.planning.episode import Episode
from fmc.utils.types import PathLike
from fmc.viz.reports.curves import plot_step_function
from fmc.viz.reports.document import KeyValueTable, Video, write_report

_MAX_LISTED_OPTIMA = 10


def write_episode_report(
    episode: Episode, trace: Sequence[tuple[int, float]], path: PathLike, overwrite: bool = False
) -> None:
    """Write an episode's video, its score by step, and the progress of its search.

    Args:
        episode: The result of `plan`.
        trace: Pairs of the number of steps simulated and the best score at that time.
        path: The HTML file.
        overwrite: Whether to replace an existing file.
    """
    video = Video.from_episode(episode)
    scores = np.array(video.scores)
    change_steps = np.unique(np.r_[0, np.flatnonzero(np.diff(scores)) + 1, len(scores) - 1])
    simulated_counts, best_scores = np.array([*trace, (episode.simulated, episode.score)]).T
    summary = {
        "Score": f"{episode.score:,.10g}",
        "Steps played": f"{len(episode.actions):,}",
        "Steps simulated": f"{episode.simulated:,}",
        "Seed": episode.seed,
        **episode.env_kwargs,
    }
    plots = [
        plot_step_function("Episode", "steps played", "score", change_steps, scores[change_steps]),
        plot_step_function(
            "Search", "steps simulated", "best walker's score", simulated_counts, best_scores
        ),
    ]
    write_report(path, overwrite, str(episode.env_id), [video, KeyValueTable(summary)], plots)


def write_minimum_report(
    name: str,
    result: Any,
    trace: Sequence[tuple[int, float]],
    path: PathLike,
    overwrite: bool = False,
) -> None:
    """Write an optimization's best points and its convergence curves.

    Args:
        name: The name of the objective.
        result: The result of `minimize`.
        trace: Pairs of the evaluation count and the best value, one for each improvement.
        path: The HTML file.
        overwrite: Whether to replace an existing file.
    """
    summary = {
        "Best value": f"{result.fun:.12g}",
        "Evaluations": f"{result.nfev:,}",
        "Termination": result.message,
    }
    for rank, (x, value) in enumerate(result.minima[:_MAX_LISTED_OPTIMA], 1):
        coordinates = ", ".join(f"{coordinate:.6g}" for coordinate in x)
        summary[f"Optimum {rank}"] = f"{value:.10g} at x = {coordinates}"

    counts, values = np.array([*trace, (result.nfev, result.fun)]).T
    plots = [plot_step_function("Best value", "evaluations", "value", counts, values, logx=True)]
    gaps = np.abs(values - result.fun)
    positive = gaps > 0  # A logarithmic axis cannot show the others.
    if np.count_nonzero(positive) > 1:
        title = "Gap to the final value"
        plots.append(
            plot_step_function(
                title, "evaluations", "gap", counts[positive], gaps[positive], logy=True
            )
        )
    write_report(path, overwrite, name, [KeyValueTable(summary)], plots)
