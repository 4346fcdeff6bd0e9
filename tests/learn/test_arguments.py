"""Each public callable of `fmc.behavior` and `fmc.learn` refuses invalid arguments by name."""

from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from typer.testing import CliRunner

import fmc
from fmc import learn
from fmc.behavior.critics import BehaviorNovelty, TrustRegion, compute_symmetric_kl
from fmc.cli import app
from tests.learn.helpers import GOALS, ROBOT, create_line_family, create_robot_posterior

INVALID_VALUES = {
    "string": "five",
    "negative": -1,
    "nan": float("nan"),
    "none": None,
    "shape": np.ones((3, 7, 5)),
}
# The keys of the values above that are valid for a kind of parameter.
REQUIRED = ()
OPTIONAL = ("none",)
TEXT = ("string",)
SIGNED = ("negative",)
ANY_SHAPE = ("shape",)

ROWS = np.random.default_rng(0).normal(size=(8, 2))
LABELS = np.arange(8) // 4
CONTEXT = learn.Context(ROWS, ROWS, ROWS[:, 0])
RECORDING = learn.Recording(ROWS, LABELS, ROWS[:, 0], LABELS, Discrete(2))
FILE = {"path": ("unused.npz", TEXT)}
SAVE = FILE | {"overwrite": (False, REQUIRED)}
RNG = {"rng": (0, OPTIONAL)}
CALLBACK = {"callback": (None, OPTIONAL)}
REWARD_BATCH = {"states": ROWS, "actions": (ROWS, OPTIONAL)}
BATCH = {"states": ROWS, "actions": ROWS}
ADAPTER = RNG | {"context": (None, OPTIONAL), "update": "step", "prior_episodes": 0}


@cache
def create_objects():
    space = fmc.BehaviorSpace(1, rng=0).fit([ROWS])
    return SimpleNamespace(
        space=space,
        region=TrustRegion(space, ROWS),
        mixture=fmc.Mixture([None], np.ones((1, 1)), {}, np.ones(1), np.ones((1, 2)), 0),
        grid=learn.GridPosterior(ROBOT),
        learned=create_robot_posterior("learned"),
        probe=learn.ridge_probe(ROWS, ROWS[:, 0]),
    )


def create_network():
    return learn.Imitator(2, 2, 2)


def create_started_task():
    task = learn.Task(ROBOT, GOALS[0])
    task.reset()
    return task


def mark_optional(*names):
    return dict.fromkeys(names, (None, OPTIONAL))


