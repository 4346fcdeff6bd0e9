"""Chooses the snapshot strategy of an environment, given the user's options."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fmc.envs import global_random
from fmc.envs.gymnasium import restore_check
from fmc.envs.gymnasium.copying import COPY_ERRORS, copy_env
from fmc.envs.gymnasium.restore_check import VerifiedSnapshots
from fmc.envs.gymnasium.snapshots import (
    AttributeSnapshots,
    CustomSnapshots,
    ReplaySnapshots,
    Snapshots,
)
from fmc.envs.gymnasium.snapshots.custom import RestoreFunction, SaveFunction
from fmc.envs.seeds import validate_seed
from fmc.utils.validation import InputError, validate_callable, validate_flag

GLOBAL_RNG_SEED = 0
"""The seed of the global generators while an open-loop simulator uses them."""
_TRIAL_SEED = 2**32 - 1  # above every seed that a search draws for a reset


@dataclass(frozen=True)
class RestoreOptions:
    """The arguments of `Gym` that determine how its environment is copied and restored."""

    seed: int
    save: SaveFunction | None
    restore: RestoreFunction | None
    in_place: bool
    from_reset: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", validate_seed("seed", self.seed))
        validate_callable("save", self.save)
        validate_callable("restore", self.restore)
        validate_flag("in_place", self.in_place)
        validate_flag("from_reset", self.from_reset)
        if (self.save is None) != (self.restore is None):
            raise InputError("Pass both save and restore, or neither.")


def create_private_env(source: Any, options: RestoreOptions) -> Any:
    """Return a copy of `source`; or `source` itself, with a warning, if it cannot be copied.

    Raises:
        InputError: If `source` cannot be copied, and `options.in_place` is false.
    """
    try:
        return copy_env(source)
    except COPY_ERRORS as error:
        if not options.in_place:
            raise InputError(
                f"Cannot copy {source.unwrapped} ({error}), and a Planner never steps the real "
                "environment. Pass a second instance as model=, with your own save= and restore=."
            ) from None
        warnings.warn(
            f"Cannot copy {source.unwrapped} ({error}), so the search steps that instance. "
            "Without save= and restore=, it replays from the seed, which is slow.",
            stacklevel=1,
        )
        return source


def create_snapshots(
    source: Any, options: RestoreOptions, trial_actions: Sequence[Any]
) -> VerifiedSnapshots:
    """Return the fastest strategy that restores a private copy of `source` exactly.

    If the simulator draws from the global generators, the selection is repeated with those
    generators as part of the state. They are left as they were found.

    Raises:
        InputError: If no strategy passes the restore check, or if an open-loop plan would depend
            on a global generator that `reset` does not seed.
    """

    def run_selection(uses_global_rng: bool) -> VerifiedSnapshots:
        candidates = _generate_candidates(source, options, uses_global_rng)
        return restore_check.select_snapshots(
            candidates, options.seed, trial_actions, options.from_reset
        )

    # The user's state could be the one that the reset seeds, which would hide the seeding.
    with global_random.use_temporary_seed(_TRIAL_SEED):
        global_state = global_random.get_state()
        try:
            verified = run_selection(uses_global_rng=False)
        except InputError:
            if not global_random.restore_if_changed(global_state):
                raise
        else:
            if not global_random.restore_if_changed(global_state):
                return verified
    with global_random.use_temporary_seed(GLOBAL_RNG_SEED):
        verified = run_selection(uses_global_rng=True)
        if options.from_reset:
            verified.snapshots.run_with_copy_on_write(
                restore_check.check_reset_seeds_global_rng,
                verified.snapshots,
                options.seed,
                trial_actions,
            )
    return verified


def _generate_candidates(
    source: Any, options: RestoreOptions, uses_global_rng: bool
) -> Iterator[Snapshots]:
    """Yield the applicable strategies, fastest first, each with its own copy of `source`."""
    env = create_private_env(source, options)
    if options.save is not None and options.restore is not None:
        yield CustomSnapshots(env, uses_global_rng, options.save, options.restore)
        return
    if env is not source:
        yield AttributeSnapshots(env, uses_global_rng)
        env = create_private_env(source, options)
    yield ReplaySnapshots(env, uses_global_rng, options.seed)
