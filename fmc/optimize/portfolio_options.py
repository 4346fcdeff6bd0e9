"""The caller's choices about the portfolio, and the portfolio's tuning constants."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from fmc.optimize.moves import depends_on_walkers, validate_moves
from fmc.optimize.solvers.context import SolverContext
from fmc.protocols import Critic, Distance, Policy
from fmc.storage.checkpoint import get_component_name
from fmc.utils.validation import InputError, validate_flag

PARTS = ("descent", "axes", "covariance", "model", "hops", "roaming", "cloning", "memory")
"""The names that `without=` accepts."""
NOISY_PARTS = ("descent", "model", "memory")
"""The parts that a noisy search uses, in the CMA-ES runs that fill the rest of a batch."""
MOVES_PARTS = ("cloning", "memory")
"""The parts that a search with `moves=` uses."""


def find_unused_parts(parts: Collection[str], noisy: bool, moves: object) -> list[str]:
    """Return those of `parts` that a search with these `noisy` and `moves` cannot switch off."""
    used_parts = NOISY_PARTS if noisy else PARTS if moves is None else MOVES_PARTS
    return [part for part in parts if part not in used_parts]


@dataclass(frozen=True)
class PortfolioOptions:
    """The arguments of `minimize` that select the algorithms.

    Raises:
        InputError: If an argument is invalid, or contradicts another.
    """

    noisy: bool = False
    moves: Sequence[Policy] | None = None
    without: Collection[str] = ()
    critic: Critic | None = None
    distance: Distance | None = None

    def __post_init__(self) -> None:
        validate_flag("noisy", self.noisy)
        if self.moves is not None:
            validate_moves(self.moves)
        if self.noisy and self.moves is not None:
            raise InputError("noisy=True runs CMA-ES, which uses no moves: omit moves=.")
        if isinstance(self.without, str) or not isinstance(self.without, Collection):
            raise InputError(
                f"without must be a list of parts, such as ['hops'], not {self.without!r:.100}."
            )
        if unknown := [part for part in self.without if part not in PARTS]:
            raise InputError(
                f"without= has unknown parts {unknown}. The parts are {', '.join(PARTS)}."
            )
        for name, function in (("critic", self.critic), ("distance", self.distance)):
            if function is not None and (isinstance(function, type) or not callable(function)):
                raise InputError(
                    f"{name} must be a function or a callable instance, not {function!r:.100}."
                )

    def validate_without(self) -> None:
        """Refuse the parts in `without` whose removal would not change the search.

        This applies to new searches only, because stored ones may have such parts.
        """
        if unused_parts := find_unused_parts(self.without, self.noisy, self.moves):
            argument = "noisy=True" if self.noisy else "moves="
            used_parts = NOISY_PARTS if self.noisy else MOVES_PARTS
            raise InputError(
                f"without={unused_parts} would have no effect: with {argument}, only "
                f"{', '.join(used_parts)} can be disabled."
            )

    @property
    def selection_arguments(self) -> str:
        """The given ones of "critic=" and "distance=", for a message. Empty if there are none."""
        functions = {"critic=": self.critic, "distance=": self.distance}
        return " and ".join(name for name, function in functions.items() if function is not None)

    def describe_options(self) -> dict[str, Any]:
        """Return the options as JSON data, with each function replaced by its name."""
        moves = self.moves
        return {
            "noisy": bool(self.noisy),
            "moves": None if moves is None else [get_component_name(move) for move in moves],
            "without": sorted(self.without),
            "critic": get_component_name(self.critic),
            "distance": get_component_name(self.distance),
        }

    def select_parts(self, context: SolverContext) -> set[str]:
        """Return the parts that are enabled and that apply to the problem.

        Raises:
            InputError: If none of them could use `critic` or `distance`.
        """
        parts = set(PARTS) - set(self.without)
        if context.space.integer_mask.all():
            parts.discard("descent")
        if "descent" not in parts:
            parts.discard("hops")
        if context.has_constraints:
            parts.discard("axes")
        if self.selection_arguments and (conflict := self._find_selection_conflict(parts)):
            raise InputError(f"{self.selection_arguments} would have no effect: {conflict}.")
        return parts

    def _find_selection_conflict(self, parts: set[str]) -> str | None:
        if self.noisy:
            return "noisy=True runs CMA-ES, which has no swarm"
        if "cloning" not in parts:
            return "without= disables cloning"
        if self.moves is None and parts.isdisjoint({"hops", "roaming"}):
            return (
                "without= leaves no swarm solver. Keep roaming, or keep hops and descent with a "
                "continuous variable"
            )
        if self.moves and not any(map(depends_on_walkers, self.moves)):
            return "moves= has only Covariance and Uniform, which do not read the walkers"
        return None


@dataclass(frozen=True)
class PortfolioConfig:
    """The tuning constants of `Portfolio`. Lengths are in scaled coordinates."""

    # The base population, relative to the default of CMA-ES.
    population_factor: float = 2.4
    min_population_size: int = 6

    # The local phase: quasi-Newton iterations before the separability test, and random points
    # to evaluate if no value is finite by then.
    probe_iterations: int = 2
    fallback_sample_count: int = 10
    # The function counts as smooth if the first local search travels this far (root mean square).
    min_smooth_distance: float = 0.12
    # The step size of the CMA-ES run that continues an unconverged search on a smooth function.
    continuation_sigma: float = 1e-4
    polish_step: float = 1e-3

    # The weights of the global solvers. The solver that last improved the incumbent by more than
    # `min_relative_improvement` has its weight multiplied by `leader_factor`.
    ipop_share: float = 1.0
    local_cma_es_share: float = 0.15
    swarm_share: float = 0.1
    smooth_hopping_share: float = 2.0
    rugged_hopping_share: float = 0.1
    leader_factor: float = 2
    min_relative_improvement: float = 1e-9
    # In virtual time per dimension. The delay applies to the swarm and to local CMA-ES.
    hopping_head_start: int = 50
    minor_solver_delay: int = 200
    # If one IPOP restart gains this fraction of the local phase's late decrease, the global
    # structure matters more than the depth of a basin, and the function counts as rugged.
    funnel_ratio: float = 0.3

    global_sigma: float = 0.2
    max_doublings: int = 6
    restart_candidate_count: int = 4
    # Restart means are drawn from this central fraction of each variable's range.
    restart_range: float = 0.8
    max_local_sigma: float = 0.1
    local_sigma_decades: float = 1.5
    swarm_steps_per_turn: int = 20


DEFAULT_CONFIG = PortfolioConfig()
