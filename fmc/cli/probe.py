"""The `fmc probe` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fmc.cli.common import (
    Json,
    Overwrite,
    Seed,
    check_outputs,
    format_table,
    open_progress_bar,
    print_result,
)
from fmc.utils.validation import InputError

if TYPE_CHECKING:
    import torch


def probe(
    dataset_id: Annotated[str, typer.Argument(help="The id of a local Minari dataset.")],
    network: Annotated[
        str | None,
        typer.Option(
            help="A file.py:function that returns a PyTorch module.",
            show_default="a small network, trained by behavior cloning",
        ),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(help="A state_dict for --network, or a network that --out saved.")
    ] = None,
    layer: Annotated[
        list[str] | None,
        typer.Option(help="A layer to probe. The option can be repeated.", show_default="all"),
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(help="The number of leading episodes to use.", show_default="all")
    ] = None,
    gamma: Annotated[float, typer.Option(help="The discount factor.")] = 0.99,
    cache: Annotated[Path | None, typer.Option(help="A cache directory for activations.")] = None,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="Save the trained network to this file.")] = None,
    report: Annotated[
        Path | None, typer.Option(help="The path of the HTML report.", show_default="probe.html")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure how well a linear probe on each layer of a network predicts the return."""
    from fmc import learn
    from fmc.storage.archive import find_unused_path

    if out and (network or weights):
        raise InputError(
            "--out saves the network that this command trains, so it does not apply with --network "
            "or --weights."
        )
    report = report or find_unused_path(Path("probe.html"))
    check_outputs(out, report, overwrite)
    recording = learn.read_dataset(dataset_id, episodes)
    with open_progress_bar(dataset_id) as update_progress:
        survey = learn.probe_layers(
            recording,
            _load_network(network, weights),
            layer,
            gamma=gamma,
            cache=cache,
            rng=seed,
            callback=lambda fraction: update_progress(fraction, "probing"),
        )
    if out:
        assert isinstance(survey.network, learn.Imitator)
        survey.network.save(out, overwrite)

    from fmc.viz.reports.probing import write_probe_report

    write_probe_report(dataset_id, survey, report, overwrite)
    findings = [
        {
            "layer": finding.layer,
            "network": finding.network,
            "kind": finding.kind,
            "quality": finding.quality,
        }
        for finding in survey.findings
    ]
    fields = {
        "training_steps": survey.training_steps,
        "held_out_steps": survey.held_out_steps,
        "findings": findings,
        "out": out,
        "report": report,
    }
    footer = f"Evaluated on {survey.held_out_steps:,} held-out steps. Report: {report}"
    print_result(as_json, fields, f"{format_table(survey.rows())}\n{footer}")


def _load_network(reference: str | None, weights: Path | None) -> torch.nn.Module | None:
    """Return the module that `--network` and `--weights` specify, or `None` to train one."""
    from fmc.learn.probing.imitation import Imitator
    from fmc.learn.probing.network_weights import load_weights, validate_network
    from fmc.utils.user_modules import parse_function_reference

    if reference is None:
        return Imitator.load(weights) if weights else None
    factory = parse_function_reference(reference)
    if factory is None:
        raise InputError(f"--network must be file.py:function, not {reference}.")
    network = validate_network(factory())
    if weights:
        load_weights(network, weights)
    return network
