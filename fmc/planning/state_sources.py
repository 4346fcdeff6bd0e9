"""Adapters that read the current state of the user's real environment, for a `Planner`."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing

from fmc.envs import Gym, Simulator, global_random
from fmc.envs.gymnasium.api_check import validate_api
from fmc.envs.gymnasium.layers import get_all_layers, get_remaining_steps, get_stateful_layers
from fmc.envs.gymnasium.snapshots import AttributeSnapshots, CustomSnapshots
from fmc.envs.monitored_simulator import MonitoredSimulator
from fmc.envs.randomness import are_outcomes_equal
from fmc.envs.spaces import make_object_array
from fmc.swarm import Swarm
from fmc.utils.validation import InputError
from fmc.walkers import Transition

_RANDOMNESS_TRIAL_WALKERS = 8
_RANDOMNESS_TRIAL_STEPS = 20


class StateSource(Protocol):
    """The simulator to plan in, and the link to the real state."""

    environment: Any

    @property
    def stochastic(self) -> bool:
        """Whether the simulations so far have had random outcomes."""

    def isolate_decision(self) -> AbstractContextManager[None]:
        """Return the context in which the simulations of one decision run."""

    def read_root(self, now: Any, /) -> tuple[Transition, bool]:
        """Return the current state as a batch of one, and whether its observation is known."""

    def get_state_key(self, state: Any, /) -> bytes:
        """Return bytes that are equal for equal states."""

    def get_remaining_steps(self) -> int | None:
        """Return the steps until the time limit, if there is one."""


class GymStateSource:
    """Reads a Gymnasium environment, and plans in a copy of it or of `model`."""

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        model: gymnasium.Env[Any, Any] | None,
        save: Callable[[Any], Any] | None,
        restore: Callable[[Any, Any], Any] | None,
        rng: np.random.Generator,
    ) -> None:
        if model is not None and len(get_stateful_layers(model)) != len(get_stateful_layers(env)):
            raise InputError("model must have the same wrappers as the real environment.")
        template = env if model is None else model
        gym = Gym(template, 0, save, restore, in_place=model is not None, from_reset=False)
        gym.close_the_loop(env, rng.spawn(1)[0])
        self.environment = gym
        self._env = env
        self._model_parameters: dict[str, Any] = {}
        if model is not None and isinstance(gym.snapshots, AttributeSnapshots):
            # An attribute that differs after the same reset is a parameter of the model.
            real_gym = Gym(env, 0, in_place=False, from_reset=False)
            real = real_gym.reset().states[0].simple[0]
            self._model_parameters = {
                name: value
                for name, value in gym.reset().states[0].simple[0].items()
                if not np.array_equal(value, real.get(name))
            }
            if model_tracker := gym.snapshots.engine.model_tracker:
                for instance in (gym, real_gym):
                    instance.snapshots.engine.restore_state(instance.reset().states[0].engine)
                model_tracker.keep_differences(real_gym.snapshots.core.model)
        elif model is not None and isinstance(gym.snapshots, CustomSnapshots):
            gym.snapshots.stop_tracking_model()

    @property
    def stochastic(self) -> bool:
        return self.environment.stochastic

    def isolate_decision(self) -> AbstractContextManager[None]:
        return nullcontext()  # a `Gym` isolates each batch

    def read_root(self, observation: Any) -> tuple[Transition, bool]:
        for layer in get_all_layers(self._env):
            if isinstance(layer, OrderEnforcing) and not layer.has_reset:
                raise InputError("Call env.reset() before asking for an action.")
        gym = self.environment
        state = gym.snapshots.save(self._env)
        if self._model_parameters:
            state.simple[0].update(self._model_parameters)
        features = gym.features(self._env, observation)
        observations = gym.reset().observations if features is None else features
        return Transition(
            make_object_array([state]), observations, np.zeros(1)
        ), features is not None

    def get_state_key(self, state: Any) -> bytes:
        return self.environment.snapshots.compute_state_key(state)

    def get_remaining_steps(self) -> int | None:
        step_count = get_remaining_steps(self._env, from_reset=False)
        return None if step_count is None else max(step_count, 1)


class SimulatorStateSource:
    """Takes the state of a `Simulator` from the caller."""

    def __init__(self, simulator: Simulator, rng: np.random.Generator) -> None:
        self.environment: Any = MonitoredSimulator(simulator, is_open_loop=False)
        self._seed_rng = rng.spawn(1)[0]
        monitor = self.environment.monitor
        guard = global_random.GlobalStateGuard()
        with guard:
            monitor.is_random = _detect_randomness(simulator, rng)
        monitor.uses_global_rng = guard.has_changed

    @property
    def stochastic(self) -> bool:
        return self.environment.monitor.is_random

    def isolate_decision(self) -> AbstractContextManager[None]:
        return self.environment.isolate_global_rng(self._seed_rng)

    def read_root(self, state: Any) -> tuple[Transition, bool]:
        if state is None:
            raise InputError("A Simulator has no state of its own: call act(state).")
        root = self.environment.at(state)
        if np.any(root.done):
            raise InputError("There is no legal action in this state.")
        return root, True

    def get_state_key(self, state: Any) -> bytes:
        return self.environment.identity(state)

    def get_remaining_steps(self) -> int | None:
        return None


def _detect_randomness(simulator: Simulator, rng: np.random.Generator) -> bool:
    """Return whether any move of a small swarm has different outcomes when it is repeated."""
    swarm = Swarm(simulator, _RANDOMNESS_TRIAL_WALKERS, rng=rng)
    is_random = False
    while swarm.n_steps < _RANDOMNESS_TRIAL_STEPS and swarm.walkers.running.any() and not is_random:
        move = swarm.propose()
        first = simulator.step(*move)
        is_random = not are_outcomes_equal(first, simulator.step(*move))
        swarm.absorb(move, first)
    return is_random


def create_state_source(
    env: Any, model: Any, save: Any, restore: Any, rng: np.random.Generator
) -> StateSource:
    """Return the source for the arguments of `Planner` with these names."""
    validate_api("env", env)
    if isinstance(env, gymnasium.Env):
        validate_api("model", model)
        if not isinstance(model, gymnasium.Env | None):
            raise InputError(f"model must be a Gymnasium environment, not {model!r:.100}.")
        return GymStateSource(env, model, save, restore, rng)
    if not isinstance(env, Simulator):
        raise InputError(
            f"A Planner needs a Gymnasium environment or a Simulator, not {env!r:.100}."
        )
    for name, value in (("model", model), ("save", save), ("restore", restore)):
        if value is not None:
            raise InputError(f"{name} applies to a Gymnasium environment, not to a Simulator.")
    return SimulatorStateSource(env, rng)
