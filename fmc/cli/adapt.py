"""The `fmc adapt` command."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fmc.cli.common import (
    Json,
    Overwrite,
    Seed,
    Workers,
    check_outputs,
    format_table,
    open_progress_bar,
    parse_workers,
    print_result,
)
from fmc.utils.validation import InputError, validate_positive_int

if TYPE_CHECKING:
    from fmc.learn.meta_rl.adaptation import Adaptation
    from fmc.learn.meta_rl.family import Family

_MAX_COMPARISON_PASSES = 2  # for the task sets other than held_out


def adapt(
    family: Annotated[
        str,
        typer.Argument(
            help="point-robot, target-speed, or a file.py:function that returns a Family."
        ),
    ] = "point-robot",
    posterior: Annotated[
        str, typer.Option(help="The posterior over tasks: learned or grid.")
    ] = "learned",
    episodes: Annotated[int, typer.Option(help="The number of episodes per trial.")] = 10,
    passes: Annotated[int, typer.Option(help="The number of trials per held-out task.")] = 5,
    update: Annotated[
        str, typer.Option(help="When to resample the task hypothesis: episode or step.")
    ] = "episode",
    prior_episodes: Annotated[
        int, typer.Option(help="The number of initial episodes that sample from the prior.")
    ] = 0,
    steps: Annotated[
        int | None, typer.Option(help="The number of training steps.", show_default="4,000")
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(help="Load a posterior that --out saved, instead of training.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    out: Annotated[
        Path | None, typer.Option(help="Save the learned posterior to this file.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="The path of the HTML report.", show_default="adapt.html")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Infer an unknown task from a few episodes, and plan on the inferred reward."""
    from fmc import learn
    from fmc.learn.meta_rl.adaptation import MAX_PASSES
    from fmc.storage.archive import find_unused_path

    task_family = _load_family(family)
    _validate_training_options(posterior, steps, weights, out)
    passes = validate_positive_int("passes", passes, MAX_PASSES)
    report = report or find_unused_path(Path("adapt.html"))
    check_outputs(out, report, overwrite)
    options: dict[str, Any] = {"update": update, "prior_episodes": prior_episodes, "rng": seed}
    evaluate: Callable[..., Adaptation] = partial(
        learn.adapt, episodes=episodes, workers=parse_workers(workers), **options
    )
    held_out_tasks = task_family.tasks["held_out"]
    model: learn.Posterior = learn.GridPosterior(task_family)
    # One trial reports invalid options, or an invalid family, before the training starts.
    evaluate(model, held_out_tasks[:1], passes=1)

    results = {}
    with open_progress_bar(task_family.name) as update_progress:

        def report_progress(status: str, fraction: float) -> None:
            update_progress(fraction, status)

        if posterior == "learned":
            if weights:
                model = learn.LearnedPosterior.load(weights, task_family)
            else:
                callback = partial(report_progress, "training")
                model = learn.train_posterior(task_family, steps, seed, callback)
            if out:
                model.save(out, overwrite)
        for name, tasks in task_family.tasks.items():
            results[name] = evaluate(
                model,
                tasks[: len(held_out_tasks)],
                passes=passes if name == "held_out" else min(passes, _MAX_COMPARISON_PASSES),
                callback=partial(report_progress, name),
            )

    from fmc.viz.reports.adaptation import write_adaptation_report

    title = f"{task_family.name}, {posterior} posterior"
    write_adaptation_report(title, results, report, overwrite)
    summaries = {
        name: {"returns": result.returns, "success": result.success}
        for name, result in results.items()
    }
    fields = {**summaries["held_out"], "sets": summaries, "out": out, "report": report}
    print_result(as_json, fields, f"{_format_returns(results, episodes)}\nReport: {report}")


def _load_family(name: str) -> Family:
    from fmc.learn.meta_rl.builtin_families import BUILTIN_FAMILIES
    from fmc.learn.meta_rl.family import Family
    from fmc.utils.user_modules import parse_function_reference

    factory = parse_function_reference(name) or BUILTIN_FAMILIES.get(name.lower().replace("_", "-"))
    family = factory() if factory else None
    if not isinstance(family, Family):
        raise InputError(
            f"FAMILY must be {', '.join(BUILTIN_FAMILIES)}, or a file.py:function that returns an "
            f"fmc.learn.Family, not {name}."
        )
    return family


def _validate_training_options(
    posterior: str, steps: int | None, weights: Path | None, out: Path | None
) -> None:
    if posterior not in ("learned", "grid"):
        raise InputError(f"--posterior must be learned or grid, not {posterior}.")
    if posterior == "grid" and (out or weights or steps is not None):
        raise InputError("--out, --weights and --steps do not apply to --posterior grid.")
    if weights and steps is not None:
        raise InputError("--steps does not apply with --weights, which skips the training.")


def _format_returns(results: dict[str, Adaptation], episode_count: int) -> str:
    rows = [["Return in episode", *map(str, range(1, episode_count + 1))]]
    for name, result in results.items():
        rows.append([name, *(f"{value:.1f}" for value in result.returns)])
    return format_table(rows)
