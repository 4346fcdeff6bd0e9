"""The engine settings that `plan` and `Planner` pass on to their algorithm."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fmc.policies import Guided
from fmc.protocols import Critic, Distance, Policy, SelectionRule
from fmc.swarm import MAX_WALKERS, validate_selection_rule
from fmc.utils.types import Array
from fmc.utils.validation import validate_callable, validate_number, validate_positive_int

type PolicyLike = Policy | Callable[[Array], Array]


@dataclass(frozen=True)
class EngineOptions:
    """The arguments of `Swarm` that a user has given. None leaves the choice to the algorithm."""

    n_walkers: int | None = None
    policy: PolicyLike | None = None
    distance: Distance | None = None
    critic: Critic | None = None
    selection: SelectionRule | None = None
    reward_exponent: float | Sequence[float] | None = None
    distance_exponent: float | None = None

    def __post_init__(self) -> None:
        if self.n_walkers is not None:
            n_walkers = validate_positive_int("n_walkers", self.n_walkers, MAX_WALKERS)
            object.__setattr__(self, "n_walkers", n_walkers)
        for name in ("policy", "distance", "critic"):
            validate_callable(name, vars(self)[name])
        validate_selection_rule(self.selection)
        if self.reward_exponent is not None:
            for exponent in np.ravel(np.array(self.reward_exponent, object)):
                validate_number("reward_exponent", exponent)
        if self.distance_exponent is not None:
            validate_number("distance_exponent", self.distance_exponent)

    def get_given_names(self) -> frozenset[str]:
        """Return the names of the arguments that are not None."""
        return frozenset(f.name for f in fields(self) if vars(self)[f.name] is not None)

    def get_parts(self) -> dict[str, Any]:
        """Return the replaceable parts by name, with None for each that was not given."""
        return {
            "policy": self.policy,
            "distance": self.distance,
            "critic": self.critic,
            "selection": self.selection,
        }

    def get_scoring_arguments(self, default_reward_exponent: float = 1.0) -> dict[str, Any]:
        """Return the arguments of `Swarm` for the virtual reward and the clone phase."""
        reward_exponent = self.reward_exponent
        if reward_exponent is None:
            reward_exponent = default_reward_exponent
        return {
            "distance": self.distance,
            "critic": self.critic,
            "selection": self.selection,
            "reward_exponent": reward_exponent,
            "distance_exponent": 1.0 if self.distance_exponent is None else self.distance_exponent,
        }

    def resolve_policy(self, create_default: Callable[[], Policy]) -> Policy:
        """Return the user's `Policy`, or the default one, guided by the user's function if any."""
        policy: Any = self.policy
        if policy is None:
            return create_default()
        return Guided(policy, create_default()) if self.has_policy_function() else policy

    def has_policy_function(self) -> bool:
        """Return whether `policy` is a function of observations. A `Policy` has two arguments."""
        if self.policy is None:
            return False
        try:
            inspect.signature(self.policy, annotation_format=Format.FORWARDREF).bind(None)
        except TypeError:
            return False
        return True
