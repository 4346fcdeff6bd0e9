"""The island model: independent swarm searches with periodic migration of their best walkers.

A worker receives a whole search for each epoch and returns it. Workers therefore hold no state, and
the result does not depend on where an island ran.
"""

import pickle
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from time import perf_counter

import cloudpickle
import numpy as np

from fmc import kernels
from fmc.parallel.workers import Workers, create_pool
from fmc.planning.episode_search import PackedState, Progress, SearchResult
from fmc.planning.swarm_search.search import SearchPhase, SwarmSearch
from fmc.protocols import Environment
from fmc.walkers import Walkers

MAX_ISLANDS = 256
_EPOCH_MOVES = 64  # over fewer, differences between islands are mostly noise in reward timing
_MAX_EPOCH_OVERRUN = 1.25  # limits how long an island that backtracks delays the others
_EMIGRANT_DIVISOR = 3  # at most a third of an island emigrates


class IslandSearch:
    """An `EpisodeSearch` over several `SwarmSearch` islands in one environment."""

    def __init__(self, searches: Sequence[SwarmSearch], workers: Workers) -> None:
        self._environment = searches[0].swarm.environment
        self._workers = workers
        # Each island gets its own copy of the user's parts.
        self.searches = [
            deserialize_island(serialize_island(search), self._environment) for search in searches
        ]

    def __iter__(self) -> Generator[Progress]:
        start_time = perf_counter()
        searches = self.searches
        budget = sum(search.swarm.budget.limit for search in searches)
        run_epoch = partial(_run_epoch, self._environment)
        with ExitStack() as stack:
            if pool := create_pool(run_epoch, self._workers, len(searches)):
                stack.enter_context(closing(pool))
            while indices := self._get_active_indices():
                jobs = [(serialize_island(searches[index]),) for index in indices]
                results = pool.map(jobs) if pool else [run_epoch(*job) for job in jobs]
                for index, data in zip(indices, results, strict=True):
                    searches[index] = deserialize_island(data, self._environment)
                _migrate_walkers([searches[index] for index in self._get_active_indices()])
                simulated = sum(search.swarm.simulated for search in searches)
                yield max(searches, key=_rank_result).get_progress(simulated, budget, start_time)

    def get_result(self) -> SearchResult:
        return (
            max(self.searches, key=_rank_result)
            .get_result()
            ._replace(
                simulated=sum(search.swarm.simulated for search in self.searches),
                faults=sum(search.swarm.faults for search in self.searches),
            )
        )

    def pack_states(self) -> list[PackedState]:
        return [state for search in self.searches for state in search.pack_states()]

    def unpack_states(self, states: Sequence[PackedState]) -> None:
        for search, state in zip(self.searches, states, strict=True):
            search.unpack_states([state])

    def _get_active_indices(self) -> list[int]:
        phases = (search.phase for search in self.searches)
        return [index for index, phase in enumerate(phases) if phase is not SearchPhase.FINISHED]


def serialize_island(search: SwarmSearch) -> bytes:
    """Pickle `search` without its environment, which is slow to build and which each side has."""
    environment = search.swarm.environment
    del search.swarm.environment
    try:
        return cloudpickle.dumps(search)
    finally:
        search.swarm.environment = environment


def deserialize_island(data: bytes, environment: Environment) -> SwarmSearch:
    search: SwarmSearch = pickle.loads(data)
    search.swarm.environment = environment
    return search


def _run_epoch(environment: Environment, data: bytes) -> bytes:
    """Play to the next epoch boundary, where all islands stop so that their scores compare."""
    search = deserialize_island(data, environment)
    swarm = search.swarm
    length = _EPOCH_MOVES * swarm.spec.mean_action_repeat
    end_time = (_get_time(search) // length + 1) * length
    size = max(search.schedule.target_size, search.schedule.nominal_size)
    limit = swarm.simulated + _MAX_EPOCH_OVERRUN * length * size
    while swarm.simulated < limit and (move := search.propose()) is not None:
        if search.phase is SearchPhase.PLAYING:
            np.minimum(move.repeats, max(end_time - _get_time(search), 1), out=move.repeats)
        search.absorb(move, environment.step(*move))
        if search.phase is SearchPhase.PLAYING and _get_time(search) >= end_time:
            break
    return serialize_island(search)


def _migrate_walkers(searches: list[SwarmSearch]) -> None:
    """Give each playing island the best emigrants of another, if they are ahead of its own."""
    offers = [(search, walkers) for search in searches if (walkers := _select_emigrants(search))]
    for search in searches:
        accepted = [
            (source, walkers)
            for source, walkers in offers
            if source is not search and _accepts_walkers(search, walkers)
        ]
        if accepted:
            source, walkers = max(accepted, key=lambda offer: _rank_leader(offer[1]))
            search.import_walkers(walkers, source.swarm.tree)


def _select_emigrants(search: SwarmSearch) -> Walkers | None:
    """Return the best distinct running walkers, in descending order of score."""
    population = search.population
    _, copy_ranks = kernels.group_by_key(population.nodes)
    walkers = population.where(population.running & (copy_ranks == 0))
    order = np.argsort(-walkers.scores, kind="stable")[: 1 + len(population) // _EMIGRANT_DIVISOR]
    return walkers.take(order) if len(order) and walkers.actions is not None else None


def _accepts_walkers(search: SwarmSearch, walkers: Walkers) -> bool:
    """Accept a higher score at the same or a later step, or an equal score at a later step."""
    time = _get_time(search)
    is_ahead = _rank_leader(walkers) > (search.population.scores.max(), time)
    return search.phase is SearchPhase.PLAYING and walkers.times[0] >= time and is_ahead


def _rank_leader(walkers: Walkers) -> tuple[float, int]:
    return walkers.scores[0], walkers.times[0]


def _rank_result(search: SwarmSearch) -> tuple[bool, float]:
    """Where points can be lost, a whole episode ranks above any unfinished one."""
    best = search.get_best_walker()
    return bool(best.done[0] or not search.trend.loss_count), float(best.scores[0])


def _get_time(search: SwarmSearch) -> int:
    return int(search.population.times.max())
