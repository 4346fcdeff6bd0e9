"""Explore Montezuma's Revenge with a Go-Explore cell function based on the game's RAM layout.

python montezuma.py 5000000 --workers 2   plans with a budget of that many frames
python montezuma.py watch                 shows the visited cells in the dashboard
"""

import argparse

import numpy as np

import fmc

# Addresses in RAM.
ROOM = 3
PLAYER_X = 42
PLAYER_Y = 43
DEATH_TIMER = 55
LEVEL = 57
INVENTORY = 65
ROOM_ITEMS = 66

# The rooms form a pyramid. From the top, its floors have 3, 5, 7 and 9 rooms.
FIRST_ROOM_BY_FLOOR = np.array([0, 3, 8, 15])
BOTTOM_FLOOR = 3

# Each room is a grid of cells. The strides leave a gap between rooms on the dashboard's map.
CELL_WIDTH = 8
CELL_HEIGHT = 16
MIN_PLAYER_Y = 128
MAX_CELL_ROW = 7
ROOM_STRIDE_X = 21
ROOM_STRIDE_Y = 9


def compute_cells(ram):
    """Map `(batch, 128)` bytes of RAM to rows of level, inventory, room items, x and y.

    The dashboard plots the last two columns. A row of NaN excludes a dying player from the archive.
    """
    ram = ram.astype(float)
    floor = np.searchsorted(FIRST_ROOM_BY_FLOOR, ram[:, ROOM], "right") - 1
    floors_below = BOTTOM_FLOOR - floor
    room_column = ram[:, ROOM] - FIRST_ROOM_BY_FLOOR[floor] + floors_below
    cell_row = np.clip((ram[:, PLAYER_Y] - MIN_PLAYER_Y) // CELL_HEIGHT, 0, MAX_CELL_ROW)
    x = ROOM_STRIDE_X * room_column + ram[:, PLAYER_X] // CELL_WIDTH
    y = ROOM_STRIDE_Y * floors_below + cell_row
    rows = np.column_stack([ram[:, [LEVEL, INVENTORY, ROOM_ITEMS]], x, y])
    rows[ram[:, DEATH_TIMER] > 0] = np.nan
    return rows


def parse_budget(text):
    return text if text == "watch" else int(text)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "budget", nargs="?", type=parse_budget, default=8000, help='frames, or "watch"'
    )
    parser.add_argument("--workers", type=int, default=1, help="processes for planning")
    options = parser.parse_args()
    if options.budget == "watch":
        fmc.viz.serve("MontezumaRevenge", cells=compute_cells)
        return
    episode = fmc.plan(
        "MontezumaRevenge",
        budget=options.budget,
        cells=compute_cells,
        rng=0,
        workers=options.workers,
    )
    print(f"{episode.score:,.0f} points from {episode.simulated:,} simulated frames")


if __name__ == "__main__":
    main()
