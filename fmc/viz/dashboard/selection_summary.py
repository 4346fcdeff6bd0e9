"""What the charts show of the last clone phase, for any selection rule."""

from typing import NamedTuple

import numpy as np

from fmc.utils.types import Array
from fmc.walkers import Walkers


class SelectionSummary(NamedTuple):
    """The outcome of a clone phase. All indices refer to `swarm.moved`.

    Attributes:
        replaced: The walkers that cloned a rival. It is empty unless the rule compares pairs,
            because other rules do not assign a replacement to a particular walker.
        replacements: The walker that each of `replaced` cloned.
        discarded: The walkers without offspring, which are all of them after a restart.
        cloned_fraction: The fraction of the next population that cloned a rival or, if the rule
            does not compare pairs, that is an additional copy of its ancestor.
    """

    replaced: Array
    replacements: Array
    discarded: Array
    cloned_fraction: float


def summarize_selection(moved: Walkers) -> SelectionSummary:
    """Summarize `moved.selection`. Before the first step, the arrays are empty."""
    no_indices = np.empty(0, int)
    if moved.selection is None:
        return SelectionSummary(no_indices, no_indices, no_indices, 0.0)
    sources = moved.selection.sources
    discarded = np.flatnonzero(np.bincount(sources, minlength=len(moved)) == 0)
    if moved.selection.rivals is not None and len(sources) == len(moved):
        replaced = np.flatnonzero(sources != np.arange(len(moved)))
        return SelectionSummary(replaced, sources[replaced], discarded, len(replaced) / len(moved))
    copy_count = len(sources) - (len(moved) - len(discarded))
    return SelectionSummary(no_indices, no_indices, discarded, copy_count / max(len(sources), 1))
