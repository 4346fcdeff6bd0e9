"""Video export of episodes, with the ffmpeg binary that imageio-ffmpeg ships."""

import shlex
import subprocess
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from fmc.planning.episode import Episode
from fmc.storage.archive import check_writable, expand_path, write_atomically
from fmc.utils.data_validation import validate_instance
from fmc.utils.types import Array, PathLike
from fmc.utils.validation import InputError

_TARGET_FRAME_RATE = 30
_ATARI_FRAME_RATE = 60
_TARGET_WIDTH = 320
"""Narrower frames are enlarged by the largest integer factor that stays within this width."""
_EVEN_SIZE_FILTER = "pad=ceil(iw/2)*2:ceil(ih/2)*2"
_MP4_OPTIONS = shlex.split("-pix_fmt yuv420p -preset veryfast -movflags +faststart")
_LOSSLESS_OPTIONS = shlex.split("-c:v libx264rgb -qp 0 -preset ultrafast")


def save_video(
    episode: Episode,
    path: PathLike,
    overwrite: bool = False,
    env: gymnasium.Env[Any, Any] | None = None,
) -> None:
    """Replay an episode, verify its score, and write a video at about 30 frames per second.

    Args:
        episode: The episode to replay.
        path: The output file, with the suffix `.mp4` or `.gif`.
        overwrite: Whether to replace an existing file.
        env: The environment to replay in, created with `render_mode="rgb_array"`. It is required
            if the episode has no `env_id`.

    Raises:
        InputError: If `path` has another suffix or cannot be written, if the environment does not
            render RGB frames, or if the replay does not reproduce the episode's score.
        OSError: If ffmpeg fails.
    """
    record_episode(episode, path, overwrite, env)


def record_episode(
    episode: Episode,
    path: PathLike,
    overwrite: bool = False,
    env: gymnasium.Env[Any, Any] | None = None,
) -> list[float]:
    """Write a video as `save_video` does, and return the score after the reset and each step."""
    validate_instance("episode", episode, Episode)
    if expand_path("path", path).suffix.lower() not in (".mp4", ".gif"):
        raise InputError(f"The video path must end in .mp4 or .gif, not {path}.")
    path = check_writable(path, overwrite)
    steps = episode.replay(render_mode="rgb_array") if env is None else episode.replay(env)
    first_step = next(steps)
    # Only Atari environments have `_frameskip`, which is an integer or a range.
    frameskip = float(np.mean(getattr(first_step.env.unwrapped, "_frameskip", 0)))
    if frameskip:
        step_rate = _ATARI_FRAME_RATE / frameskip
    else:
        step_rate = first_step.env.metadata.get("render_fps", _TARGET_FRAME_RATE)
    stride = max(round(step_rate / _TARGET_FRAME_RATE), 1)
    scores: list[float] = []

    def generate_frames() -> Iterator[Array]:
        skipped_frame = None
        for index, step in enumerate(chain([first_step], steps)):
            scores.append(step.score)
            if index % stride == 0:
                frame = _render_frame(step.env)
                yield frame if skipped_frame is None else np.maximum(frame, skipped_frame)
            elif frameskip == 1:
                # Many Atari games draw sprites on alternate frames, so max-pool each pair.
                skipped_frame = _render_frame(step.env)
        episode.confirm(scores[-1])

    with write_atomically(path, overwrite) as temporary_path:
        encode_video(generate_frames(), step_rate / stride, temporary_path)
    return scores


def encode_video(frames: Iterable[Array], frame_rate: float, path: Path) -> None:
    """Stream `(height, width, 3)` frames to an `.mp4` or `.gif` file, in constant memory."""
    frames = iter(frames)
    first_frame = next(frames)
    frames = chain([first_frame], frames)
    height, width, _ = first_frame.shape
    source = shlex.split(f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {frame_rate} -i -")
    scale_filter = f"scale=iw*{max(_TARGET_WIDTH // width, 1)}:-1:flags=neighbor"
    if path.suffix.lower() == ".mp4":
        filters = f"{scale_filter},{_EVEN_SIZE_FILTER}"
        _run_ffmpeg([*source, "-vf", filters, *_MP4_OPTIONS, path.resolve()], frames)
        return
    # A GIF needs two passes over the frames: one computes the palette and one applies it.
    with TemporaryDirectory() as directory:
        lossless_path = Path(directory, "lossless.mkv")
        palette_path = Path(directory, "palette.png")
        _run_ffmpeg([*source, *_LOSSLESS_OPTIONS, lossless_path], frames)
        _run_ffmpeg(["-i", lossless_path, "-vf", "palettegen", palette_path])
        filters = f"[0]{scale_filter}[scaled];[scaled][1]paletteuse=dither=none"
        _run_ffmpeg(["-i", lossless_path, "-i", palette_path, "-lavfi", filters, path.resolve()])


def _render_frame(env: gymnasium.Env[Any, Any]) -> Array:
    frame = np.asarray(env.render())
    if frame.ndim != 3:
        raise InputError(
            f"env.render() returned shape {frame.shape}, not (height, width, 3). A video requires "
            'an environment that supports render_mode="rgb_array".'
        )
    return frame


def _run_ffmpeg(arguments: list[str | Path], frames: Iterable[Array] = ()) -> None:
    command = [get_ffmpeg_exe(), "-y", "-loglevel", "error", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdin is not None
        for frame in frames:
            process.stdin.write(frame.tobytes())
        _, stderr = process.communicate()
    if process.returncode:
        raise OSError(f"ffmpeg failed: {stderr.decode(errors='replace').strip()}")
