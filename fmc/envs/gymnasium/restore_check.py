"""Empirical checks of a snapshot strategy: exact restoration, stochasticity and seeding."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from fmc.envs import global_random
from fmc.envs.gymnasium.api_check import raise_old_api_error
from fmc.envs.gymnasium.copying import COPY_ERRORS
from fmc.envs.gymnasium.engines import ATARI_WARMUP_STEPS, Engine
from fmc.envs.gymnasium.snapshots import CustomSnapshots, ReplaySnapshots, Snapshots
from fmc.utils.validation import InputError

_RESET_RESULT_LENGTH = 2
_STEP_RESULT_LENGTH = 5
_MIN_DETOUR_STEPS = 7
_STOCHASTICITY_TRIALS = 12
_LONG_STOCHASTICITY_TRIALS = 3  # for a slow simulator, or for a whole episode
_RESTORE_ADVICE = (
    "Draw all of its randomness from self.np_random, call super().reset(seed=seed) and reset all "
    "of its state there; or pass save= and restore= that cover its whole state."
)


class VerifiedSnapshots(NamedTuple):
    """A snapshot strategy that has passed the restore check.

    Attributes:
        snapshots: The strategy.
        initial_state: The state after the reset.
        initial_observation: The observation of that state; in Atari, the RAM.
        trial_observations: The observation after each trial action.
        fallback_reason: Why the preceding strategy was rejected.
    """

    snapshots: Snapshots
    initial_state: Any
    initial_observation: Any
    trial_observations: list[Any]
    fallback_reason: str


class _Outcome(NamedTuple):
    observation: Any
    reward: float
    terminated: bool
    truncated: bool


def select_snapshots(
    candidates: Iterable[Snapshots], seed: int, actions: Sequence[Any], from_reset: bool
) -> VerifiedSnapshots:
    """Return the first strategy that reproduces a trial trajectory exactly.

    Args:
        candidates: The strategies, in order of preference.
        seed: The seed of the reset.
        actions: The native actions of the trial.
        from_reset: Whether the initial state must be the reset itself.

    Raises:
        InputError: If no strategy passes, or `step` does not follow Gymnasium's API.
    """
    reason = "it cannot be copied"
    for snapshots in candidates:
        result = snapshots.env.reset(seed=seed)
        if not (isinstance(result, tuple | list) and len(result) == _RESET_RESULT_LENGTH):
            raise_old_api_error(snapshots.core, "its reset does not return (observation, info)")
        observation = deepcopy(result[0])
        ale = snapshots.engine.ale
        if ale is not None:
            if not from_reset:
                _run_actions(snapshots, actions[:ATARI_WARMUP_STEPS])
            observation = ale.getRAM()
        try:
            initial_state = snapshots.save()
        except COPY_ERRORS as error:
            if isinstance(snapshots, CustomSnapshots):
                raise
            reason = f"its attributes cannot be copied: {error}"
            continue
        with snapshots.engine.suppress_warnings():
            states = [initial_state]
            outcomes = _run_actions(snapshots, actions, states)
            if snapshots.run_with_copy_on_write(
                _is_reproducible, snapshots, states, actions, outcomes
            ):
                observations = [outcome.observation for outcome in outcomes]
                return VerifiedSnapshots(
                    snapshots, initial_state, observation, observations, reason
                )
        reason = f"{snapshots.description} does not reproduce its observations and rewards"
    raise InputError(f"Cannot restore {snapshots.core} faithfully: {reason}. {_RESTORE_ADVICE}")


def is_stochastic(
    snapshots: Snapshots, initial_state: Any, actions: Sequence[Any], rotates: bool = True
) -> bool:
    """Return whether `actions`, or a rotation if `rotates`, has outcomes that depend on a seed."""
    original_rng = snapshots.core.np_random
    snapshots.closed_loop_rng = None
    snapshots.restore_state(initial_state)
    snapshots.closed_loop_rng = np.random.default_rng(0)
    unseeded_state = snapshots.save()  # the initial state, without any generator's state
    is_slow = isinstance(snapshots, ReplaySnapshots) or type(snapshots.engine) is not Engine
    trial_count = _STOCHASTICITY_TRIALS if rotates and not is_slow else _LONG_STOCHASTICITY_TRIALS
    has_differed = False
    for trial in range(trial_count):
        offset = trial if rotates else 0
        rotated_actions = [*actions[offset:], *actions[:offset]]
        runs = []
        for seed in (2 * trial, 2 * trial + 1):
            snapshots.closed_loop_rng = np.random.default_rng(seed)
            runs.append(
                snapshots.run_with_copy_on_write(
                    _run_from_state, snapshots, unseeded_state, rotated_actions
                )
            )
        has_differed |= not _are_runs_equal(*runs)
    snapshots.core.np_random = original_rng
    snapshots.closed_loop_rng = None
    return has_differed


def check_reset_seeds_global_rng(snapshots: Snapshots, seed: int, actions: Sequence[Any]) -> None:
    """Check that an episode depends only on the seed of its reset, as an open-loop plan requires.

    Raises:
        InputError: If it also depends on the earlier state of the global generators.
    """
    runs = []
    for global_seed in (1, 2):
        with global_random.use_temporary_seed(global_seed):
            observation = deepcopy(snapshots.env.reset(seed=seed)[0])
            runs.append([observation, *_run_actions(snapshots, actions)])
    if not _are_runs_equal(*runs):
        raise create_unseeded_error(snapshots.core)


def create_unseeded_error(core: Any) -> InputError:
    """Return the error for an environment whose randomness does not follow from its seed."""
    return InputError(
        f"{core} draws from np.random or random, which reset(seed=) does not seed, "
        "so a plan would not replay. Draw from self.np_random, or use fmc.Planner."
    )


def _run_actions(
    snapshots: Snapshots, actions: Iterable[Any], states: list[Any] | None = None
) -> list[_Outcome]:
    """Step until the episode ends. `states` ends with the current state, and gains each new one."""
    outcomes = []
    for action in actions:
        result = snapshots.env.step(action)
        if len(result) != _STEP_RESULT_LENGTH:
            raise_old_api_error(snapshots.core, f"its step returns {len(result)} values")
        observation, reward, terminated, truncated, _ = result
        if states is not None:
            states.append(snapshots.save_successor(states[-1], action, 1))
        outcomes.append(
            _Outcome(deepcopy(observation), float(reward), bool(terminated), bool(truncated))
        )
        if terminated or truncated:
            break
    return outcomes


def _run_from_state(snapshots: Snapshots, state: Any, actions: Iterable[Any]) -> list[_Outcome]:
    snapshots.restore_state(state)
    return _run_actions(snapshots, actions)


def _is_reproducible(
    snapshots: Snapshots, states: list[Any], actions: Sequence[Any], expected: list[_Outcome]
) -> bool:
    """Restore several states of the trial, each after other actions, and compare the outcomes."""
    for index in (len(expected) // 2, 0, len(expected) - 1):
        _run_from_state(snapshots, states[0], actions[::-1][: _MIN_DETOUR_STEPS + index])
        actual = _run_from_state(snapshots, states[index], actions[index:])
        if not _are_runs_equal(actual, expected[index:]):
            return False
    return True


def _are_runs_equal(first_run: list[Any], second_run: list[Any]) -> bool:
    return len(first_run) == len(second_run) and all(
        # Comparing representations makes NaN equal to NaN.
        data_equivalence(first, second, exact=True) or repr(first) == repr(second)
        for first, second in zip(first_run, second_run, strict=True)
    )
