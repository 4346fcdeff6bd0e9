"""Planning in Atari and Gymnasium, replay, video and checkpoints."""

from itertools import islice
from pathlib import Path

import gymnasium
import numpy as np
from timing import measure_frame_seconds, measure_seconds, time_call

import fmc
from fmc.viz.reports.search import write_episode_report
from fmc.viz.video import encode_video
from interface_features.measurement import (
    ATARI_ID,
    WORKER_COUNT,
    Measurement,
    Size,
    instrument_simulator,
    time_command,
    time_game_loading,
    time_imports,
)

MAX_REPLAYED_FRAMES = 20_000
TIMED_FRAME_COUNT = 40_000
VIDEO_FRAME_RATE = 30
VIDEO_FRAME_STRIDE = 2  # a video shows every second frame of the game
VIDEO_SAMPLE_FRAMES = 900
PLANNER_DECISION_COUNT = 50
EPISODE_PATH = "game.npz"


def time_emulator_frame(episode):
    """Return the seconds that the emulator alone takes for one of the episode's frames."""
    frame_count = min(len(episode.actions), MAX_REPLAYED_FRAMES)
    return measure_frame_seconds(episode, TIMED_FRAME_COUNT // frame_count, frame_count)


def time_video_encoding(episode):
    """Return the seconds that ffmpeg takes for the episode's video, extrapolated from a sample."""
    moments = islice(episode.replay(render_mode="rgb_array"), 1, None, VIDEO_FRAME_STRIDE)
    frames = [moment.env.render() for moment in islice(moments, VIDEO_SAMPLE_FRAMES)]
    seconds = measure_seconds(encode_video, frames, VIDEO_FRAME_RATE, Path("video.mp4"))
    return seconds / len(frames) * len(episode.actions) / VIDEO_FRAME_STRIDE


def measure_atari(size):
    horizon = size.select_value(1800, 180_000)
    if size is Size.SMALL:
        seconds, episode = time_call(fmc.plan, ATARI_ID, horizon=horizon, rng=0)
        # The search and its verifying replay each load the game.
        frame_count = episode.simulated + horizon
        baseline = 2 * time_game_loading() + frame_count * time_emulator_frame(episode)
        yield Measurement("plan", seconds, baseline, "emulator")

    seconds = time_command(
        f"play Zaxxon --horizon {horizon} --workers {WORKER_COUNT} --out {EPISODE_PATH} --overwrite"
    )
    episode = fmc.Episode.load(EPISODE_PATH)
    frame_seconds = time_emulator_frame(episode)
    search_seconds = time_game_loading() + episode.simulated * frame_seconds / WORKER_COUNT
    replay_seconds = time_game_loading() + len(episode.actions) * frame_seconds
    baseline = time_imports("ale_py") + search_seconds + replay_seconds
    yield Measurement(f"fmc play, {WORKER_COUNT} workers", seconds, baseline, "emulator")

    seconds = time_command(f"replay {EPISODE_PATH}")
    yield Measurement("fmc replay", seconds, time_imports("ale_py") + replay_seconds, "emulator")
    yield _measure_storage(episode)
    yield from _measure_video(episode, replay_seconds)


def _measure_storage(episode):
    seconds = measure_seconds(episode.save, "copy.npz", overwrite=True)
    seconds += measure_seconds(fmc.Episode.load, "copy.npz")
    baseline = measure_seconds(np.savez_compressed, "actions.npz", actions=episode.actions)
    baseline += measure_seconds(lambda: np.load("actions.npz")["actions"])
    return Measurement("save and load", seconds, baseline, "NumPy")


def _measure_video(episode, replay_seconds):
    baseline = max(replay_seconds, time_video_encoding(episode))  # the two run concurrently
    name = "emulator or ffmpeg"
    seconds = measure_seconds(fmc.viz.save_video, episode, "video.mp4", overwrite=True)
    yield Measurement("save_video", seconds, baseline, name)
    seconds = time_command(f"replay {EPISODE_PATH} --video video.mp4 --overwrite")
    yield Measurement("fmc replay --video", seconds, time_imports("ale_py") + baseline, name)
    seconds = measure_seconds(
        write_episode_report, episode, [(0, 0)], "report.html", overwrite=True
    )
    yield Measurement("episode report", seconds, baseline, name)


def measure_gymnasium(size):
    budget = size.select_value(20_000, 2_000_000)
    horizon = size.select_value(100, 1000)
    simulator_seconds = {}
    for env_id in ("Swimmer-v5", "Acrobot-v1"):
        with instrument_simulator(env_id) as timer:
            seconds = measure_seconds(fmc.plan, env_id, horizon=horizon, budget=budget, rng=0)
        simulator_seconds[env_id] = timer.seconds
        yield Measurement(f"plan, {env_id}", seconds, timer.seconds, "simulator")

    seconds = time_command(f"play Acrobot --budget {budget} --out acrobot.npz --overwrite")
    baseline = time_imports("gymnasium") + simulator_seconds["Acrobot-v1"]
    yield Measurement("fmc play Acrobot", seconds, baseline, "simulator")

    env = gymnasium.make("Reacher-v5")
    env.reset(seed=0)
    planner = fmc.Planner(env, size.select_value(100, 5000), rng=0)

    def play_episode():
        for _ in range(PLANNER_DECISION_COUNT):
            env.step(planner.act())

    with instrument_simulator("Reacher-v5") as timer:
        seconds = measure_seconds(play_episode)
    yield Measurement("Planner, Reacher-v5", seconds, timer.seconds, "simulator")


def measure_checkpoint(size):
    arguments = {
        "horizon": size.select_value(600, 6000),
        "budget": size.select_value(6000, 180_000),
        "rng": 0,
    }
    path = Path("plan.ckpt")
    path.unlink(missing_ok=True)
    baseline, episode = time_call(fmc.plan, ATARI_ID, **arguments)
    seconds = measure_seconds(fmc.plan, ATARI_ID, checkpoint=path, **arguments)
    yield Measurement("plan", seconds, baseline, "no checkpoint")

    replay_seconds = time_game_loading() + len(episode.actions) * time_emulator_frame(episode)
    seconds = measure_seconds(fmc.plan, ATARI_ID, checkpoint=path, **arguments)
    yield Measurement("plan, resumed", seconds, 2 * replay_seconds, "two replays")
