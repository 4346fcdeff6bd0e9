"""Options, argument parsing and output that the commands share."""

import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from fmc.utils.validation import InputError

# Typer does not resolve `type` statements, so these aliases are plain assignments.
Seed = Annotated[
    int, typer.Option(min=0, help="The random seed. The same seed gives the same result.")
]
Workers = Annotated[
    str | None,
    typer.Option(
        help="A number of processes, or ray, ray:N or ray@HOST:PORT.", show_default="every core"
    ),
]
CheckpointFile = Annotated[
    Path | None,
    typer.Option(help="Save checkpoints to this file. Run the same command again to resume."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing output files.")]
Report = Annotated[Path | None, typer.Option(help="Write an HTML report that opens offline.")]
EnvKwargs = Annotated[
    str, typer.Option(help="Keyword arguments for gymnasium.make, as a JSON object.")
]

INTERRUPTED_EXIT_CODE = 130
"""The exit code after Ctrl-C: 128 + SIGINT."""
_UNLIMITED_WIDTH = 1_000_000
_COLUMN_GAP = 2
_PROGRESS_REFRESH_RATE = 4


def check_outputs(
    out: Path | None, report: Path | None, overwrite: bool | tuple[bool, bool]
) -> None:
    """Check before a search starts that its output files can be written.

    Args:
        out: The value of `--out`.
        report: The value of `--report`.
        overwrite: Whether existing files may be replaced: one flag for both, or one for each.

    Raises:
        InputError: If a file cannot be written, or if both options name the same file.
    """
    from fmc.storage.archive import check_writable

    overwrite_flags = overwrite if isinstance(overwrite, tuple) else (overwrite, overwrite)
    paths = [
        check_writable(path, may_overwrite).resolve()
        for path, may_overwrite in zip((out, report), overwrite_flags, strict=True)
        if path is not None
    ]
    if len(set(paths)) < len(paths):
        raise InputError(f"--report and --out both name {out}.")


def write_output(path: Path, write_file: Callable[[Path, bool], object], overwrite: bool) -> Path:
    """Call `write_file(path, overwrite)` after a search, and return the path that was written.

    Unless `overwrite` is true, a file that another process has created at `path` during the search
    is kept, and the output gets the next unused name.
    """
    from fmc.storage.archive import find_unused_path

    path = path.expanduser()
    while True:
        output_path = path if overwrite else find_unused_path(path)
        try:
            write_file(output_path, overwrite)
            break
        except InputError:
            if overwrite or not output_path.exists():
                raise
    if output_path != path:
        warnings.warn(f"Another process wrote {path}, so {output_path} is used.", stacklevel=1)
    return output_path


def print_saved_result(
    as_json: bool, fields: Mapping[str, Any], text: str, save_result: Callable[[], Path]
) -> None:
    """Call `save_result`, and print the result with its path, or without one if saving fails."""
    output_path = None
    try:
        output_path = save_result()
        text += f"\nSaved to {output_path}"
    finally:
        print_result(as_json, {**fields, "out": output_path}, text)


def parse_env_kwargs(env_kwargs: str) -> dict[str, Any]:
    """Parse the value of `--env-kwargs`. Raise `InputError` unless it is a JSON object."""
    try:
        return dict(json.loads(env_kwargs))
    except TypeError, ValueError:
        raise InputError(f"--env-kwargs must be a JSON object, not {env_kwargs}.") from None


def parse_workers(workers: str | None) -> int | str:
    """Convert the value of `--workers` to `workers=`. The default is the number of usable cores."""
    if workers is None:
        from loky import cpu_count  # It respects affinity masks and container quotas.

        return cpu_count()
    return int(workers) if re.fullmatch(r"[-+]?\d+", workers.strip()) else workers


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Format `rows` as plain text in left-aligned columns, without wrapping."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, _COLUMN_GAP))
    for row in rows:
        table.add_row(*map(Text, row))
    lines = Console(width=_UNLIMITED_WIDTH).render_lines(table, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)


def print_result(as_json: bool, fields: Mapping[str, Any], text: str) -> None:
    """Print a command's result: `fields` as one JSON object if `as_json`, otherwise `text`."""
    if as_json:
        # Standard JSON has no NaN or infinity, so a round trip replaces them with null.
        extended_json = json.dumps(fields, default=_convert_to_json_value)
        text = json.dumps(json.loads(extended_json, parse_constant=lambda _: None))
    print(text)


@contextmanager
def open_progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield `update(fraction, status)`, which draws a progress bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda fraction, status: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=None),
        progress.TextColumn("{task.fields[status]}", markup=False),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("remaining"),
        console=Console(stderr=True),
        refresh_per_second=_PROGRESS_REFRESH_RATE,
        redirect_stdout=False,
        transient=True,
    ) as bar:
        task = bar.add_task(title, total=1, status="starting")
        yield lambda fraction, status: bar.update(task, completed=fraction, status=status)


def _convert_to_json_value(value: Any) -> Any:
    """Convert a path, a NumPy array or a NumPy scalar to built-in types."""
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()
