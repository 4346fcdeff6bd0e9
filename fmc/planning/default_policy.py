"""The policy with which a planner explores when the user gives none."""

from fmc.planning.swarm_search.config import DEFAULT_CONFIG, SwarmSearchConfig
from fmc.policies import Branching, create_default_policy
from fmc.protocols import Environment, Policy
from fmc.spec import ActionType, EnvironmentSpec
from fmc.tree import Tree

_MAX_BRANCHING_ACTIONS = 10_000  # `Branching` weighs every action for every walker


def create_exploration_policy(
    environment: Environment,
    spec: EnvironmentSpec,
    tree: Tree | None = None,
    config: SwarmSearchConfig = DEFAULT_CONFIG,
) -> Policy:
    """Return the default policy. `Branching` needs the `tree` of a swarm."""
    if spec.action_type is ActionType.POLICY_DEFINED and spec.policy is not None:
        return spec.policy
    can_branch = 0 < spec.action_count <= _MAX_BRANCHING_ACTIONS
    if tree is not None and can_branch and config.action_branching:
        return Branching(tree, spec.action_count, spec.first_action)
    return create_default_policy(environment.action_space, config.correlated_noise)
