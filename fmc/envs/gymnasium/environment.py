"""Adapts any Gymnasium environment to the `Environment` protocol."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import repeat
from typing import Any

import gymnasium
import numpy as np

from fmc import distances
from fmc.envs import global_random, registry
from fmc.envs.atari.action_repeat import compute_repeat_range
from fmc.envs.atari.scoring import get_score_rule
from fmc.envs.generator_watch import AnyGenerator, GeneratorWatch, find_generators
from fmc.envs.gymnasium import restore_check
from fmc.envs.gymnasium.api_check import validate_api
from fmc.envs.gymnasium.layers import PicklableEnv, Recorded, get_all_layers, get_remaining_steps
from fmc.envs.gymnasium.replay import replay_actions
from fmc.envs.gymnasium.snapshot_selection import (
    GLOBAL_RNG_SEED,
    RestoreOptions,
    create_private_env,
    create_snapshots,
)
from fmc.envs.gymnasium.snapshots import CustomSnapshots, ReplaySnapshots
from fmc.envs.gymnasium.stepping import step_batch
from fmc.envs.randomness import RandomnessMonitor
from fmc.envs.spaces import ActionCodec, create_observation_encoder, make_object_array
from fmc.policies import create_default_policy
from fmc.utils.types import Array
from fmc.utils.validation import InputError
from fmc.walkers import Transition, Walkers

_TRIAL_STEPS = 40
_TABULAR_REPEAT_RANGE = (1, 1)
_DEFAULT_REPEAT_RANGE = (1, 8)
_REPLAY_REPEAT_RANGE = (4, 12)  # longer moves amortize the cost of a restore


class Gym:
    """Steps a private copy of a Gymnasium environment, as an `Environment`.

    It uses the fastest way to save and restore a state that reproduces a 40-step trial exactly.
    Termination sets `dead` and `done`; truncation sets `done`. A pickled `Gym` keeps its arguments
    and its closed-loop mode.

    Args:
        env: An id, or any Gymnasium environment. It is not modified, if it can be copied.
        seed: The seed of `reset`.
        save: A function `save(env.unwrapped) -> state` that replaces the built-in strategies.
        restore: The matching function `restore(env.unwrapped, state)`.
        in_place: Whether `env` itself may be stepped, if it cannot be copied.
        from_reset: Whether the search starts from the reset, instead of from a later state.

    Attributes:
        stochastic: Whether the outcomes have been found to depend on a random generator.
        tabular: Whether the observations are integers, as in a board game or a grid.

    Raises:
        InputError: If an argument is invalid, `env` is a vector environment or has the old `gym`
            API, the action space has no fixed size, or the state cannot be restored exactly.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any] | str,
        seed: int = 0,
        save: Callable[[Any], Any] | None = None,
        restore: Callable[[Any, Any], Any] | None = None,
        in_place: bool = True,
        from_reset: bool = True,
    ) -> None:
        self._options = RestoreOptions(seed, save, restore, in_place, from_reset)
        if isinstance(env, str):
            env = registry.make_env(registry.import_and_resolve_id(env), {})
        validate_api("env", env)
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"env must be a Gymnasium id or environment, not {env!r:.100}.")
        self.source = env
        self.seed = self._options.seed
        self.actions = ActionCodec(env.action_space)
        self.action_space = self.actions.space
        self.horizon = get_remaining_steps(env, from_reset=True)
        self._score_rule = get_score_rule(env)
        encode_observations = create_observation_encoder(env.observation_space)

        trial_actions = self._sample_trial_actions()
        verified = create_snapshots(env, self._options, trial_actions)
        self.snapshots = verified.snapshots
        self._fallback_reason = verified.fallback_reason
        self._monitor = RandomnessMonitor(self.snapshots.generator_watch)
        self._watched_generators: list[AnyGenerator] = []
        # An Atari game is observed through its RAM, whatever its observation space is.
        self._is_atari = self.snapshots.engine.ale is not None
        self._encode: Callable[[list[Any]], Array] = (
            np.array if self._is_atari else encode_observations
        )
        self._start = Transition(
            make_object_array([verified.initial_state]),
            self._encode([verified.initial_observation]),
            np.zeros(1),
        )

        self.stochastic = False  # the copy of an Atari game has no sticky actions
        self.tabular = False
        with self.isolated(), self.snapshots.engine.suppress_warnings():
            if not self._is_atari:
                self.stochastic = restore_check.is_stochastic(
                    self.snapshots, verified.initial_state, trial_actions
                )
                with np.errstate(invalid="ignore"):
                    self.tabular = not (self._encode(verified.trial_observations) % 1).any()
            self.holds = self._select_repeat_range(trial_actions[0])
        is_categorical = self.tabular or self._is_atari
        self.distance = distances.hamming if is_categorical else distances.standardized
        # The presence of these optional members tells a search that a restore costs steps.
        if isinstance(self.snapshots, ReplaySnapshots):
            self.replays = True
            self.replay_costs = partial(_compute_replay_costs, self.snapshots)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_gym, (
            PicklableEnv(create_private_env(self.source, self._options)),
            self._options,
            self.snapshots.closed_loop_rng,
            self.snapshots.shared_arrays.is_enabled,
        )

    @property
    def observation_bounds(self) -> Array | None:
        """The `(2, features)` lower and upper bounds of the observation rows, or None."""
        match self.source.observation_space:
            case gymnasium.spaces.Discrete(start=start, n=count):
                return self._encode([start, start + count - 1])
            case gymnasium.spaces.Box(low=low, high=high) if not self._is_atari:
                return self._encode([low, high])
        return None

    def reset(self) -> Transition:
        """Return the state after `env.reset(seed=seed)`, as a batch of one."""
        return self._start

    def step(self, states: Array, actions: Array, repeats: Array) -> Transition:
        """Apply `actions[i]` to `states[i]`, `repeats[i]` times or until the episode ends.

        Args:
            states: `(batch,)` snapshots.
            actions: `(batch,)` integers for a `Discrete` space, otherwise `(batch, size)` rows.
            repeats: `(batch,)` action repeats.

        Returns:
            The batch's transition. The reward is NaN where MuJoCo's simulation diverged.
        """
        return self._repeat_actions(states, actions, repeats, None)

    def traced(self, states: Array, actions: Array, repeats: Array) -> tuple[Transition, Array]:
        """Step as `step` does, and record every intermediate observation.

        Returns:
            The transition, and `(transition.steps.sum(), features)` observations, ordered by
            walker and then by step.
        """
        trace: list[Any] = []
        transition = self._repeat_actions(states, actions, repeats, trace)
        assert transition.steps is not None
        # After a copy-on-write retry, the trace begins with the steps of the discarded attempt.
        return transition, self._encode(trace[-transition.steps.sum() :])

    def play(self, states: Array, plans: Array) -> Transition:
        """Apply a sequence of actions to each state, without saving intermediate states.

        Args:
            states: `(batch,)` snapshots.
            plans: `(batch, steps, ...)` actions.

        Returns:
            The transition to the end of each plan or episode, with the summed rewards.
        """
        return self._run_sequences(states, lambda: map(self.actions.decode_actions, plans), None)

    def features(self, env: Any, observation: Any) -> Array | None:
        """Return the observation row of an environment's current state.

        Args:
            env: An instance of the environment.
            observation: Its latest observation, or None if that is unknown. Atari ignores it.

        Returns:
            A `(1, features)` array, or None if it depends on an unknown observation.
        """
        if self._is_atari:
            return env.unwrapped.ale.getRAM()[None]
        return None if observation is None else self._encode([observation])

    def replay(self, actions: Array) -> Iterator[tuple[Any, float]]:
        """Replay actions from the reset in a new copy, without saving or restoring any state.

        Args:
            actions: Native actions. The replay stops at the end of the episode.

        Yields:
            After each action, the `(1, features)` observation and the score so far. At
            the end, `stochastic` is set if the outcomes depend on the seed.

        Raises:
            InputError: If they depend on a global generator that `reset` does not seed.
        """
        env = create_private_env(self.source, self._options)
        with global_random.use_temporary_seed(GLOBAL_RNG_SEED):
            steps = replay_actions(env, self.seed, actions)
            next(steps)  # the reset
            watch = GeneratorWatch(find_generators(get_all_layers(env)))
            global_state = global_random.get_state()
            for step in steps:
                yield self.features(env, step.state), step.score
            uses_global_rng = global_random.restore_if_changed(global_state)
            if uses_global_rng or watch.has_drawn():
                self._check_episode_randomness(list(actions), uses_global_rng)

    def close_the_loop(self, real: Any, rng: np.random.Generator) -> None:
        """Make simulations draw from `rng`, so that they cannot predict the real random outcomes.

        Args:
            real: The environment from which the search will read its states.
            rng: The generator for all later simulations.

        Raises:
            InputError: If states are restored by replay, and `real` has no `Recorded` wrapper.
        """
        is_recorded = any(isinstance(layer, Recorded) for layer in get_all_layers(real))
        if isinstance(self.snapshots, ReplaySnapshots) and not is_recorded:
            raise InputError(
                f"{real.unwrapped} can only be restored by replay ({self._fallback_reason}), so "
                "closed-loop planning needs its action history. Wrap it in fmc.envs.Recorded(env) "
                "before resetting it, or pass your own save= and restore=."
            )
        self.snapshots.closed_loop_rng = rng
        if not self._is_atari:  # there the swarm plans on the likeliest outcome
            roots: list[object] = [type(layer) for layer in get_all_layers(real)]
            if isinstance(self.snapshots, CustomSnapshots):  # a restore may keep its generators
                roots.append(self.snapshots.core)
            self._watched_generators = [rng, *find_generators(roots)]

    def isolated(self) -> AbstractContextManager[None]:
        """Return a context that protects the global generators, if the simulator uses them."""
        if not self.snapshots.uses_global_rng:
            return nullcontext()
        rng = self.snapshots.closed_loop_rng
        seed = GLOBAL_RNG_SEED if rng is None else global_random.draw_seed(rng)
        return global_random.use_temporary_seed(seed)

    def _repeat_actions(
        self, states: Array, actions: Array, repeats: Array, trace: list[Any] | None
    ) -> Transition:
        native_actions = self.actions.decode_actions(actions)
        create_sequences = partial(map, repeat, native_actions, repeats.tolist())
        return self._run_sequences(states, create_sequences, trace)

    def _run_sequences(
        self,
        states: Array,
        create_sequences: Callable[[], Iterable[Iterable[Any]]],
        trace: list[Any] | None,
    ) -> Transition:
        """Step the batch. A copy-on-write retry calls `create_sequences` again."""

        snapshots = self.snapshots

        def run_batch() -> Transition:
            sequences = create_sequences()
            return step_batch(snapshots, self._encode, self._score_rule, states, sequences, trace)

        return snapshots.run_with_copy_on_write(self._monitor_batch, run_batch)

    def _monitor_batch(self, run_batch: Callable[[], Transition]) -> Transition:
        """Return `run_batch()`, and notice randomness that the initial trial did not reach."""
        snapshots = self.snapshots
        monitor = self._monitor
        is_closed_loop = snapshots.closed_loop_rng is not None
        with self.isolated():
            if snapshots.uses_global_rng and (self.stochastic or not is_closed_loop):
                snapshots.generator_watch.reset(())
                return run_batch()
            generators = [] if self.stochastic else self._watched_generators
            transition = monitor.run_batch(run_batch, generators)
        if is_closed_loop:
            self.stochastic |= monitor.is_random
            snapshots.uses_global_rng |= monitor.uses_global_rng
        elif monitor.is_random:  # a restore has reset every other generator
            raise restore_check.create_unseeded_error(snapshots.core)
        return transition

    def _check_episode_randomness(self, actions: list[Any], uses_global_rng: bool) -> None:
        snapshots = self.snapshots
        if snapshots.closed_loop_rng is not None:
            return
        start = self._start.states[0]
        with snapshots.engine.suppress_warnings():
            if uses_global_rng:
                snapshots.restore_state(start)  # discards what is cached about the current state
                check_seeding = restore_check.check_reset_seeds_global_rng
                snapshots.run_with_copy_on_write(check_seeding, snapshots, self.seed, actions)
            if not self.stochastic:
                self.stochastic = restore_check.is_stochastic(snapshots, start, actions, False)

    def _sample_trial_actions(self) -> Sequence[Any]:
        # The default policy reads only the number of walkers.
        walkers = Walkers.at(Transition(*np.zeros((3, _TRIAL_STEPS))))
        actions, _ = create_default_policy(self.action_space)(walkers, np.random.default_rng(0))
        return self.actions.decode_actions(actions)

    def _select_repeat_range(self, action: Any) -> tuple[int, int]:
        if self.tabular:
            return _TABULAR_REPEAT_RANGE
        if isinstance(self.snapshots, ReplaySnapshots):
            return _REPLAY_REPEAT_RANGE
        if not self._is_atari:
            return _DEFAULT_REPEAT_RANGE
        # Wrappers may skip frames too, so measure the frames of one step.
        ale = self.snapshots.engine.ale
        self.snapshots.restore_state(self._start.states[0])
        first_frame = ale.getEpisodeFrameNumber()
        self.snapshots.env.step(action)
        return compute_repeat_range(max(ale.getEpisodeFrameNumber() - first_frame, 1))


def _compute_replay_costs(snapshots: ReplaySnapshots, states: Array) -> Array:
    return np.array([snapshots.get_replay_cost(state) for state in states], int)


def _unpickle_gym(
    picklable: PicklableEnv,
    options: RestoreOptions,
    closed_loop_rng: np.random.Generator | None,
    shares_arrays: bool,
) -> Gym:
    gym = Gym(picklable.env, **vars(options))
    gym.snapshots.closed_loop_rng = closed_loop_rng
    if not shares_arrays:
        gym.snapshots.stop_sharing_arrays()
    return gym
