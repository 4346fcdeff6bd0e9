"""A check of the contract that every `Environment` must satisfy."""

from typing import Any

import cloudpickle
import numpy as np

from fmc.envs.resolve import resolve_environment
from fmc.swarm import Swarm
from fmc.utils.types import Seed
from fmc.utils.validation import InputError, resolve_rng, validate_positive_int
from fmc.walkers import Transition

_WALKER_COUNT = 4
_COMPARED_FIELDS = ("observations", "rewards", "dead", "done")


def check_environment(env: Any, steps: int = 20, rng: Seed = 0) -> None:
    """Check that an environment is pure, batched consistently and picklable.

    Args:
        env: Anything that `plan` takes.
        steps: The checks run on the states that a small swarm reaches in this many steps.
        rng: A seed or a generator.

    Raises:
        InputError: If an argument is invalid, or for the first rule that `env` violates, which
            the message names.
    """
    steps = validate_positive_int("steps", steps)
    rng = resolve_rng(rng)
    environment, spec = resolve_environment(env, None, rng)
    if len(environment.reset().states) != 1:
        raise InputError("reset() must return a batch of one.")
    _require_equal(
        "reset() must always return the same start", environment.reset(), environment.reset()
    )
    swarm = Swarm(environment, _WALKER_COUNT, spec=spec, rng=rng)
    unpickled = cloudpickle.loads(cloudpickle.dumps(environment))
    for _ in range(steps):
        if not swarm.walkers.running.all():
            swarm.restart(swarm.start.take([0] * _WALKER_COUNT))
        move = swarm.propose()
        states, actions, repeats = move
        first = environment.step(*move)
        _require_equal(
            "step() must repeat itself, and leave its states unchanged",
            first,
            environment.step(*move),
        )
        _require_equal(
            "Walkers in one batch must not affect each other",
            first,
            environment.step(states[::-1], actions[::-1], repeats),
            slice(None, None, -1),
        )
        _require_equal(
            "A pickled copy must behave alike, as workers need",
            first,
            unpickled.step(*cloudpickle.loads(cloudpickle.dumps(move))),
        )
        swarm.absorb(move, first)
        if swarm.moved.running.all() and environment.action_space is not None:
            second = environment.step(first.states, actions, repeats)
            _require_equal(
                "A repeat of 2 must equal two steps",
                second._replace(rewards=first.rewards + second.rewards),
                environment.step(states, actions, 2 * repeats),
            )


def _require_equal(
    rule: str, expected: Transition, actual: Transition, order: slice = slice(None)
) -> None:
    actual_fields = actual._asdict()
    for name, values in expected._asdict().items():
        if name not in _COMPARED_FIELDS or values is None:
            continue
        if not np.allclose(
            values, actual_fields[name][order], rtol=1e-9, atol=1e-12, equal_nan=True
        ):
            raise InputError(f"{rule}, but the {name} differ.")
