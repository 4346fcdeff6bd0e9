"""The monitor of the swarm search of `plan`, in any environment."""

from collections.abc import Callable, Sequence
from typing import Any

from fmc.budget import UNLIMITED
from fmc.critics import Novelty
from fmc.envs.resolve import resolve_environment
from fmc.planning.options import EngineOptions
from fmc.planning.swarm_search.automatic_cells import AutomaticCells
from fmc.planning.swarm_search.cell_archive import CellArchive, Cells
from fmc.planning.swarm_search.search import SwarmSearch
from fmc.protocols import Critic
from fmc.utils.types import Seed
from fmc.utils.validation import resolve_rng
from fmc.viz.charts import Chart, ChartData
from fmc.viz.dashboard.cell_map import CELL_CHART, EMPTY_CELL_MAP, compute_cell_map
from fmc.viz.dashboard.monitor import Monitor

_WALKER_COUNT = 64


class PlanMonitor(Monitor):
    """Steps a `SwarmSearch`. If its cells are the user's, it adds a chart of their visits."""

    max_walkers = 2000

    def __init__(self, search: SwarmSearch, labels: Sequence[str] | None = None) -> None:
        self.search = search
        self._archive = _get_custom_archive(search)
        super().__init__(search.swarm, labels)

    @property
    def charts(self) -> dict[str, Chart]:
        """The available charts, by name."""
        charts = super().charts
        return charts if self._archive is None else charts | {"cells": CELL_CHART}

    def compute_chart_data(self) -> dict[str, ChartData]:
        """Return the current data of each of `charts`."""
        data = super().compute_chart_data()
        archive = self._archive
        if archive is None:
            return data
        if archive.walkers is None:
            return data | {"cells": EMPTY_CELL_MAP}
        cells = archive.compute_cell_rows(archive.walkers.observations)
        return data | {"cells": compute_cell_map(cells, archive.visit_counts)}

    def resize(self, n_walkers: int) -> None:
        """Set the population size, and keep the search from adapting it."""
        super().resize(n_walkers)
        self.search.schedule.fixed_size = n_walkers

    def set_critic(self, name: str) -> None:
        """Replace the novelty factor of the search's built-in critic."""
        self.search.critic.novelty = self.critic_factories[name]()

    def _create_critic_factories(self) -> dict[str, Callable[[], Critic | None]]:
        return {"novelty": Novelty, "none": lambda: None}

    def _step_search(self) -> bool:
        return self.search.step()


def create_plan_monitor(
    env: Any, labels: Sequence[str] | None, cells: Cells | None, rng: Seed
) -> PlanMonitor:
    """Return a monitor of one episode of `env`, with a fixed population size and no budget."""
    rng = resolve_rng(rng)
    environment, spec = resolve_environment(env, None, rng)
    options = EngineOptions(n_walkers=_WALKER_COUNT)
    search = SwarmSearch(
        environment, spec, UNLIMITED, spec.episode_limit, rng, options, cells=cells
    )
    return PlanMonitor(search, labels)


def _get_custom_archive(search: SwarmSearch) -> CellArchive | None:
    """Return the archive, unless its cells are automatic: their meaning changes during a search."""
    if search.go_explore is None or isinstance(search.go_explore.archive.cells, AutomaticCells):
        return None
    return search.go_explore.archive
