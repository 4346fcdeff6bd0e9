"""The calls that wrote the version 2 fixtures of swarms, plan checkpoints and episodes.

`python -m tests.compatibility.version_2_cases` writes those that do not exist. A fixture of a
released version must never be rewritten: a change of format needs a new version and a migration.
"""

import json
from functools import partial

import fmc
from fmc.critics import Omens
from fmc.policies import Branching, Repeated
from tests.compatibility import released_cases as cases
from tests.engine_helpers import AnnealedResampling, LinearBody, Ring, stop_after

DIRECTORY = cases.FIXTURE_DIRECTORY / "engine-v2"
EXPLORATION_STEPS = 6

PLAN_CASES = {
    "go-explore": cases.PlanCase(lambda: dict(env="MontezumaRevenge", budget=3600, n_walkers=4)),
    "icem": cases.PlanCase(lambda: dict(env=LinearBody(), algorithm="icem", horizon=8, budget=800)),
    "value-iteration": cases.PlanCase(
        lambda: dict(env=Ring(), algorithm="value_iteration", horizon=8, budget=600)
    ),
}
EPISODE_CASES = {name: cases.EPISODE_CASES[name] for name in ("float-actions", "dict-actions")}


def make_swarm_parts(swarm):
    return {
        "policy": Repeated(Branching(swarm.tree, 3), 1, 2),
        "critic": Omens(swarm.tree, swarm.start.observations, 6),
        "selection": AnnealedResampling(),
    }


SWARM_CASE = cases.SwarmCase(cases.DelayedDeath, make_swarm_parts, step_count=12)


def write_swarm(path):
    swarm = fmc.Swarm(SWARM_CASE.make_environment(), 6, rng=1)
    vars(swarm).update(make_swarm_parts(swarm))
    swarm.memories.append(fmc.Memory())
    for step in range(SWARM_CASE.step_count):
        swarm.step()
        swarm.memories[0].keep_best(step // 6, swarm.best)
    swarm.save(path)
    return cases.summarize_swarm(swarm) | {"memories": cases.summarize_memories(swarm)}


def write_plan(name, path):
    has_enough_steps = stop_after(EXPLORATION_STEPS)

    def should_stop(progress):
        if name != "go-explore":
            return progress.share >= 0.5
        is_exploring = any("suspended" in memory for memory in progress.swarm.memories)
        return is_exploring and has_enough_steps(progress)

    return cases.summarize_episode(PLAN_CASES[name].run(checkpoint=path, callback=should_stop))


def write_episode(name, path):
    episode = fmc.plan(EPISODE_CASES[name](), horizon=12, budget=120, rng=1)
    episode.save(path)
    return cases.summarize_episode(episode) | {"header": episode.header()}


def write_missing_fixtures():
    writers = {"swarm": write_swarm}
    writers |= {f"plan-{name}": partial(write_plan, name) for name in PLAN_CASES}
    writers |= {f"episode-{name}": partial(write_episode, name) for name in EPISODE_CASES}
    expected = cases.read_expected(DIRECTORY.name)
    for name, write_fixture in writers.items():
        path = DIRECTORY / f"{name}.npz"
        if not path.exists():
            expected[name] = write_fixture(path)
    (DIRECTORY / "expected.json").write_text(json.dumps(expected, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    write_missing_fixtures()
