"""Plan SameGame, a standard benchmark of Monte Carlo tree search, from one step function.

A move removes a connected group of n ≥ 2 tiles of one color, for (n − 2)² points. The tiles above
fall, and empty columns are removed. A board is a tuple of columns, each listed from the bottom.
"""

from functools import lru_cache

import numpy as np

import fmc

BOARD_SIZE = 8
COLOR_COUNT = 4
MAX_MOVES = BOARD_SIZE**2 // 2


def create_board(seed):
    colors = np.random.default_rng(seed).integers(COLOR_COUNT, size=(BOARD_SIZE, BOARD_SIZE))
    return tuple(map(tuple, colors.tolist()))


@lru_cache(4096)
def find_groups(board):
    """Return a dict from one tile of each removable group to the set of all its tiles."""
    unvisited = {(x, y): color for x, column in enumerate(board) for y, color in enumerate(column)}
    groups = {}
    while unvisited:
        tile, color = unvisited.popitem()
        group = [tile]
        for x, y in group:  # a flood fill: `group` grows during the loop
            for neighbor in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)):
                if unvisited.get(neighbor) == color:
                    del unvisited[neighbor]
                    group.append(neighbor)
        if len(group) > 1:
            groups[tile] = set(group)
    return groups


def list_legal_actions(board):
    return list(find_groups(board))


def step(board, tile):
    """Remove the group of `tile`. `done` is false: a board with no legal action ends the game."""
    removed = find_groups(board)[tile]
    columns = (
        tuple(color for y, color in enumerate(column) if (x, y) not in removed)
        for x, column in enumerate(board)
    )
    next_board = tuple(column for column in columns if column)
    return next_board, (len(removed) - 2) ** 2, False


def encode_board(board):
    """Return the observation: an array of colors, with −1 where there is no tile."""
    colors = np.full((BOARD_SIZE, BOARD_SIZE), -1)
    for x, column in enumerate(board):
        colors[x, : len(column)] = column
    return colors


def create_simulator(seed):
    return fmc.Simulator(step, create_board(seed), actions=list_legal_actions, observe=encode_board)


if __name__ == "__main__":
    episode = fmc.plan(create_simulator(0), horizon=MAX_MOVES, budget=10_000, rng=0)
    print(f"{episode.score:.0f} points by removing", *episode.actions)
