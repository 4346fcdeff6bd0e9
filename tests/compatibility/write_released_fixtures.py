"""Write the version 1 fixtures of plans, swarms and episodes, and their expected values.

Run it with a checkout of the released code (e626cbe), the last that writes version 1:

    PYTHONPATH=RELEASED_CHECKOUT python tests/compatibility/write_released_fixtures.py
"""

import json
import shutil
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import released_cases as cases
from fmc.planning.additions import Additions

import fmc

DEFAULT_STOP_SHARE = 0.5
WALKER_COUNT = 6


def has_memory_key(progress, key):
    return any(key in memory for memory in progress.swarm.memories)


def make_stop_callback(name):
    """Return the callback that interrupts a plan in the phase that its fixture must contain."""
    if name in ("atari-exploration", "user-cells"):
        # The released code keeps the key "players" for as long as Go-Explore runs.
        steps = count(1)
        return lambda progress: has_memory_key(progress, "players") and next(steps) >= 12
    if name == "atari-backtracking":
        # It keeps the key "fallback" for as long as a failure is pending.
        steps = count(1)
        return lambda progress: has_memory_key(progress, "fallback") and next(steps) >= 4
    if name == "icem":
        # It keeps the last 200 observations and actions.
        return lambda progress: progress.played >= 204
    return lambda progress: progress.share >= DEFAULT_STOP_SHARE


def write_plan(name, path):
    case = cases.PLAN_CASES[name]
    critic = case.make_arguments().get("critic")
    path.unlink(missing_ok=True)
    # With a TrustRegion, an interrupted plan raises after it has written its checkpoint.
    with suppress(*([fmc.InputError] if name == "trust-region" else [])):
        case.run(checkpoint=path, callback=make_stop_callback(name), critic=critic)
    expected = {"stored": cases.summarize_episode(fmc.Episode.load(path))}
    if name in cases.STATEFUL_CRITIC_CASES:
        expected["critic_weights"] = cases.compute_probe_weights(critic)
    with tempfile.TemporaryDirectory() as directory:
        episode = case.run(checkpoint=shutil.copy(path, Path(directory)))
    expected["continued"] = cases.summarize_episode(episode)
    assert expected["continued"] == cases.summarize_episode(case.run()), name
    assert episode.simulated > expected["stored"]["simulated"], (name, expected)
    assert episode.score >= expected["stored"]["score"], (name, expected)
    return expected


def load_released_swarm(case, path):
    """The released `Swarm.load` leaves Branching and Omens bound to the tree they were given."""
    environment = case.make_environment()
    template = fmc.Swarm(environment, 1)
    parts = case.make_parts(template)
    swarm = fmc.Swarm.load(path, environment, **parts)
    for part in parts.values():
        for name, value in list(vars(part).items()):
            if value is template.tree:
                setattr(part, name, swarm.tree)
    return swarm


def write_swarm(name, path):
    case = cases.SWARM_CASES[name]
    swarm = fmc.Swarm(
        case.make_environment(), WALKER_COUNT, reward_exponent=case.reward_exponent, rng=1
    )
    for part_name, part in case.make_parts(swarm).items():
        setattr(swarm, part_name, part)
    if case.has_memories:
        swarm.memories += [fmc.Memory(), fmc.Memory()]
    for step in range(case.step_count):
        swarm.step()
        if case.has_memories and step % 3 == 0:
            swarm.memories[0][f"step {step}"] = swarm.moved.take([0, 1])
            swarm.memories[1].keep_best((step % 2, 7), swarm.best)
    swarm.save(path, overwrite=True)
    expected = {
        "stored": cases.summarize_swarm(swarm),
        "memories": cases.summarize_memories(swarm),
        "distances": swarm.walkers.distances.tolist(),
        "clone_probs": swarm.walkers.clone_probs.tolist(),
    }
    if swarm.critic is not None:
        loaded = load_released_swarm(case, path)
        expected["critic_weights"] = loaded.critic(loaded.moved).tolist()
    loaded = load_released_swarm(case, path)
    for _ in range(cases.SWARM_CONTINUATION_STEPS):
        assert loaded.step() == swarm.step(), name
    expected["continued"] = cases.summarize_swarm(swarm)
    return expected


def write_episode(name, path):
    episode = fmc.plan(cases.EPISODE_CASES[name](), horizon=12, budget=120, rng=1)
    episode.save(path, overwrite=True)
    return {"stored": cases.summarize_episode(episode), "header": episode.header()}


def write_fixtures(directory_name, names, write_fixture):
    directory = cases.FIXTURE_DIRECTORY / directory_name
    directory.mkdir(exist_ok=True)
    expected = {name: write_fixture(name, directory / f"{name}-v1.npz") for name in names}
    lines = [f"  {json.dumps(name)}: {json.dumps(values)}" for name, values in expected.items()]
    (directory / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    cases.disable_death_prediction = lambda: {"textbook": Additions(omens=False)}
    write_fixtures("swarm", cases.SWARM_CASES, write_swarm)
    write_fixtures("episodes", cases.EPISODE_CASES, write_episode)
    write_fixtures("planning", cases.PLAN_CASES, write_plan)
