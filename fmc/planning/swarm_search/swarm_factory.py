"""The swarm of a search, with the default policy and exponents of `plan`."""

from fmc.planning.default_policy import create_exploration_policy
from fmc.planning.options import EngineOptions
from fmc.planning.swarm_search.config import SwarmSearchConfig
from fmc.policies import Repeated
from fmc.protocols import Environment
from fmc.spec import EnvironmentSpec
from fmc.swarm import Swarm
from fmc.utils.types import Seed
from fmc.walkers import Transition

DEFAULT_REWARD_EXPONENT = 2
_TEXTBOOK_REWARD_EXPONENT = 1


def create_swarm(
    environment: Environment,
    spec: EnvironmentSpec,
    options: EngineOptions,
    config: SwarmSearchConfig,
    *,
    textbook: bool,
    start: Transition | None,
    horizon: int | None,
    rng: Seed,
) -> Swarm:
    """Return a swarm of one walker. The arguments are those of `SwarmSearch`."""
    default_exponent = _TEXTBOOK_REWARD_EXPONENT if textbook else DEFAULT_REWARD_EXPONENT
    swarm = Swarm(
        environment,
        1,
        policy=options.policy,  # type: ignore[arg-type]
        elite=config.elitism,
        start=start,
        horizon=horizon,
        spec=spec,
        rng=rng,
        **options.get_scoring_arguments(default_exponent),
    )
    swarm.requires_paths = True
    swarm.policy = options.resolve_policy(
        lambda: create_exploration_policy(environment, spec, swarm.tree, config)
    )
    if options.policy is None:
        swarm.policy = Repeated(swarm.policy, *spec.action_repeat_range)
    return swarm
