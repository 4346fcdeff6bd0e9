"""Fit the NIST StRD nonlinear regression problems from both starts, without bounds.

Usage: python benchmarks/nist.py DIRECTORY

DIRECTORY holds the 27 `.dat` files of NIST's Statistical Reference Datasets. A run is solved if it
reaches the certified residual sum of squares to a relative error of 1e-6.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from numpy import arctan, cos, exp, pi, sin
from numpy.polynomial.polynomial import polyval

import fmc

RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-20
"""The certified sum of Lanczos1, 1.4e-25, is at the level of the rounding errors."""


def predict_rational(b, x):
    numerator_size = len(b) // 2 + 1
    return polyval(x, b[:numerator_size]) / (1 + x * polyval(x, b[numerator_size:]))


def predict_enso(b, x):
    cycles = [(12, b[1], b[2]), b[3:6], b[6:9]]
    return b[0] + sum(c * cos(2 * pi * x / t) + s * sin(2 * pi * x / t) for t, c, s in cycles)


def predict_gauss(b, x):
    peaks = sum(
        height * exp(-(((x - mean) / width) ** 2)) for height, mean, width in (b[2:5], b[5:])
    )
    return b[0] * exp(-b[1] * x) + peaks


MODELS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": lambda b, x: b[0] * (1 - exp(-b[1] * x)),
    "Chwirut": lambda b, x: exp(-b[0] * x) / (b[1] + b[2] * x),
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": predict_enso,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss": predict_gauss,
    "Hahn1": predict_rational,
    "Kirby2": predict_rational,
    "Lanczos": lambda b, x: b[::2] @ exp(-np.outer(b[1::2], x)),
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": lambda b, x: b[0] * (1 - exp(-b[1] * x)),
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x1, x2: b[0] - b[1] * x1 * exp(-b[2] * x2),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
    "Thurber": predict_rational,
}
"""The model of each file whose name starts with the key."""


def read_problem(path):
    """Return the residual sum of squares as a function, the two starts and the certified sum."""
    text = path.read_text()
    starts = np.array(re.findall(r"^\s*b\d+\s*=\s*(\S+)\s+(\S+)", text, re.MULTILINE), float).T
    certified_sum = float(re.search(r"Residual Sum of Squares:\s*(\S+)", text)[1])
    y, *predictors = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:]).T
    if path.stem == "Nelson":
        y = np.log(y)
    model = next(model for name, model in MODELS.items() if path.stem.startswith(name))

    def compute_residual_sum(b):
        with np.errstate(all="ignore"):
            residuals = y - model(b, *predictors)
            return residuals @ residuals

    return compute_residual_sum, starts, certified_sum


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--max-evals", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    paths = sorted(arguments.directory.glob("*.dat"))
    if not paths:
        parser.error(f"{arguments.directory} has no .dat files")
    solved_count = 0
    for path in paths:
        objective, starts, certified_sum = read_problem(path)
        target = certified_sum * (1 + RELATIVE_TOLERANCE) + ABSOLUTE_TOLERANCE
        for number, x0 in enumerate(starts, 1):
            result = fmc.minimize(
                objective, x0, max_evals=arguments.max_evals, target=target, rng=arguments.seed
            )
            outcome = f"failed at {result.fun:.6g}, certified {certified_sum:.6g}"
            if result.fun <= target:
                solved_count += 1
                outcome = "solved"
            print(f"{path.stem:9} start {number} {result.nfev:7,} evaluations, {outcome}")
    print(f"Solved {solved_count} of {2 * len(paths)}.")


if __name__ == "__main__":
    main()
