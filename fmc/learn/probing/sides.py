"""The player symmetry of a two-player game, from which contrast pairs are built."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fmc.utils.types import Array

_RAM_SHAPE = (128,)
_HALF_BYTE_RANGE = 128
# Addresses in Pong's RAM. The two player lists hold the same variables in the same order.
_BALL_X = 49
_BALL_X_VELOCITY = 58
_OPPONENT_ADDRESSES = [50, 21, 13]
_PLAYER_ADDRESSES = [51, 60, 14]


class Sides(NamedTuple):
    """The functions with which `probe_layers` builds the pairs for `contrast_probe`.

    Attributes:
        mirror: Maps a batch of observations to the same states from the opponent's perspective.
        groups: Maps a batch of observations to `(batch,)` labels of a confounder to remove.
    """

    mirror: Callable[[Array], Array]
    groups: Callable[[Array], Array] | None = None


def find_builtin_sides(env_id: str | None, observation_shape: tuple[int, ...]) -> Sides | None:
    """Return `PONG_SIDES` for RAM observations of Pong, and `None` otherwise."""
    is_pong_ram = "Pong" in (env_id or "") and observation_shape == _RAM_SHAPE
    return PONG_SIDES if is_pong_ram else None


def _mirror_pong_ram(ram: Array) -> Array:
    mirrored = np.array(ram, np.uint8)
    ball_addresses = [_BALL_X, _BALL_X_VELOCITY]
    mirrored[:, ball_addresses] = -mirrored[:, ball_addresses]  # negation modulo 256
    swapped = mirrored[:, _PLAYER_ADDRESSES + _OPPONENT_ADDRESSES]
    mirrored[:, _OPPONENT_ADDRESSES + _PLAYER_ADDRESSES] = swapped
    return mirrored


def _classify_pong_ball(ram: Array) -> Array:
    """Return a label from 0 to 3 for the ball's direction and its half of the court."""
    direction = ram[:, _BALL_X_VELOCITY].astype(int) // _HALF_BYTE_RANGE
    court_half = ram[:, _BALL_X].astype(int) // _HALF_BYTE_RANGE
    return 2 * direction + court_half


PONG_SIDES = Sides(_mirror_pong_ram, _classify_pong_ball)
