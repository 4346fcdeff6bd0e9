"""The benchmarked solvers, as functions of the objective, dimension, budget and seed."""

import numpy as np
import scipy.optimize

import fmc


def create_bounds(dim):
    return [(-5.0, 5.0)] * dim


def sample_start(dim, seed):
    return np.random.default_rng(seed).uniform(-4, 4, dim)


def run_fmc(fun, dim, budget, seed, **options):
    fmc.minimize(fun, bounds=create_bounds(dim), max_evals=budget, rng=seed, **options)


def run_slsqp(fun, dim, budget, seed):
    options = {"ftol": 1e-13, "maxiter": budget}
    scipy.optimize.minimize(
        fun, sample_start(dim, seed), method="SLSQP", bounds=create_bounds(dim), options=options
    )


def run_dual_annealing(fun, dim, budget, seed):
    scipy.optimize.dual_annealing(fun, create_bounds(dim), maxfun=budget, rng=seed)


def run_differential_evolution(fun, dim, budget, seed):
    scipy.optimize.differential_evolution(fun, create_bounds(dim), tol=0, rng=seed)


def create_cma_options(seed):
    return {"seed": seed + 1, "verbose": -9}


def run_pycma(fun, dim, budget, seed, popsize=None):
    import cma

    rng = np.random.default_rng(seed)
    options = create_cma_options(seed) | ({"popsize": popsize} if popsize else {})
    schedule = {"incpopsize": 1} if popsize else {"bipop": True}
    cma.fmin2(fun, lambda: rng.uniform(-4, 4, dim), 2, options, restarts=9, **schedule)


def run_lq_cma(fun, dim, budget, seed):
    import cma

    rng = np.random.default_rng(seed)
    cma.fmin_lq_surr2(fun, lambda: rng.uniform(-4, 4, dim), 2, create_cma_options(seed), restarts=9)


def run_modcma(fun, dim, budget, seed):
    from modcma import c_maes

    c_maes.utils.set_seed(seed + 1)
    modules = c_maes.parameters.Modules()
    modules.active = True
    modules.restart_strategy = c_maes.options.RestartStrategy.BIPOP
    box = {"lb": np.full(dim, -5.0), "ub": np.full(dim, 5.0)}
    settings = c_maes.parameters.Settings(
        dim, modules, sigma0=2.0, budget=budget, x0=sample_start(dim, seed), **box
    )
    c_maes.ModularCMAES(c_maes.Parameters(settings)).run(fun)


SOLVERS = {
    "fmc": run_fmc,
    "slsqp": run_slsqp,
    "modcma": run_modcma,
    "pycma": run_pycma,
    "lq-cma": run_lq_cma,
    "dual-annealing": run_dual_annealing,
    "de": run_differential_evolution,
    "fmc-random-start": lambda *run: run_fmc(*run, x0=sample_start(run[1], run[3])),
    "fmc-batch32": lambda *run: run_fmc(*run, batch_size=32),
    "pycma-batch32": lambda *run: run_pycma(*run, popsize=32),
}


def get_solver(name):
    """Return a solver of `SOLVERS`, or for `fmc-no-PART`, fmc with that part disabled."""
    if name.startswith("fmc-no-"):
        return lambda *run: run_fmc(*run, without=[name.removeprefix("fmc-no-")])
    return SOLVERS[name]
