"""The `fmc dashboard` command."""

from typing import Annotated

import typer

from fmc.cli.common import Seed


def dashboard(
    problem: Annotated[
        str, typer.Argument(help="A test problem, an Atari game or a Gymnasium id.")
    ] = "Rastrigin",
    dim: Annotated[
        int | None, typer.Option(help="The number of variables of a test problem.")
    ] = None,
    port: Annotated[int, typer.Option(help="The TCP port to listen on.")] = 5006,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser tab.")] = True,
    seed: Seed = 0,
) -> None:
    """Monitor and control a running search in the browser."""
    from fmc.viz import serve

    serve(problem, dim=dim, port=port, host=host, browser=browser, rng=seed)
