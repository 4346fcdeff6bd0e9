"""The Fractal Monte Carlo cycle: perturb, distance, virtual reward, clone."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from time import perf_counter
from typing import Any, NamedTuple, Self

import numpy as np

from fmc import injection, kernels, swarm_state
from fmc.budget import SimulationBudget
from fmc.distances import get_default_distance
from fmc.memory import Memory
from fmc.policies import create_default_policy
from fmc.protocols import Critic, Distance, Environment, Policy, SelectionRule
from fmc.scores import validate_proposal, validate_scores, validate_weights
from fmc.selection import FmcCloning, describe_selection, include_elite, validate_ancestors
from fmc.spec import EnvironmentSpec, count_restore_steps, describe_environment
from fmc.storage.serialization import DeclaredState
from fmc.tree import START, Path, Tree
from fmc.utils.types import Array, PathLike, Seed
from fmc.utils.validation import (
    InputError,
    resolve_rng,
    validate_callable,
    validate_flag,
    validate_number,
    validate_positive_int,
)
from fmc.walkers import Ancestors, Candidates, Transition, Walkers, fill_defaults

MAX_WALKERS = 10_000_000
PHASES = ("perturb", "simulate", "record", "distance", "critic", "clone")
_EMPTY = np.empty(0)


class Move(NamedTuple):
    """The arguments of `Environment.step`, for the walkers that are not done.

    Attributes:
        states: The states to step.
        actions: The action for each.
        repeats: The number of steps for which to apply it.
    """

    states: Array
    actions: Array
    repeats: Array


class Step(NamedTuple):
    """The summary of one cycle.

    Attributes:
        number: The cycles so far.
        simulated: The simulator steps so far.
        best_score: The highest score so far.
        alive: The fraction of the walkers that were not dead after their move.
        cloned: The fraction of the next population that is a copy of a walker at another index.
    """

    number: int
    simulated: int
    best_score: float
    alive: float
    cloned: float


class Swarm(DeclaredState):
    """A Fractal Monte Carlo search. Iterating over it runs one cycle for each item.

    With `elite=False`, no critic and the default selection, it is the published algorithm. The
    policy, distance, critic, selection and exponents are attributes that may change between steps.

    Args:
        environment: The simulator.
        n_walkers: The size of the population.
        policy: Proposes actions. Default: uniform over the action space.
        distance: Default: Hamming for `uint8` observations, and Euclidean otherwise.
        critic: Returns weights that multiply the virtual reward.
        selection: The rule of the clone phase. Default: `fmc.selection.FmcCloning()`.
        reward_exponent: α; one number, or one for each objective.
        distance_exponent: β.
        elite: Always keep the best living walker, under any selection rule.
        start: A batch of one to start from. Default: `environment.reset()`.
        horizon: The number of steps after which a walker is done.
        cumulative: Sum the rewards along a path. If false, a walker has only its last reward.
        ancestry: Record the paths in `tree`.
        spec: The description of `environment`, if the caller has already built it.
        rng: A seed or a generator.

    Attributes:
        walkers: The population after the clone phase.
        moved: The population after its move and before the clone phase.
        tree: The moves that led to the walkers. Nodes that lead to none are freed.
        memories: The tree keeps the paths of the walkers in each `Memory` of this list.
        best_score: The score of `best`.
        n_steps: The cycles so far.

    Raises:
        InputError: If an argument is invalid, or a part returns a result of the wrong shape.
    """

    state_attributes = (
        "tree",
        "horizon",
        "start",
        "walkers",
        "moved",
        "_best_batch",
        "_best_index",
        "best_score",
        "policy",
        "distance",
        "critic",
        "selection",
        "reward_exponent",
        "distance_exponent",
        "elite",
        "cumulative",
        "ancestry",
        "rng",
        "memories",
        "n_steps",
        "budget",
        "seconds",
    )

    def __init__(
        self,
        environment: Environment,
        n_walkers: int = 64,
        *,
        policy: Policy | None = None,
        distance: Distance | None = None,
        critic: Critic | None = None,
        selection: SelectionRule | None = None,
        reward_exponent: float | Sequence[float] = 1.0,
        distance_exponent: float = 1.0,
        elite: bool = True,
        start: Transition | None = None,
        horizon: int | None = None,
        cumulative: bool = True,
        ancestry: bool = True,
        spec: EnvironmentSpec | None = None,
        rng: Seed = None,
    ) -> None:
        if not hasattr(environment, "reset") or hasattr(environment, "unwrapped"):
            raise InputError(
                f"A Swarm takes an fmc.Environment, not {environment!r:.100}. Wrap Gymnasium in "
                "fmc.envs.Gym(env), and a step function in fmc.Simulator."
            )
        n_walkers = validate_positive_int("n_walkers", n_walkers, MAX_WALKERS)
        validate_selection_rule(selection)
        for name, part in (("policy", policy), ("distance", distance), ("critic", critic)):
            validate_callable(name, part)
        if start is not None and not (isinstance(start, Transition) and len(start.states) == 1):
            raise InputError(f"start must be a Transition of one state, not {start!r:.100}.")
        start = start or environment.reset()
        self.horizon = None if horizon is None else validate_positive_int("horizon", horizon)
        self.environment = environment
        self.spec = spec or describe_environment(environment, start)
        self.tree = Tree(self._get_retained_nodes)
        self.start = self._attach_walkers(Walkers.at(start), np.array([START]))
        self.policy = policy or self.spec.policy or create_default_policy(environment.action_space)
        self.distance = (
            distance or self.spec.distance or get_default_distance(self.spec.observation_dtype)
        )
        self.critic = critic
        self.selection: SelectionRule = FmcCloning() if selection is None else selection
        self.reward_exponent = reward_exponent
        self.distance_exponent = validate_number("distance_exponent", distance_exponent)
        self.elite = validate_flag("elite", elite)
        self.cumulative = validate_flag("cumulative", cumulative)
        self.ancestry = validate_flag("ancestry", ancestry)
        self.rng = resolve_rng(rng)
        self.walkers = self.start.take(np.zeros(n_walkers, int))
        self.moved = self.walkers
        self.memories: list[Memory] = []
        self.requires_paths = False  # whether to refuse walkers that would start a new root
        self.n_steps = 0
        self.budget = SimulationBudget()
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self.best_score = -np.inf
        self._best_batch = self.start
        self._best_index = 0
        self._record_best(self.start)
        self._phase_start_time = perf_counter()

    def __iter__(self) -> Iterator[Step]:
        """Step while any walker is neither dead nor done."""
        while np.count_nonzero(self.walkers.dead | self.walkers.done) < len(self.walkers):
            yield self.step()

    def __repr__(self) -> str:
        return (
            f"<Swarm of {len(self.walkers):,} walkers, after {self.n_steps:,} steps; "
            f"best score {self.best_score:g}>"
        )

    def step(self) -> Step:
        """Run one cycle: perturb, measure distances, compute virtual rewards, and clone."""
        move = self.propose()
        return self.absorb(move, self.environment.step(*move))

    def propose(self) -> Move:
        """Return a move for each walker that is not done. `absorb` takes its outcome."""
        self._phase_start_time = perf_counter()
        active = self.walkers
        if np.count_nonzero(active.done):
            active = active.where(~active.done)
        actions, repeats = validate_proposal(self.policy(active, self.rng), len(active))
        if self.horizon is not None:
            np.minimum(repeats, self.horizon - active.times, out=repeats)
        self._end_phase("perturb")
        return Move(active.states, actions, repeats)

    def absorb(self, move: Move, outcome: Transition) -> Step:
        """Finish the cycle that `propose` began, given the result of `environment.step(*move)`."""
        moved = self.apply_move(move, outcome)
        sources = self.apply_selection(self.score_candidates())
        alive, cloned = kernels.summarize_cycle(moved.dead, sources)
        return Step(self.n_steps, self.budget.spent, self.best_score, alive, cloned)

    def apply_move(self, move: Move, outcome: Transition) -> Walkers:
        """Run the first stage of `absorb`: record the outcome, and return the new `moved`."""
        self._end_phase("simulate")
        previous = self.walkers
        count = len(move.repeats)
        active = previous if count == len(previous) else previous.where(~previous.done)
        states, observations, rewards, dead, done, steps = fill_defaults(outcome, move.repeats)
        if rewards.shape != active.cum_rewards.shape or observations.ndim != 2:
            raise InputError(
                f"The environment returned rewards of shape {rewards.shape} and observations of "
                f"shape {observations.shape}, not {active.cum_rewards.shape} and "
                f"({count}, features)."
            )
        totals = active.cum_rewards + rewards if self.cumulative else rewards
        times, step_count, has_nan = kernels.advance_step_counts(active.times, steps, totals)
        if self.horizon is not None:
            done = done | (times >= self.horizon)
        fault_count = 0
        if has_nan:
            fault_mask = np.isnan(totals).reshape(count, -1).any(axis=1)
            fault_count = int(fault_mask.sum())
            totals = np.where(np.isnan(totals), -np.inf, totals)
            dead = dead | fault_mask
            done = done & ~fault_mask
        step_count += count_restore_steps(self.environment, self.spec, move.states)
        self.budget.charge_steps(step_count, fault_count)
        tree = self.tree
        nodes = tree.add_nodes(active.nodes, move.actions, steps) if self.ancestry else active.nodes
        moved = Walkers(
            states,
            observations,
            totals,
            times,
            nodes,
            dead,
            done,
            move.actions,
            None,
            tree.mark,
            tree.stamp,
        )
        if active is not previous:
            moved = previous.replaced(np.flatnonzero(~previous.done), moved)
        self.moved = moved
        self._record_best(moved)
        self._end_phase("record")
        return moved

    def score_candidates(self, weights: Array = _EMPTY) -> Candidates:
        """Run the second stage of `absorb`: compute the virtual rewards of `moved`.

        `weights`, if given, multiply those of the critic.
        """
        moved = self.moved
        count = len(moved)
        if len(weights):
            self._end_phase("critic")  # the time that the caller took to compute them
        uniforms = self.rng.random((3, count))
        companions = kernels.draw_companions(moved.dead, uniforms[0])
        distances = self.distance(moved.observations, moved.observations.take(companions, 0))
        distances = validate_scores("distance", distances, count)
        self._end_phase("distance")

        if self.critic is not None:
            critic_weights = validate_weights(self.critic(moved), count)
            weights = weights * critic_weights if len(weights) else critic_weights
            self._end_phase("critic")
        self.n_steps += 1

        if not math.isfinite(self.distance_exponent):
            raise InputError(f"distance_exponent must be finite, not {self.distance_exponent}.")
        reward_scores = kernels.compute_reward_scores(moved.cum_rewards, self._reward_exponents)
        distance_scores = kernels.relativize(distances, float(self.distance_exponent))
        elite_scores = moved.scores if self.elite else _EMPTY
        virtual_rewards, must_clone, elite_index = kernels.compute_virtual_rewards(
            reward_scores, distance_scores, weights, moved.dead, elite_scores
        )
        return Candidates(
            moved,
            virtual_rewards,
            must_clone,
            elite_index,
            reward_scores,
            distance_scores,
            weights,
            distances,
            companions,
            uniforms[1:],
        )

    def apply_selection(self, candidates: Candidates, rule: SelectionRule | None = None) -> Array:
        """Run the last stage of `absorb`: the clone phase. Return the indices of the ancestors.

        `rule` replaces `selection` and its elitism for this cycle.
        """
        active_rule = self.selection if rule is None else rule
        rule_name = type(active_rule).__name__
        moved = self.moved
        ancestors = active_rule.select_ancestors(candidates, self.rng)
        if rule is None and type(active_rule) is not FmcCloning:
            ancestors = validate_ancestors(ancestors, len(moved), f"The selection {rule_name}")
            ancestors = include_elite(ancestors, candidates.elite_index)
        moved.selection = describe_selection(candidates, ancestors, rule_name)
        self.walkers = moved.take(ancestors.indices)
        self.walkers.selection = moved.selection
        self._end_phase("clone")
        return ancestors.indices

    def discard_candidates(self, candidates: Candidates, walkers: Walkers) -> None:
        """End a cycle with no ancestor among the candidates, and `restart` from `walkers`."""
        no_ancestors = Ancestors(np.empty(0, np.int64))
        self.moved.selection = describe_selection(candidates, no_ancestors, "restart")
        self.restart(walkers)

    def clone(self, sources: Array) -> None:
        """Replace the last clone phase: the next population is `moved` at the indices `sources`.

        Raises:
            InputError: If `sources` is empty, or is not an array of indices into `moved`.
        """
        ancestors = validate_ancestors(Ancestors(sources), len(self.moved), "sources")
        self.walkers = self.moved.take(ancestors.indices)
        if self.moved.selection is not None:
            self.moved.selection = describe_selection(self.moved.selection, ancestors, "clone")
            self.walkers.selection = self.moved.selection

    def resize(self, n_walkers: int) -> None:
        """Drop surplus copies and then the worst walkers, or add copies of the best."""
        walkers = self.walkers
        n_walkers = validate_positive_int("n_walkers", n_walkers, MAX_WALKERS)
        if n_walkers != len(walkers):
            _, copy_ranks = kernels.group_by_key(walkers.nodes)
            order = np.lexsort((-walkers.scores, copy_ranks, walkers.dead))
            self.walkers = walkers.take(np.resize(order, n_walkers))

    def restart(self, walkers: Walkers) -> None:
        """Replace the whole population with `walkers` from this swarm's past, and revive them."""
        walkers = self._assign_root_nodes(injection.validate_candidates(walkers, self.start))
        self.walkers = replace(walkers, dead=np.zeros(len(walkers), bool), selection=None)

    def inject(self, newcomers: Walkers | Transition, force: bool = False) -> int:
        """Offer states from outside to the swarm.

        Args:
            newcomers: `Walkers` from this swarm keep their ancestry, unless it has been pruned: see
                `memories`. Other walkers start new roots, as does a `Transition`, whose rewards
                count as cumulative.
            force: Replace the worst walkers. By default, each newcomer enters a tournament with a
                few random walkers.

        Returns:
            The number of newcomers that entered the population.

        Raises:
            InputError: If the shapes of `newcomers` differ from those of the swarm.
        """
        newcomers = self._assign_root_nodes(injection.validate_candidates(newcomers, self.start))
        self._record_best(newcomers)
        if force:
            count = min(len(newcomers), len(self.walkers))
            best = newcomers.take(injection.sort_worst_first(newcomers)[::-1][:count])
            self.replace_walkers(injection.sort_worst_first(self.walkers)[:count], best)
            return count
        admitted_count = 0
        for index in range(len(newcomers)):
            indices = injection.run_tournament(
                self.walkers,
                newcomers.take([index]),
                self.distance,
                self._reward_exponents,
                self.distance_exponent,
                self.rng,
            )
            self.replace_walkers(indices, newcomers.take(np.full(len(indices), index)))
            admitted_count += min(len(indices), 1)
        return admitted_count

    def replace_walkers(self, indices: Array, walkers: Walkers) -> None:
        """Put `walkers`, whose paths the tree must have retained, at `indices`."""
        if len(indices):
            self.walkers = self.walkers.replaced(indices, walkers)

    def retain_walkers(self, mask: Array) -> None:
        """Remove the walkers outside `mask`."""
        self.walkers = self.walkers.where(mask)

    def mark_dead(self, mask: Array) -> None:
        """Mark the walkers in `mask` as dead, so that they are the first to be replaced."""
        self.walkers = replace(self.walkers, dead=self.walkers.dead | mask)

    def import_paths(self, walkers: Walkers, source: Tree) -> tuple[Walkers, Array]:
        """Copy the paths of another swarm's walkers from its tree.

        Returns:
            The walkers with their nodes in this tree, and all the new nodes.
        """
        leaves, new_nodes = self.tree.copy_paths(source, walkers.nodes)
        return self._attach_walkers(walkers, leaves), new_nodes

    def extend_start(self, action: Array) -> Array:
        """Record one step of `action`, a batch of one, from `start`. Return the new node."""
        return self.tree.add_nodes(self.start.nodes, action, np.ones(1, int))

    def set_start(self, start: Walkers) -> None:
        """Make the node of `start`, a batch of one, the root. Its ancestors can then be freed."""
        self.start = self._attach_walkers(start, start.nodes)
        self.tree.parents[start.nodes] = -1

    def path(self, walkers: Walkers | None = None, index: int = 0) -> Path:
        """Return the moves that led to `walkers[index]`, by default to `best`.

        Raises:
            InputError: If the swarm has no ancestry, or the walker's path is not in its tree.
        """
        walkers = (
            self.best if walkers is None else injection.validate_candidates(walkers, self.start)
        )
        if not (isinstance(index, Integral) and -len(walkers) <= index < len(walkers)):
            raise InputError(f"index must be an integer below {len(walkers)}, not {index!r:.100}.")
        walker = walkers.take([index])
        if not self.ancestry:
            raise InputError("This swarm keeps no paths: it was created with ancestry=False.")
        if injection.find_detached_walkers(walker, self.tree)[0]:
            raise InputError(
                "This walker is another swarm's, or its path has been pruned. To keep a path, "
                "store the walker in an fmc.Memory that is listed in swarm.memories."
            )
        return self.tree.trace_path(walker.nodes[0])

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Store the walkers, their ancestry, the generator, and the state of the parts.

        Raises:
            InputError: If `path` exists and `overwrite` is false, or a part cannot be stored.
        """
        swarm_state.save_swarm(self, path, overwrite)

    @classmethod
    def load(cls, path: PathLike, environment: Environment, **parts: Any) -> Self:
        """Return the swarm that `save` stored.

        Code is not stored, so pass the same `policy`, `distance`, `critic`, `selection` and `start`
        as `parts`, if the swarm had any. A part that takes a tree, such as `Omens`, may be given
        the tree of any swarm: it is rebound to the tree of the loaded swarm.

        Raises:
            InputError: If the file is damaged, or belongs to another environment or other parts.
        """
        swarm = cls(environment, 1, **parts)
        swarm_state.load_swarm(swarm, path)
        return swarm

    @property
    def simulated(self) -> int:
        """The simulator steps so far, including those that restored a state by replay."""
        return self.budget.spent

    @property
    def faults(self) -> int:
        """The moves so far that returned a NaN reward. Each counts as a death."""
        return self.budget.faults

    @property
    def replay_costs(self) -> Callable[[Array], Array] | None:
        """The environment's `replay_costs`, if restoring its states can cost steps."""
        environment: Any = self.environment
        return environment.replay_costs if self.spec.has_replay_costs else None

    @property
    def best(self) -> Walkers:
        """The highest-scoring walker so far that was alive or done, as a batch of one."""
        return self._best_batch.take([self._best_index])

    @property
    def n_walkers(self) -> int:
        """The size of the population. Setting it calls `resize`."""
        return len(self.walkers)

    @n_walkers.setter
    def n_walkers(self, n_walkers: int) -> None:
        self.resize(n_walkers)

    @property
    def reward_exponent(self) -> float | Sequence[float]:
        """α: one finite number, or one for each objective."""
        return self._reward_exponent

    @reward_exponent.setter
    def reward_exponent(self, exponent: float | Sequence[float]) -> None:
        objective_count = self.spec.objective_count
        exponents = np.asarray(exponent)
        is_finite = exponents.dtype.kind in "iuf" and np.isfinite(exponents).all()
        if exponents.size not in (1, objective_count) or not is_finite:
            raise InputError(
                "reward_exponent must be one finite number, or one for each of the "
                f"{objective_count} objectives, not {exponent!r}."
            )
        self._reward_exponent = exponent
        self._reward_exponents = np.zeros(objective_count + self.spec.tally_count)
        self._reward_exponents[:objective_count] = exponents

    def _assign_root_nodes(self, walkers: Walkers) -> Walkers:
        """Return `walkers` with a new root for each that has no path in the tree."""
        if not self.ancestry:
            return walkers
        detached = injection.find_detached_walkers(walkers, self.tree)
        if not detached.any():
            return replace(walkers, origin=self.tree.mark)
        if self.requires_paths:
            raise InputError(
                "This swarm plans an episode that must replay from the start, so it cannot take a "
                "Transition, another swarm's walker, or a walker whose path has been pruned. Keep "
                "its own walkers in an fmc.Memory that is listed in swarm.memories."
            )
        nodes = walkers.nodes.copy()
        # Allocating roots may prune, which must not free the paths of the other walkers.
        self.memories.append(Memory(attached=walkers.where(~detached)))
        nodes[detached] = self.tree.add_roots(int(detached.sum()))
        self.memories.pop()
        return self._attach_walkers(walkers, nodes)

    def _attach_walkers(self, walkers: Walkers, nodes: Array) -> Walkers:
        """Return `walkers` at `nodes`, which are their current nodes in the tree."""
        tree = self.tree
        return replace(walkers, nodes=nodes, origin=tree.mark, node_stamps=tree.stamps[nodes])

    def _record_best(self, walkers: Walkers) -> None:
        scores = walkers.scores
        index = kernels.find_best_index(scores, walkers.dead > walkers.done)  # dead and not done
        if index >= 0 and scores[index] > self.best_score:
            self._best_batch = walkers
            self._best_index = index
            self.best_score = float(scores[index])

    def _get_retained_nodes(self) -> Array:
        remembered = [nodes for memory in self.memories for nodes in memory.nodes()]
        best = self._best_batch.nodes[[self._best_index]]
        return np.concatenate(
            [self.start.nodes, self.walkers.nodes, self.moved.nodes, best, *remembered]
        )

    def _end_phase(self, phase: str) -> None:
        now = perf_counter()
        self.seconds[phase] += now - self._phase_start_time
        self._phase_start_time = now


def validate_selection_rule(selection: object) -> None:
    """Raise `InputError` unless `selection` is None or an instance of a `SelectionRule`."""
    if selection is None:
        return
    if isinstance(selection, type) or not isinstance(selection, SelectionRule):
        raise InputError(
            "selection must be an object with a select_ancestors method, such as "
            f"fmc.selection.FmcCloning(), not {selection!r:.100}."
        )
