"""The MaxEnt algorithm: Frank-Wolfe over mixtures of episodes, with a swarm as planning oracle."""

from dataclasses import dataclass

import numpy as np

from fmc.behavior.binning import Binning
from fmc.behavior.entropy_reward import EntropyRewardEnvironment, select_repeat_range
from fmc.behavior.mixture import EPISODE_KINDS, Mixture
from fmc.behavior.prefixes import concatenate_paths, sample_prefix
from fmc.behavior.rollouts import NO_REPEAT, Rollout, RolloutRunner
from fmc.behavior.weights import compute_state_distribution, compute_weights
from fmc.budget import SimulationBudget
from fmc.critics.visits import VisitCounter
from fmc.planning.episode_search import SearchResult
from fmc.planning.swarm_search.config import SwarmSearchConfig
from fmc.planning.swarm_search.search import SwarmSearch
from fmc.protocols import Environment
from fmc.spec import EnvironmentSpec
from fmc.tree import Path
from fmc.utils.interrupts import InterruptHandler

_SEARCH_CONFIG = SwarmSearchConfig(go_explore=False)
_MAX_PREFIX_BUDGET_FRACTION = 0.5


@dataclass(frozen=True)
class MaxEntropyConfig:
    """The validated arguments of `explore` with the same names."""

    horizon: int
    epochs: int
    weighting: str
    online: bool
    onward: bool


class MaxEntropySearch:
    """Adds one episode to a mixture in each epoch, starting from one episode of random actions.

    Args:
        environment: The simulator.
        spec: Its description.
        binning: Maps observations to bins.
        config: The settings of the algorithm.
        budget: Counts the steps of the searches and of the members' replays.
        runner: Replays the members, and charges `budget`.
        rng: A generator.

    Attributes:
        mixture: The result so far.
    """

    def __init__(
        self,
        environment: Environment,
        spec: EnvironmentSpec,
        binning: Binning,
        config: MaxEntropyConfig,
        budget: SimulationBudget,
        runner: RolloutRunner,
        rng: np.random.Generator,
    ) -> None:
        self._environment = environment
        self._spec = spec
        self._binning = binning
        self._config = config
        self._budget = budget
        self._runner = runner
        self._rng = rng
        # The baselines are outside the user's budget.
        self._baseline_runner = RolloutRunner(
            environment, spec, config.horizon, SimulationBudget(), rng
        )
        self._paths: list[Path] = []
        self.mixture = Mixture(
            episodes=[],
            weights_by_epoch=np.empty((0, 0)),
            binned={kind: [] for kind in EPISODE_KINDS},
            bins=binning.bins,
            bounds=binning.bounds,
            simulated=0,
        )
        self._add_member(runner.run_random_actions(NO_REPEAT))

    def run_epoch(self, interrupt: InterruptHandler) -> None:
        """Plan an episode under the entropy reward and add it, unless `interrupt` is requested."""
        config = self._config
        mixture = self.mixture
        epoch = len(mixture.episodes) - 1
        weights = mixture.weights_at(epoch, "online" if config.online else "mixture")
        distribution = compute_state_distribution(mixture.binned["mixture"], weights)
        # Each remaining epoch has an equal budget, less the replay of its new member.
        step_limit = self._budget.remaining // (config.epochs - epoch) - config.horizon
        prefix = self._select_prefix(distribution, step_limit) if config.onward else None
        result = self._search_episode(distribution, prefix, step_limit, interrupt)
        if not interrupt.requested:
            path = result.path if prefix is None else concatenate_paths(prefix, result.path)
            member = self._runner.run_path(path, result.simulated)
            member.episode.algorithm = "swarm"
            self._add_member(member)
        mixture.simulated = self._budget.spent
        mixture.interrupted = interrupt.requested

    def _select_prefix(self, distribution: VisitCounter, step_limit: int) -> Path | None:
        """Draw a prefix within the first half of the horizon, which leaves steps for the search."""
        bin_indices = self.mixture.binned["mixture"]
        max_steps = self._config.horizon // 2
        prefix = sample_prefix(self._paths, bin_indices, distribution, max_steps, self._rng)
        if prefix is not None and self._spec.restores_by_replay:
            max_restore_steps = prefix.steps.cumsum().sum()  # each move may replay all earlier ones
            if max_restore_steps > _MAX_PREFIX_BUDGET_FRACTION * step_limit:
                return None
        return prefix

    def _search_episode(
        self,
        distribution: VisitCounter,
        prefix: Path | None,
        step_limit: int,
        interrupt: InterruptHandler,
    ) -> SearchResult:
        """Search from the end of `prefix`. Restoring that state also counts toward `step_limit`."""
        horizon = self._config.horizon
        spent_limit = self._budget.spent + step_limit
        start = None if prefix is None else self._runner.restore_end_state(prefix)
        prefix_steps = 0 if prefix is None else int(prefix.steps.sum())
        environment = EntropyRewardEnvironment(
            self._environment, self._spec, self._binning, distribution
        )
        search = SwarmSearch(
            environment,
            environment.spec,
            spent_limit - self._budget.spent,
            horizon - prefix_steps,
            self._rng,
            config=_SEARCH_CONFIG,
            start=start,
        )
        member_count = len(self._paths) + 1
        while not interrupt.requested and (move := search.propose()) is not None:
            search.absorb(move, environment.step(*move))
            # The swarm's visits count as those of one more equally weighted member. Otherwise the
            # best episode would remain in the first unvisited bin that it reaches.
            keys = self._binning.compute_keys(search.swarm.walkers.observations)
            distribution.add_visits(keys, move.repeats.max() / (len(keys) * horizon * member_count))
        result = search.get_result()
        self._budget.charge_steps(result.simulated, result.faults)
        return result

    def _add_member(self, member: Rollout) -> None:
        """Append `member` and one episode of each baseline, and recompute the weights."""
        mixture = self.mixture
        rollouts = {
            "mixture": member,
            "random": self._baseline_runner.run_random_actions(NO_REPEAT),
            "held": self._baseline_runner.run_random_actions(select_repeat_range(self._spec)),
        }
        for kind, rollout in rollouts.items():
            mixture.binned[kind].append(self._binning.compute_indices(rollout.observations))
        self._paths.append(member.path)
        mixture.episodes.append(member.episode)
        weights = compute_weights(mixture.binned["mixture"], self._config.weighting)
        mixture.weights_by_epoch = np.pad(mixture.weights_by_epoch, (0, 1))
        mixture.weights_by_epoch[-1] = weights