# Each entry returns a callable and its valid arguments. An argument that accepts some of
# INVALID_VALUES is a tuple of its value and their keys.
CALLS = {
    "BehaviorSpace": lambda objects: (fmc.BehaviorSpace, RNG | {"components": 1}),
    "BehaviorSpace.fit": lambda objects: (fmc.BehaviorSpace(1).fit, {"runs": ([ROWS], ANY_SHAPE)}),
    "BehaviorSpace.supervectors": lambda objects: (
        objects.space.supervectors,
        {"runs": ([ROWS], ANY_SHAPE)},
    ),
    "BehaviorSpace.consecutive": lambda objects: (
        objects.space.consecutive,
        {"runs": ([ROWS], ANY_SHAPE)},
    ),
    "BehaviorSpace.distances": lambda objects: (
        objects.space.distances,
        {"runs": ([ROWS], ANY_SHAPE), "others": (None, OPTIONAL + ANY_SHAPE)},
    ),
    "BehaviorSpace.tally": lambda objects: (objects.space.tally, {"states": ROWS}),
    "BehaviorSpace.points": lambda objects: (objects.space.points, {"tallies": np.ones((1, 3))}),
    "BehaviorSpace.save": lambda objects: (objects.space.save, SAVE),
    "BehaviorSpace.load": lambda objects: (fmc.BehaviorSpace.load, FILE),
    "BehaviorNovelty": lambda objects: (
        BehaviorNovelty,
        {"description": "final", "exponent": 1} | mark_optional("archive"),
    ),
    "BehaviorNovelty.__call__": lambda objects: (BehaviorNovelty(), {"walkers": None}),
    "TrustRegion": lambda objects: (
        TrustRegion,
        {"space": objects.space, "reference": ROWS, "limit": 1},
    ),
    "TrustRegion.__call__": lambda objects: (objects.region, {"walkers": None}),
    "TrustRegion.allows": lambda objects: (
        objects.region.allows,
        {"tallies": np.ones((1, 3)), "times": [1], "ended": [True]},
    ),
    "compute_symmetric_kl": lambda objects: (
        compute_symmetric_kl,
        {"moments": ROWS, "other_moments": ROWS},
    ),
    "explore": lambda objects: (
        partial(fmc.explore, "MountainCar-v0"),
        {"budget": 5000, "epochs": 1, "weighting": "uniform"}
        | {"online": False, "onward": False, "features": (None, OPTIONAL + SIGNED)}
        | mark_optional("horizon", "bins", "bounds", "rng", "env_kwargs", "callback"),
    ),
    "plan_several": lambda objects: (
        partial(fmc.plan_several, "MountainCar-v0"),
        {"n": 1} | mark_optional("budget", "rng", "env_kwargs", "horizon"),
    ),
    "Mixture.weights_at": lambda objects: (
        objects.mixture.weights_at,
        {"epoch": 0, "kind": "held"},
    ),
    "Mixture.history": lambda objects: (objects.mixture.history, {"kind": "held"}),
    "Mixture.draw": lambda objects: (objects.mixture.draw, RNG),
    "Mixture.save": lambda objects: (objects.mixture.save, FILE),
    "Mixture.load": lambda objects: (fmc.Mixture.load, FILE),
    "adapt": lambda objects: (
        learn.adapt,
        {"posterior": objects.grid, "tasks": "held_out", "episodes": 1, "passes": 1, "workers": 1}
        | ADAPTER
        | CALLBACK,
    ),
    "Adapter": lambda objects: (learn.Adapter, {"posterior": objects.grid} | ADAPTER),
    "Adapter.play": lambda objects: (
        learn.Adapter(objects.grid).play,
        {"env": create_started_task()} | mark_optional("guess"),
    ),
    "Belief.draw": lambda objects: (learn.Belief(ROWS, LABELS).draw, RNG),
    "Context.empty": lambda objects: (learn.Context.empty, {"state_size": 1, "action_shape": [1]}),
    "Context.joined": lambda objects: (CONTEXT.joined, {"other": CONTEXT}),
    "Context.take": lambda objects: (CONTEXT.take, {"rows": [0]}),
    "Context.save": lambda objects: (CONTEXT.save, SAVE),
    "Context.load": lambda objects: (learn.Context.load, FILE),
    "Family": lambda objects: (
        learn.Family,
        vars(create_line_family())
        | {"name": ("line", TEXT), "start": ([0], SIGNED + ANY_SHAPE), "success": (0, SIGNED)}
        | mark_optional("dense", "grid"),
    ),
    "Family.planning_reward": lambda objects: (
        ROBOT.planning_reward,
        {"tasks": ROWS} | REWARD_BATCH,
    ),
    "Task": lambda objects: (learn.Task, {"family": ROBOT, "task": GOALS[0]}),
    "Task.reset": lambda objects: (create_started_task().reset, mark_optional("seed")),
    "Task.step": lambda objects: (create_started_task().step, {"action": ROWS[0]}),
    "GridPosterior": lambda objects: (learn.GridPosterior, {"family": ROBOT, "error": 1}),
    "GridPosterior.belief": lambda objects: (
        partial(objects.grid.belief, rng=None),
        {"context": CONTEXT},
    ),
    "GridPosterior.reward": lambda objects: (objects.grid.reward, {"guesses": ROWS} | REWARD_BATCH),
    "LearnedPosterior": lambda objects: (learn.LearnedPosterior, vars(objects.learned)),
    "LearnedPosterior.belief": lambda objects: (objects.learned.belief, {"context": CONTEXT} | RNG),
    "LearnedPosterior.reward": lambda objects: (
        objects.learned.reward,
        {"guesses": np.ones((8, 5))} | BATCH,
    ),
    "LearnedPosterior.encodable": lambda objects: (objects.learned.encodable, {"context": CONTEXT}),
    "LearnedPosterior.inputs": lambda objects: (objects.learned.inputs, BATCH),
    "LearnedPosterior.save": lambda objects: (objects.learned.save, SAVE),
    "LearnedPosterior.load": lambda objects: (
        learn.LearnedPosterior.load,
        FILE | {"family": ROBOT},
    ),
    "Recording.where": lambda objects: (RECORDING.where, {"mask": LABELS > 0}),
    "contrast_probe": lambda objects: (
        learn.contrast_probe,
        {"first": ROWS, "second": ROWS, "scale": False} | mark_optional("groups", "rng"),
    ),
    "ridge_probe": lambda objects: (
        learn.ridge_probe,
        {"features": ROWS, "returns": LABELS, "scale": False, "penalty": 1}
        | mark_optional("groups"),
    ),
    "discounted_returns": lambda objects: (
        learn.discounted_returns,
        {"rewards": LABELS, "gamma": 1, "cut": False} | mark_optional("episodes"),
    ),
    "rallies": lambda objects: (learn.rallies, {"rewards": LABELS} | mark_optional("episodes")),
    "held_out": lambda objects: (learn.held_out, {"units": LABELS, "share": 0.5} | RNG),
    "Normalizer": lambda objects: (learn.Normalizer, vars(objects.probe.normalizer)),
    "Normalizer.fit": lambda objects: (
        learn.Normalizer.fit,
        {"features": ROWS, "scale": False} | mark_optional("groups"),
    ),
    "Normalizer.__call__": lambda objects: (
        objects.probe.normalizer,
        {"features": ROWS} | mark_optional("groups"),
    ),
    "Probe": lambda objects: (
        learn.Probe,
        vars(objects.probe) | dict.fromkeys(["bias", "gain", "offset"], (1, SIGNED)),
    ),
    "Probe.__call__": lambda objects: (objects.probe, {"features": ROWS} | mark_optional("groups")),
    "Probe.oriented": lambda objects: (
        objects.probe.oriented,
        {"features": ROWS, "returns": LABELS} | mark_optional("groups"),
    ),
}
CALLS_WITH_EXTRA = {
    "collect": lambda objects: (
        learn.collect,
        {"env": ("CartPole-v1", TEXT), "dataset_id": "cart-v0", "episodes": 1, "noise": 0}
        | {"policy": ("random", OPTIONAL), "workers": 1, "overwrite": False}
        | mark_optional("observations", "horizon", "budget", "rng", "env_kwargs", "callback"),
    ),
    "read_dataset": lambda objects: (
        learn.read_dataset,
        {"dataset_id": "a-v0"} | mark_optional("episodes"),
    ),
    "train_posterior": lambda objects: (
        learn.train_posterior,
        {"family": ROBOT} | mark_optional("steps", "rng", "callback"),
    ),
    "activations": lambda objects: (
        learn.activations,
        {"network": create_network(), "layer": ("output", TEXT), "observations": ROWS}
        | {"cache": (None, OPTIONAL + TEXT)},
    ),
    "imitate": lambda objects: (
        learn.imitate,
        {"recording": RECORDING, "width": 1, "steps": 1} | RNG,
    ),
    "Imitator": lambda objects: (learn.Imitator, {"inputs": 1, "width": 1, "outputs": 1}),
    "Imitator.forward": lambda objects: (create_network().forward, {"observations": None}),
    "Imitator.save": lambda objects: (create_network().save, SAVE),
    "Imitator.load": lambda objects: (learn.Imitator.load, FILE),
    "probe_critic": lambda objects: (
        learn.probe_critic,
        {"probe": objects.probe, "network": create_network(), "layer": "output", "shape": [-1]}
        | mark_optional("groups"),
    ),
    "probe_layers": lambda objects: (
        learn.probe_layers,
        {"recording": RECORDING, "network": (create_network(), OPTIONAL), "gamma": 1}
        | {"cache": (None, OPTIONAL + TEXT)}
        | mark_optional("layers", "sides", "rng", "callback"),
    ),
}
EXTRA_MARK = pytest.mark.requires("minari", "torch")


