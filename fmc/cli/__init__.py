"""The `fmc` command. Each subcommand imports the library when it runs, to keep `--help` fast."""

import gc
import os
import signal
import sys
import warnings

import typer

from fmc.cli import adapt, collect, compare, dashboard, explore, minimize, play, probe, replay
from fmc.utils.validation import InputError, WorkerError

# Imports allocate many long-lived objects, so collecting at the default threshold frees nothing.
_GC_THRESHOLD = 20_000

app = typer.Typer(
    help="Fractal Monte Carlo: plan and optimize with a swarm of walkers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    play.play,
    replay.replay,
    minimize.minimize,
    dashboard.dashboard,
    explore.explore,
    compare.compare,
    collect.collect,
    probe.probe,
    adapt.adapt,
):
    app.command()(command)


def main() -> None:
    """Run the command in `sys.argv`. An expected error prints one message and exits with 1."""
    gc.set_threshold(_GC_THRESHOLD)
    # Programs that `fmc minimize` starts must inherit the user's environment variables unchanged.
    if sys.argv[1:2] != ["minimize"]:
        _use_headless_sdl_drivers()
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    _handle_termination_as_interrupt()
    try:
        app(prog_name="fmc")
    except (InputError, WorkerError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(1)


def _handle_termination_as_interrupt() -> None:
    """Handle SIGTERM and SIGHUP as Ctrl-C, so that a terminated search saves its best result."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return

    def raise_interrupt(*_: object) -> None:
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGTERM, raise_interrupt)
    # Under nohup, SIGHUP must stay ignored.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, raise_interrupt)


def _use_headless_sdl_drivers() -> None:
    """Keep pygame, which renders many environments, from opening a display or an audio device."""
    for variable in ("SDL_AUDIODRIVER", "SDL_VIDEODRIVER"):
        os.environ.setdefault(variable, "dummy")
