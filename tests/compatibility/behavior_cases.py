"""The behavior spaces and mixtures in tests/fixtures/behavior, and summaries of their contents.

Run as a script, this module writes the fixtures that do not exist yet, in the formats of the `fmc`
on the import path, and records their summaries in expected.json. The version 1 files and the
summaries of the two earlier files in tests/fixtures come from commit e626cbe.
"""

import json
from pathlib import Path

import numpy as np
from gymnasium import spaces

import fmc

FIXTURE_DIRECTORY = Path(__file__).parent.parent / "fixtures"
EXPECTED_PATH = FIXTURE_DIRECTORY / "behavior/expected.json"


def step_structured(position, action):
    direction, speed = action["move"]
    displacement = (2 * direction - 1) * float(speed[0]) + action["jump"]
    return position + displacement, displacement, False


def explore_structured_actions():
    move_space = spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (1,))])
    action_space = spaces.Dict({"move": move_space, "jump": spaces.Discrete(2)})
    simulator = fmc.Simulator(step_structured, 0.0, action_space)
    return fmc.explore(simulator, horizon=5, budget=300, epochs=2, bins=6, bounds=(-4, 8), rng=0)


def explore_pendulum():
    options = {"horizon": 8, "budget": 400, "epochs": 2, "features": [0, 2], "bins": (5, 9)}
    mixture = fmc.explore("Pendulum-v1", env_kwargs={"g": 5.0}, rng=1, **options)
    mixture.interrupted = True  # differs from the default, so that losing it is detected
    return mixture


def fit_space():
    rng = np.random.default_rng(0)
    runs = [rng.normal([shift, -3], [1, 4], (40, 2)) for shift in range(3)]
    return fmc.BehaviorSpace(3, rng=0).fit(runs)


def describe_value(value):
    """Return `value` as JSON that distinguishes containers, data types and shapes."""
    if isinstance(value, dict):
        return {"dict": {key: describe_value(item) for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"tuple": list(map(describe_value, value))}
    if isinstance(value, np.ndarray | np.generic):
        items = list(map(describe_value, value)) if value.dtype == object else value.tolist()
        return {value.dtype.name: items}
    return value


def summarize_space(space):
    arrays = {name: describe_value(array) for name, array in space.mixture._asdict().items()}
    ramp = np.linspace(-1, 2, 16)[:, None] * np.ones(len(space.mixture.center))
    return {
        "stored": {"components": space.components, **arrays},
        "computed": space.consecutive([ramp, ramp + 1, -ramp]).tolist(),
    }


def summarize_mixture(mixture):
    stored = {
        "headers": [episode.header() for episode in mixture.episodes],
        "actions": [describe_value(episode.actions) for episode in mixture.episodes],
        "binned": {
            kind: list(map(describe_value, arrays)) for kind, arrays in mixture.binned.items()
        },
        "weights_by_epoch": describe_value(mixture.weights_by_epoch),
        "bins": describe_value(mixture.bins),
        "bounds": describe_value(mixture.bounds),
        "simulated": mixture.simulated,
        "interrupted": mixture.interrupted,
    }
    histories = [mixture.history(kind) for kind in ("mixture", "online", "random", "held")]
    return {"stored": stored, "computed": [mixture.entropy, *np.ravel(histories).tolist()]}


def load_fixture(name, path=None):
    """Load the fixture `name`, or a file at `path` that has the same format."""
    stored_class = fmc.BehaviorSpace if "space" in name else fmc.Mixture
    return stored_class.load(path or FIXTURE_DIRECTORY / name)


def summarize_fixture(value):
    return summarize_mixture(value) if isinstance(value, fmc.Mixture) else summarize_space(value)


def read_expected():
    return json.loads(EXPECTED_PATH.read_text("utf-8"))


def write_missing_fixtures():
    expected = read_expected() if EXPECTED_PATH.exists() else {}
    for name in ("behavior-space-v1.npz", "mixture-v1.npz"):
        expected.setdefault(name, summarize_fixture(load_fixture(name)))
    values = {
        "space": fit_space(),
        "mixture-pendulum": explore_pendulum(),
        "mixture-structured": explore_structured_actions(),
    }
    for stem, value in values.items():
        path = EXPECTED_PATH.with_name("temporary.npz")
        value.save(path)
        with np.load(path) as arrays:
            version = json.loads(arrays["header"].tobytes())["version"]
        name = f"behavior/{stem}-v{version}.npz"
        if name in expected:
            path.unlink()
        else:
            path.rename(FIXTURE_DIRECTORY / name)
            expected[name] = summarize_fixture(value)
    lines = [f"{json.dumps(name)}: {json.dumps(summary)}" for name, summary in expected.items()]
    EXPECTED_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    write_missing_fixtures()
