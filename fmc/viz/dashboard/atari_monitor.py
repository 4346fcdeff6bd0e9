"""The monitor of the search of `plan` on an Atari game."""

from collections import deque

import numpy as np

from fmc.budget import UNLIMITED
from fmc.envs.atari.environment import Atari
from fmc.memory import Memory
from fmc.parallel import Parallel
from fmc.planning.swarm_search.cell_archive import Cells
from fmc.planning.swarm_search.search import SwarmSearch
from fmc.spec import describe_environment
from fmc.utils.types import Array, Seed
from fmc.viz.charts import Chart, ChartData, Mark
from fmc.viz.dashboard.keyframes import KeyframeCache
from fmc.viz.dashboard.metrics import Units
from fmc.viz.dashboard.plan_monitor import PlanMonitor
from fmc.walkers import Walkers

_RETAINED_FRAME_COUNT = 8
_THUMBNAIL_ROWS = 2
_THUMBNAIL_COLUMNS = 3
_THUMBNAIL_ROW_STRIDE = 2
_THUMBNAIL_BORDER = ((0, 0), (1, 1), (2, 2), (0, 0))
_RAM_ROWS = 8
_RAM_COLUMNS = 16

_NO_AXES = {"xaxis": None, "yaxis": None, "show_frame": False}
_RAM_STYLE = {
    "cmap": "Blues",
    "clim": (0, 1),
    "colorbar": True,
    "colorbar_opts": {"width": 10},
    "clabel": "fraction",
}
_RAM_TICKS = {"yticks": [(row + 0.5, str(_RAM_COLUMNS * row)) for row in range(_RAM_ROWS)]}
_CHARTS = {
    "screen": Chart("Best or selected state", "", "", [Mark("rgb", {})], _NO_AXES),
    "screens": Chart("Other walkers", "", "", [Mark("rgb", {})], _NO_AXES),
    "ram": Chart("RAM diff to best", "offset", "address", [Mark("image", _RAM_STYLE)], _RAM_TICKS),
}


class AtariMonitor(PlanMonitor):
    """Shows screens and RAM, and implements `PathPlayback`.

    The search's emulator runs in a worker process, so that drawing does not slow it down. A second
    emulator in this process renders the screens and replays paths.
    """

    units = Units(cost_name="frames simulated")
    min_step_seconds = 0.0
    min_frame_seconds = 0.5
    max_walkers = 256

    def __init__(self, env_id: str, cells: Cells | None = None, rng: Seed = None) -> None:
        self._game = Atari(env_id, autofire=True)
        self._worker = Parallel(self._game, workers=1)
        spec = describe_environment(self._worker)
        super().__init__(SwarmSearch(self._worker, spec, UNLIMITED, None, rng, cells=cells))
        self._keyframes = KeyframeCache(self.swarm, self._game)
        self._path_fraction = 1.0
        self._selected = Memory()
        # The browser may still show the ancestry of a recent frame, so its nodes must stay valid.
        self._recent_populations: deque[Walkers] = deque(maxlen=_RETAINED_FRAME_COUNT)
        self._displayed = Memory()
        self.swarm.memories += [self._selected, self._displayed]

    def select_node(self, node: int) -> None:
        """Select the state at `node`, unless the node has been pruned."""
        if self.swarm.tree.get_retained_mask()[node]:
            self._selected["walker"] = self._keyframes.restore_walker(node)

    def seek_best_path(self, fraction: float) -> None:
        """Select the state at `fraction`, from 0 to 1, of the best walker's path."""
        self._path_fraction = fraction
        self._selected.clear()

    def inject_selected(self) -> None:
        """Replace the worst walker with the selected state."""
        self.swarm.inject(self._get_selected_walker(), force=True)

    def format_status(self) -> str:
        """Return the status line, with the frame number of the selected state."""
        frame_number = self._get_selected_walker().times[0]
        return f"{super().format_status()} · screen at frame {frame_number:,}"

    def close(self) -> None:
        """Stop the search's worker process."""
        self._worker.close()

    def _create_state_charts(self) -> dict[str, Chart]:
        return _CHARTS

    def _compute_state_data(self) -> dict[str, ChartData]:
        moved = self.swarm.moved
        best = self._get_best_walker()
        self._recent_populations.append(moved)
        self._displayed.update(enumerate(self._recent_populations))
        self._keyframes.add_ancestor(self._recent_populations[0], best)
        screen = self._game.screen(self._get_selected_walker().states[0])
        differing_fractions = (moved.observations != best.observations).mean(axis=0)
        ram_bounds = (-0.5, 0, _RAM_COLUMNS - 0.5, _RAM_ROWS)
        return {
            "screen": _create_rgb_data(screen, row_height=1),
            "screens": _create_rgb_data(self._render_thumbnails(moved), _THUMBNAIL_ROW_STRIDE),
            "ram": [(differing_fractions.reshape(_RAM_ROWS, _RAM_COLUMNS), ram_bounds)],
        }

    def _render_thumbnails(self, walkers: Walkers) -> Array:
        """Return one image with a grid of the screens of evenly spaced walkers."""
        indices = np.linspace(0, len(walkers) - 1, _THUMBNAIL_ROWS * _THUMBNAIL_COLUMNS).astype(int)
        screens = np.array([self._game.screen(state) for state in walkers.states[indices]])
        tiles = np.pad(screens[:, ::_THUMBNAIL_ROW_STRIDE], _THUMBNAIL_BORDER, constant_values=255)
        return np.vstack([np.hstack(list(row)) for row in np.split(tiles, _THUMBNAIL_ROWS)])

    def _get_best_walker(self) -> Walkers:
        """Return the best walker of the current population, which may not be `swarm.best`."""
        return self.swarm.walkers.take([int(self.swarm.walkers.scores.argmax())])

    def _get_selected_walker(self) -> Walkers:
        if self._selected:
            return self._selected["walker"]
        best = self._get_best_walker()
        if self._path_fraction == 1:
            return best
        lineage = self.swarm.tree.trace_lineage(best.nodes[0])
        node = lineage[round(self._path_fraction * (len(lineage) - 1))]
        return self._keyframes.restore_walker(node)


def _create_rgb_data(pixels: Array, row_height: int) -> ChartData:
    height, width, _ = pixels.shape
    return [(pixels[::-1], (0, 0, width, height * row_height))]