@pytest.mark.parametrize(
    "name", [*CALLS, *(pytest.param(name, marks=EXTRA_MARK) for name in CALLS_WITH_EXTRA)]
)
def test_invalid_argument_raises_input_error_with_its_name(name, datasets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function, entries = (CALLS | CALLS_WITH_EXTRA)[name](create_objects())
    pairs = {
        parameter: entry if type(entry) is tuple else (entry, REQUIRED)
        for parameter, entry in entries.items()
    }
    arguments = {parameter: value for parameter, (value, _) in pairs.items()}
    failures = []
    for parameter, (_, valid_keys) in pairs.items():
        for key in sorted(INVALID_VALUES.keys() - valid_keys):
            try:
                function(**arguments | {parameter: INVALID_VALUES[key]})
                failures.append(f"{parameter}={key}: accepted")
            except Exception as error:
                if not (isinstance(error, fmc.InputError) and parameter in str(error)):
                    failures.append(f"{parameter}={key}: {error!r:.100}")
    assert not failures, "\n".join(failures)


COLLECT = "collect CartPole --dataset-id new-v0 --policy random"
INVALID_OPTIONS = {
    "compare a.csv b.csv": ["--components 0"],
    COLLECT: ["--episodes 0", "--noise nan", "--observations x", "--horizon -1", "--workers x"],
    "probe cart-v0": ["--episodes 0", "--gamma nan", "--network x"],
    "adapt": ["--posterior x", "--episodes 0", "--passes 0", "--update x", "--prior-episodes -1"],
}


@EXTRA_MARK
@pytest.mark.parametrize("command", INVALID_OPTIONS)
def test_invalid_option_raises_input_error_with_its_name(command, datasets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file_name in ("a.csv", "b.csv"):
        np.savetxt(file_name, ROWS, delimiter=",")
    learn.collect("CartPole-v1", "cart-v0", 2, policy="random", rng=0)
    for option in INVALID_OPTIONS[command]:
        name, value = option.removeprefix("--").split()
        error = CliRunner().invoke(app, f"{command} {option}").exception
        assert isinstance(error, fmc.InputError), option
        assert name.replace("-", "_") in str(error) and value in str(error)
