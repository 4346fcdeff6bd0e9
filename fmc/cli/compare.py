"""The `fmc compare` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fmc.cli.common import Json, Overwrite, Report, Seed, check_outputs, format_table, print_result
from fmc.utils.validation import InputError

if TYPE_CHECKING:
    from fmc.behavior.comparison import Comparison

_MAX_PRINTED_MATRIX_SIZE = 10  # a larger matrix does not fit the width of a terminal
_STATES_PER_COMPONENT = 100
_MAX_DEFAULT_COMPONENTS = 64


def compare(
    files: Annotated[
        list[Path], typer.Argument(help="Episode files (.npz), arrays (.npy) or CSV tables.")
    ],
    components: Annotated[
        int | None,
        typer.Option(
            help="The number of Gaussians in the mixture.",
            show_default="one for every 100 states, up to 64",
        ),
    ] = None,
    seed: Seed = 0,
    out: Annotated[
        Path | None, typer.Option(help="Save the distance matrix to this .npy file.")
    ] = None,
    report: Report = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure the distances between runs, from the states that they visit."""
    import numpy as np

    from fmc.behavior.comparison import compare_runs
    from fmc.behavior.space import BehaviorSpace
    from fmc.behavior.trajectories import read_trajectories
    from fmc.storage.archive import write_atomically

    if len(set(files)) < 2:
        raise InputError("Give at least two different files.")
    check_outputs(out, report, overwrite)
    runs = read_trajectories(files)
    if components is None:
        state_count = sum(len(np.atleast_1d(run.states)) for run in runs.values())
        components = min(max(state_count // _STATES_PER_COMPONENT, 1), _MAX_DEFAULT_COMPONENTS)
    comparison = compare_runs(runs, BehaviorSpace(components, seed))
    print_result(as_json, comparison._asdict(), _format_table(comparison))
    if out:
        with write_atomically(out, overwrite) as temporary, temporary.open("wb") as file:
            np.save(file, comparison.distances)
    if report:
        from fmc.viz.reports.comparison import write_comparison_report

        write_comparison_report(comparison, report, overwrite)


def _format_table(comparison: Comparison) -> str:
    run_count = len(comparison.names)
    matrix_size = run_count if run_count <= _MAX_PRINTED_MATRIX_SIZE else 0
    matrix_headings = [f"to {number}" for number in range(1, matrix_size + 1)]
    rows = [["run", *matrix_headings, "drift", "score", "file"]]
    drift_cells = ["", *(f"{distance:.3g}" for distance in comparison.consecutive)]
    for index, (name, score) in enumerate(zip(comparison.names, comparison.scores, strict=True)):
        matrix_cells = [f"{distance:.3g}" for distance in comparison.distances[index, :matrix_size]]
        score_cell = "" if score is None else f"{score:.6g}"
        rows.append([str(index + 1), *matrix_cells, drift_cells[index], score_cell, name])
    return format_table(rows)
