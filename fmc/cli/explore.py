"""The `fmc explore` command."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fmc.cli.common import (
    INTERRUPTED_EXIT_CODE,
    EnvKwargs,
    Json,
    Overwrite,
    Report,
    Seed,
    check_outputs,
    open_progress_bar,
    parse_env_kwargs,
    print_saved_result,
    write_output,
)
from fmc.utils.validation import InputError

if TYPE_CHECKING:
    from fmc.behavior.mixture import Mixture


def explore(
    env: Annotated[str, typer.Argument(help="A Gymnasium id, or the name of an Atari game.")],
    horizon: Annotated[
        int | None, typer.Option(help="The number of steps in an episode.", show_default="200")
    ] = None,
    budget: Annotated[
        int, typer.Option(help="The maximum number of steps to simulate over all epochs.")
    ] = 200_000,
    epochs: Annotated[int, typer.Option(help="The number of episodes to plan.")] = 30,
    features: Annotated[
        str | None, typer.Option(help="Indices into the observation, such as 0,1.")
    ] = None,
    bins: Annotated[
        str | None, typer.Option(help="The bin count of each feature, such as 12,11.")
    ] = None,
    bounds: Annotated[
        list[str] | None, typer.Option(help="LOW:HIGH, once for all features or once for each.")
    ] = None,
    weighting: Annotated[
        str, typer.Option(help="The weights of the episodes: corrective, uniform or geometric.")
    ] = "corrective",
    online: Annotated[
        bool,
        typer.Option("--online", help="Use the average of all epochs' state distributions."),
    ] = False,
    onward: Annotated[
        bool,
        typer.Option("--onward", help="Start each search from a rare state of an earlier episode."),
    ] = False,
    env_kwargs: EnvKwargs = "{}",
    seed: Seed = 0,
    out: Annotated[
        Path | None,
        typer.Option(help="Save the mixture to this file.", show_default="ENV-mixture.npz"),
    ] = None,
    report: Report = None,
    videos: Annotated[
        int, typer.Option(min=0, help="The number of episodes that the report shows as videos.")
    ] = 3,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Find a mixture of episodes whose state distribution has maximum entropy."""
    import fmc
    from fmc.envs import registry
    from fmc.storage.archive import find_unused_path

    env_id = registry.import_and_resolve_id(env)
    name = registry.get_short_name(env_id)
    output_path = out or find_unused_path(Path(f"{name}-mixture.npz"))
    check_outputs(output_path, report, overwrite)
    with open_progress_bar(name) as update_progress:

        def report_epoch(mixture: Mixture) -> None:
            update_progress(mixture.simulated / budget, f"{mixture.entropy:.2f} nats")

        mixture = fmc.explore(
            env_id,
            horizon=horizon,
            budget=budget,
            epochs=epochs,
            features=_parse_numbers("--features", features, int) if features else None,
            bins=None if bins is None else _parse_numbers("--bins", bins, int),
            bounds=[_parse_numbers("--bounds", pair, float) for pair in bounds] if bounds else None,
            weighting=weighting,
            online=online,
            onward=onward,
            rng=seed,
            env_kwargs=parse_env_kwargs(env_kwargs),
            callback=report_epoch,
        )
    _save_and_print(mixture, output_path, overwrite, as_json)
    if report:
        from fmc.viz.reports.exploration import write_exploration_report

        write_output(report, partial(write_exploration_report, mixture, videos=videos), overwrite)
    if mixture.interrupted:
        raise typer.Exit(INTERRUPTED_EXIT_CODE)


def _save_and_print(mixture: Mixture, output_path: Path, overwrite: bool, as_json: bool) -> None:
    random_entropies, _ = mixture.history("random")
    repeated_entropies, _ = mixture.history("held")
    fields = {
        "entropy": mixture.entropy,
        "weights": mixture.weights,
        "bins": mixture.bins,
        "bounds": mixture.bounds,
        "simulated": mixture.simulated,
        "interrupted": mixture.interrupted,
        "random": random_entropies[-1],
        "held": repeated_entropies[-1],
    }
    text = (
        f"Entropy {mixture.entropy:.2f} nats over {len(mixture.episodes)} episodes, from "
        f"{mixture.simulated:,} simulated steps.\n"
        f"Random actions reach {random_entropies[-1]:.2f} nats, and "
        f"{repeated_entropies[-1]:.2f} with action repeat."
    )
    save_mixture = partial(write_output, output_path, mixture.save, overwrite)
    print_saved_result(as_json, fields, text, save_mixture)


def _parse_numbers[Number](
    option: str, text: str, parse_number: Callable[[str], Number]
) -> list[Number]:
    """Parse a list such as `12,11`, `12x11`, `-1:1` or `[0, 1]`."""
    try:
        return [parse_number(token) for token in re.split(r"[\s,:x]+", text.strip("[]() "))]
    except ValueError:
        raise InputError(f"Cannot read the numbers in {option} {text}.") from None
