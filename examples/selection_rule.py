"""Replace the clone phase with tournament selection, and plan with it."""

import numpy as np

import fmc
from fmc.selection import Ancestors


class TournamentSelection:
    """Each offspring copies the highest virtual reward among `size` random survivors."""

    def __init__(self, size=3):
        self.size = size

    def select_ancestors(self, candidates, rng):
        count = len(candidates.walkers)
        survivors = np.flatnonzero(~candidates.must_clone)
        entrants = rng.choice(survivors, (count, self.size))
        winners = candidates.virtual_rewards[entrants].argmax(axis=1)
        return Ancestors(entrants[np.arange(count), winners])


episode = fmc.plan("CartPole-v1", horizon=200, selection=TournamentSelection(), rng=0)
print(f"Score {episode.score:.0f} with algorithm {episode.algorithm!r}")
assert episode.score >= 150
