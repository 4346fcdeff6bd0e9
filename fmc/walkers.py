"""The records that the engine passes around: transitions, the population and its selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fmc import kernels
from fmc.utils.types import Array


class Transition(NamedTuple):
    """The result of stepping a batch of states. Every array is `(batch, ...)`.

    Attributes:
        states: Opaque to the swarm: numbers, or an array of objects, which clones share.
        observations: `(batch, features)`: the input of distances and critics.
        rewards: `(batch,)`, or `(batch, objectives)` with the score first.
        dead: Where a walker must be replaced, as after a lost life. Default: nowhere.
        done: Where the episode has ended. Default: nowhere.
        steps: The steps taken, if an ending cut a repeat short. Default: the requested repeats.
    """

    states: Array
    observations: Array
    rewards: Array
    dead: Array | None = None
    done: Array | None = None
    steps: Array | None = None


def fill_defaults(transition: Transition, repeats: Array | None = None) -> Any:
    """Return `transition` with arrays in place of the optional fields that are None."""
    states, observations, rewards, dead, done, steps = transition
    return Transition(
        states,
        observations,
        rewards,
        np.zeros(len(states), bool) if dead is None else dead,
        np.zeros(len(states), bool) if done is None else done,
        repeats if steps is None else steps,
    )


class Selection(NamedTuple):
    """The diagnostics of one clone phase. Arrays but `sources` are indexed as `swarm.moved`.

    Attributes:
        distances: The distance from each walker to its companion.
        weights: The critic's weights; empty without a critic.
        reward_scores: relativize(cum_rewards)^α.
        distance_scores: relativize(distances)^β.
        virtual_rewards: The product of the weights and the two scores.
        clone_probs: The probability that each walker had of being replaced. For a rule that
            reports none, it is 1 where a walker has no offspring, and 0 elsewhere.
        sources: For each walker of the next population, the index of its ancestor. A rule may
            change the population's size. It is empty if the search restarted from other walkers.
        companions: The living walker to which each measured its distance, which may be itself.
        rivals: The walker with which each was compared, for a rule that compares pairs.
        rule: The class name of the `SelectionRule` that chose `sources`. Otherwise `"clone"` after
            `Swarm.clone`, `"restart"`, or `"unknown"` if it was read from a version 1 file.
    """

    distances: Array
    weights: Array
    reward_scores: Array
    distance_scores: Array
    virtual_rewards: Array
    clone_probs: Array
    sources: Array
    companions: Array | None
    rivals: Array | None
    rule: str

    @property
    def efficiency(self) -> float:
        """1 when the walkers are spread in proportion to their reward, and less otherwise."""
        return kernels.compute_efficiency(self.reward_scores, self.distance_scores)


@dataclass(slots=True, eq=False, repr=False)
class Walkers:
    """A batch of walkers, with one array per field. The arrays are never modified in place.

    Attributes:
        states: As the environment returned them.
        observations: `(n, features)`.
        cum_rewards: The sum of the rewards so far: `(n,)`, or `(n, objectives)`.
        times: The steps played since the root.
        nodes: Each walker's node in the swarm's tree, valid while the swarm retains the walker.
        dead: Where a walker must be replaced.
        done: Where the episode has ended.
        actions: The last action, or None if a walker has not acted yet.
        selection: The diagnostics of the last clone phase, or None if there has been none or the
            population has changed since.
        origin: The `mark` of the tree that `nodes` refer to, or 0 if it is unknown.
        node_stamps: The tree's stamp of each node, or one stamp for all; 0 if it is unknown. It
            shows whether a node has been freed since.
    """

    states: Array
    observations: Array
    cum_rewards: Array
    times: Array
    nodes: Array
    dead: Array
    done: Array
    actions: Array | None = None
    selection: Selection | None = None
    origin: int = 0
    node_stamps: Array | int = 0

    @classmethod
    def at(cls, start: Transition) -> Self:
        """Return walkers without ancestry, with `start.rewards` as their cumulative rewards."""
        states, observations, rewards, dead, done, _ = fill_defaults(start)
        return cls(
            states,
            observations,
            np.asarray(rewards, float),
            times=np.zeros(len(states), np.int64),
            nodes=np.full(len(states), -1),
            dead=dead,
            done=done,
        )

    @classmethod
    def join(cls, batches: Sequence[Walkers]) -> Self:
        """Return the concatenation of `batches`."""
        columns: Any = [
            None if any(part is None for part in parts) else np.concatenate(parts)
            for parts in zip(*(batch._get_columns() for batch in batches), strict=True)
        ]
        joined = cls(*columns)
        if len({batch.origin for batch in batches}) == 1:
            joined.origin = batches[0].origin
        stamps = [np.full(len(batch), batch.node_stamps) for batch in batches]
        joined.node_stamps = np.concatenate(stamps)
        return joined

    def take(self, indices: Array | Sequence[int]) -> Walkers:
        """Return the walkers at `indices`, which may repeat."""
        stamps = self.node_stamps
        return Walkers(
            self.states.take(indices, 0),
            self.observations.take(indices, 0),
            self.cum_rewards.take(indices, 0),
            self.times.take(indices),
            self.nodes.take(indices),
            self.dead.take(indices),
            self.done.take(indices),
            None if self.actions is None else self.actions.take(indices, 0),
            None,
            self.origin,
            stamps if isinstance(stamps, int) else stamps.take(indices),
        )

    def where(self, mask: Array) -> Walkers:
        """Return the walkers for which the boolean `mask` is true."""
        return self.take(np.flatnonzero(mask))

    def replaced(self, slots: Array, others: Walkers) -> Walkers:
        """Return a copy with `others` at the indices `slots`."""
        indices = np.arange(len(self))
        indices[slots] = len(self) + np.arange(len(others))
        return Walkers.join([self, others]).take(indices)

    def __repr__(self) -> str:
        scores = np.array2string(self.scores, precision=4, threshold=8, separator=", ")
        counts = f"{self.dead.sum()} dead, {self.done.sum()} done"
        return f"<{len(self):,} walkers: {counts}; scores {scores}>"

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def scores(self) -> Array:
        """`(n,)`: the first objective, which determines the best walker."""
        return self.cum_rewards if self.cum_rewards.ndim == 1 else self.cum_rewards[:, 0]

    @property
    def running(self) -> Array:
        """`(n,)`: where a walker is neither dead nor done."""
        return ~(self.dead | self.done)

    @property
    def distances(self) -> Array:
        """`selection.distances`, or zeros if `selection` is None."""
        return np.zeros(len(self)) if self.selection is None else self.selection.distances

    @property
    def clone_probs(self) -> Array:
        """`selection.clone_probs`, or zeros if `selection` is None."""
        return np.zeros(len(self)) if self.selection is None else self.selection.clone_probs

    def _get_columns(self) -> tuple[Array | None, ...]:
        return (
            self.states,
            self.observations,
            self.cum_rewards,
            self.times,
            self.nodes,
            self.dead,
            self.done,
            self.actions,
        )


class Candidates(NamedTuple):
    """The input of a `SelectionRule`: the walkers after their move, with `(n,)` scores.

    Attributes:
        walkers: The same as `swarm.moved`.
        virtual_rewards: The product of `reward_scores`, `distance_scores` and `weights`.
        must_clone: Where a walker is dead, or vetoed by a weight of 0 while another is not.
        elite_index: The best walker that need not clone, or -1 if elitism is off.
        reward_scores: relativize(cum_rewards)^α.
        distance_scores: relativize(distances)^β.
        weights: The critic's weights; empty without a critic.
        distances: The distance from each walker to its companion.
        companions: The index of each walker's companion.
        uniforms: `(2, n)` random numbers in [0, 1). They are drawn under every rule, so that
            rules can be compared on common random numbers.
    """

    walkers: Walkers
    virtual_rewards: Array
    must_clone: Array
    elite_index: int
    reward_scores: Array
    distance_scores: Array
    weights: Array
    distances: Array
    companions: Array
    uniforms: Array


class Ancestors(NamedTuple):
    """The result of a `SelectionRule`.

    Attributes:
        indices: For each walker of the next population, the index of the candidate to copy.
        clone_probs: `(n,)`: the probability that each candidate had of being replaced, if known.
        rivals: `(n,)`: the candidate with which each was compared, if the rule compares pairs.
    """

    indices: Array
    clone_probs: Array | None = None
    rivals: Array | None = None
