"""The controller of each algorithm name."""

from fmc.planning.algorithm_selection import Algorithm
from fmc.planning.controllers.icem import IcemController
from fmc.planning.controllers.protocol import Controller, ControllerConfig
from fmc.planning.controllers.rollout import RolloutController
from fmc.planning.controllers.swarm_mpc import SwarmMpcController
from fmc.planning.controllers.textbook_fmc import TextbookFmcController
from fmc.planning.controllers.value_iteration import ValueIterationController


def create_controller(
    algorithm: Algorithm, config: ControllerConfig, textbook: bool = False
) -> Controller:
    """Return a new controller. A tree is kept between decisions only if outcomes are not random."""
    match algorithm:
        case "swarm" if textbook or config.spec.stochastic:
            return TextbookFmcController(config)
        case "swarm":
            return SwarmMpcController(config)
        case "icem":
            return IcemController(config)
        case "rollout":
            return RolloutController(config)
        case "value_iteration":
            return ValueIterationController(config)
