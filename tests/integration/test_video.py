from dataclasses import replace

import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
from typer.testing import CliRunner

import fmc
from fmc import InputError
from fmc.cli import app
from fmc.viz.video import encode_video


@pytest.fixture(scope="module")
def breakout_episode():
    return fmc.plan("Breakout", horizon=120, budget=500, rng=0)


@pytest.fixture
def cartpole_episode():
    return fmc.Episode(score=4, actions=np.array([0, 1, 0, 1]), simulated=0, seed=0)


@pytest.mark.parametrize("name", ["run.mp4", "run.GIF"])
def test_replay_command_records_the_whole_episode(breakout_episode, tmp_path, name):
    breakout_episode.save(tmp_path / "run.npz")
    arguments = ["replay", str(tmp_path / "run.npz"), "--video", str(tmp_path / name)]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    header, *frames = imageio_ffmpeg.read_frames(tmp_path / name)
    assert header["size"] == (320, 420)
    assert len(frames) >= 61
    assert frames[0] != frames[-1]
    with pytest.raises(InputError, match="already exists"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_unsupported_suffix_is_rejected(cartpole_episode, tmp_path):
    with pytest.raises(InputError, match=r"\.mp4 or \.gif"):
        fmc.viz.save_video(cartpole_episode, tmp_path / "run.avi")


def test_episode_without_id_is_recorded_in_the_given_environment(cartpole_episode, tmp_path):
    env = gymnasium.make("CartPole-v1", render_mode="rgb_array")
    fmc.viz.save_video(cartpole_episode, tmp_path / "run.mp4", env=env)
    header, *frames = imageio_ffmpeg.read_frames(tmp_path / "run.mp4")
    assert header["fps"] == 25  # Every second step at 50 steps per second.
    assert len(frames) == 3


@pytest.mark.filterwarnings("ignore:.*render")
@pytest.mark.parametrize(
    ("score", "render_mode", "message"), [(5, "rgb_array", "not 5"), (4, None, "rgb_array")]
)
def test_failed_replay_writes_no_file(cartpole_episode, tmp_path, score, render_mode, message):
    env = gymnasium.make("CartPole-v1", render_mode=render_mode)
    with pytest.raises(InputError, match=message):
        fmc.viz.save_video(replace(cartpole_episode, score=score), tmp_path / "run.mp4", env=env)
    assert list(tmp_path.iterdir()) == []


def test_odd_frame_size_is_padded_for_mp4(tmp_path):
    encode_video([np.zeros((3, 321, 3), np.uint8)], 30, tmp_path / "odd.mp4")
    header, _ = imageio_ffmpeg.read_frames(tmp_path / "odd.mp4")
    assert header["size"] == (322, 4)
