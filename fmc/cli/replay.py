"""The `fmc replay` command."""

from pathlib import Path
from typing import Annotated

import typer

from fmc.cli.common import Json, Overwrite, print_result
from fmc.cli.play import format_episode
from fmc.utils.validation import InputError


def replay(
    file: Annotated[Path, typer.Argument(help="An episode file that `fmc play` saved.")],
    video: Annotated[Path | None, typer.Option(help="Write an .mp4 or .gif video.")] = None,
    module: Annotated[
        str | None, typer.Option(help="The module or file.py that registers your environment.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Replay a saved episode in unmodified Gymnasium and verify its score."""
    from fmc.planning.episode import Episode, ReplayError
    from fmc.utils.user_modules import load_module

    if module:
        load_module(module)
    episode = Episode.load(file)
    try:
        if video:
            from fmc.viz import save_video

            save_video(episode, video, overwrite)  # This also verifies the score.
        else:
            episode.verify()
    except ReplayError as error:
        raise InputError(f"{file}: {error}") from None
    print_result(as_json, episode.header(), format_episode(episode))
