"""Tune a scikit-learn pipeline: one integer, and two parameters on a log scale."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fmc

images, digits = (array[:400] for array in load_digits(return_X_y=True))


def compute_error_rate(x):
    pipeline = make_pipeline(PCA(int(x[0]), random_state=0), SVC(C=x[1], gamma=x[2]))
    return 1 - cross_val_score(pipeline, images, digits, cv=3).mean()


result = fmc.minimize(
    compute_error_rate,
    bounds=[(2, 40), (1e-2, 1e3), (1e-6, 1)],
    integrality=[True, False, False],
    log_scale=[False, True, True],
    max_evals=60,
    rng=0,
)
print("components {:.0f}, C {:.3g}, gamma {:.3g}:".format(*result.x), f"{result.fun:.1%} error")
assert result.fun < 0.1
