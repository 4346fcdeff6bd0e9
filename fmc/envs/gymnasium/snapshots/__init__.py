"""Strategies that save and restore the state of a Gymnasium environment."""

from fmc.envs.gymnasium.snapshots.attributes import AttributeSnapshots
from fmc.envs.gymnasium.snapshots.base import Snapshots
from fmc.envs.gymnasium.snapshots.custom import CustomSnapshots
from fmc.envs.gymnasium.snapshots.history import ReplaySnapshots

__all__ = ["AttributeSnapshots", "CustomSnapshots", "ReplaySnapshots", "Snapshots"]
