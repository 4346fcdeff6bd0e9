"""Minimization of a noisy objective's mean: CMA-ES with a growing population.

After each epoch, sequential halving (Karnin, Koren and Somekh, "Almost Optimal Exploration in
Multi-Armed Bandits", 2013) selects the recommendation among four candidates.
"""

from dataclasses import dataclass

import numpy as np

from fmc.optimize.solvers.cma_es import (
    MIN_POPULATION_SIZE,
    CmaEs,
    compute_default_population_size,
)
from fmc.optimize.solvers.context import Algorithm, Proposal, Solution, Solver, SolverContext
from fmc.utils.types import Array


@dataclass(frozen=True)
class NoisyCmaEsConfig:
    """The settings of `run_noisy_cma_es`.

    Attributes:
        population_factor: The initial population, relative to the default of CMA-ES.
        population_growth: The factor by which the population grows after each epoch.
        max_population_size: The limit on that growth.
        epoch_fraction: The evaluations of an epoch, relative to all earlier evaluations.
        min_epoch_populations: The least evaluations of an epoch, in populations.
        min_generations: The population is reduced so that an epoch fits this many generations.
        halving_fraction: The fraction of an epoch that is spent on sequential halving.
        restart_std: CMA-ES restarts at a random point once every standard deviation is smaller.
    """

    population_factor: float = 2
    population_growth: float = 1.4
    max_population_size: int = 2000
    epoch_fraction: float = 0.6
    min_epoch_populations: int = 15
    min_generations: int = 10
    halving_fraction: float = 0.15
    restart_std: float = 1e-12


DEFAULT_CONFIG = NoisyCmaEsConfig()


def run_noisy_cma_es(
    context: SolverContext, config: NoisyCmaEsConfig = DEFAULT_CONFIG
) -> Solver[None]:
    """Run epochs without end. The last epoch within `context.budget` ends exactly on it."""
    space = context.space
    target_size = config.population_factor * compute_default_population_size(space.dim)
    cma_es = CmaEs(space, context.best.point, use_surrogate=False)
    while True:
        remaining_budget = context.budget - context.evaluation_count
        epoch_budget = max(
            config.epoch_fraction * context.evaluation_count,
            config.min_epoch_populations * target_size,
        )
        is_last_epoch = 0 < remaining_budget < 2 * epoch_budget
        if is_last_epoch:
            epoch_budget = remaining_budget
        population_size = int(min(target_size, epoch_budget / config.min_generations))
        population_size = context.round_to_batches(max(population_size, MIN_POPULATION_SIZE))
        means = [cma_es.distribution.mean.copy()]
        for _ in range(int((1 - config.halving_fraction) * epoch_budget / population_size)):
            yield from cma_es.run_generation(population_size, context.rng)
            means.append(cma_es.distribution.mean.copy())

        # The mean fluctuates with the noise, so its time average is usually the best candidate.
        candidates = [
            np.mean(means[len(means) // 2 :], axis=0),
            means[-1],
            context.best.point,
            space.start if context.recommendation is None else context.recommendation.point,
        ]
        if is_last_epoch:
            halving_budget = context.budget - context.evaluation_count
        else:
            halving_budget = config.halving_fraction * epoch_budget
        yield from run_sequential_halving(
            context, space.clip_points(np.array(candidates)), int(halving_budget)
        )
        target_size = min(config.population_growth * target_size, config.max_population_size)
        if cma_es.standard_deviations.max() < config.restart_std:
            cma_es = CmaEs(space, space.sample(1, context.rng)[0], use_surrogate=False)


def run_sequential_halving(context: SolverContext, candidates: Array, budget: int) -> Solver[None]:
    """Set `context.recommendation` to the best of `candidates`, in about `budget` evaluations.

    The winner's mean is estimated from a last round of new samples, so it has no selection bias.
    Failed evaluations are left out of the means, and a candidate with no other ranks last.
    """
    totals = np.zeros(len(candidates))
    sample_counts = np.zeros(len(candidates), int)
    while True:
        remaining_rounds = len(candidates).bit_length()
        repeats = max(budget // (len(candidates) * remaining_rounds), 1)
        budget -= repeats * len(candidates)
        points = candidates.repeat(repeats, axis=0)
        evaluations = yield Proposal(Algorithm.SEQUENTIAL_HALVING, points)
        merits = evaluations.merits.reshape(len(candidates), repeats)
        finite_mask = np.isfinite(merits)
        if len(candidates) == 1:
            if finite_mask.any():
                context.recommendation = Solution(candidates[0], float(merits[finite_mask].mean()))
            return
        totals = totals + np.where(finite_mask, merits, 0).sum(axis=1)
        sample_counts = sample_counts + np.count_nonzero(finite_mask, axis=1)
        means = np.where(sample_counts > 0, totals / np.maximum(sample_counts, 1), np.inf)
        survivors = means.argsort(kind="stable")[: len(candidates) // 2]
        candidates = candidates[survivors]
        totals = totals[survivors]
        sample_counts = sample_counts[survivors]
        if context.recommendation is None or context.recommendation.merit == np.inf:
            context.recommendation = Solution(candidates[0], float(means[survivors[0]]))
