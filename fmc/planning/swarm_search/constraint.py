"""Enforcement of a `ConstraintCritic`, which no result of `plan` may violate."""

import numpy as np

from fmc.protocols import ConstraintCritic
from fmc.walkers import Transition, Walkers, fill_defaults


def enforce_constraint(
    critic: ConstraintCritic, population: Walkers, outcome: Transition, horizon: int | None
) -> Transition:
    """Return `outcome` with each violating move as a permanent death with score −inf."""
    active = population.where(~population.done)
    _, _, rewards, dead, done, steps = fill_defaults(outcome)
    times = active.times + steps
    ended = done | (times >= (horizon or np.inf))
    violates = ~critic.allows((active.cum_rewards + rewards)[:, 1:], times, ended)
    rewards = rewards.copy()
    rewards[violates, 0] = -np.inf
    return outcome._replace(rewards=rewards, dead=dead | violates, done=done & ~violates)


def satisfies_constraint(critic: ConstraintCritic, walker: Walkers) -> bool:
    """Return whether the path of `walker`, a batch of one, is allowed as a whole episode."""
    return bool(critic.allows(walker.cum_rewards[:, 1:], walker.times, np.ones(1, bool))[0])
