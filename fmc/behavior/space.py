"""Behavior supervectors: the means of one Gaussian mixture, adapted to the states of each run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform

from fmc.behavior.background_model import BackgroundModel, fit_background_model
from fmc.behavior.runs import Runs, label_runs, validate_feature_count, validate_states
from fmc.storage.archive import read_archive, write_archive
from fmc.storage.checkpoint import compute_checksum
from fmc.storage.serialization import DeclaredState, validate_keys
from fmc.utils.data_validation import validate_array
from fmc.utils.types import Array, PathLike, Seed
from fmc.utils.validation import InputError, resolve_rng, validate_positive_int

FORMAT_NAME = "behavior space"
FORMAT_VERSION = 1
MAX_COMPONENTS = 1024


@dataclass(frozen=True)
class Supervectors:
    """The descriptions of several runs. Indexing selects runs, and `numpy.asarray` flattens each.

    Attributes:
        means: `(runs, components, features)` adapted means.
        fit: The checksum of the mixture. Supervectors of different fits are not comparable.
    """

    means: Array
    fit: str

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.means[index].reshape(-1, *self.means.shape[1:]), self.fit)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.means.reshape(len(self), -1), dtype, copy=copy)


class BehaviorSpace(DeclaredState):
    """Measures how runs differ by the states that they visit, with behavior supervectors.

    One Gaussian mixture is fitted to the states of all runs. The supervector of a run is the
    maximum a posteriori (MAP) adaptation of the mixture's means to that run's states. See
    Kanervisto, Kinnunen and Hautamäki, "General Characterization of Agents by States they Visit"
    (2021).

    Args:
        components: The number of Gaussians. With one, only the means of the runs are compared.
        rng: A seed or a generator.

    Raises:
        InputError: If `components` is not an integer from 1 to 1,024.
    """

    state_attributes = ("components", "_rng", "_mixture")

    def __init__(self, components: int = 64, rng: Seed = None) -> None:
        self.components = validate_positive_int("components", components, MAX_COMPONENTS)
        self._rng = resolve_rng(rng)
        self._mixture: BackgroundModel | None = None

    @property
    def mixture(self) -> BackgroundModel:
        """The fitted mixture: `center`, `scale`, `weights`, `means` and `variances`."""
        if self._mixture is None:
            raise InputError("This BehaviorSpace has no mixture yet: call fit(runs) first.")
        return self._mixture

    def fit(self, runs: Runs) -> Self:
        """Fit the mixture to the states of all runs.

        Args:
            runs: Arrays of shape `(steps, features)`: a list, or a dict whose keys label errors.

        Returns:
            This space.

        Raises:
            InputError: If a run is empty or not finite, the feature counts differ, or there are
                fewer states than components.
        """
        labeled_states = [(label, validate_states(label, run)) for label, run in label_runs(runs)]
        first_label, first_states = labeled_states[0]
        for label, states in labeled_states:
            validate_feature_count(label, states, first_states.shape[1], first_label)
        arrays = [states for _, states in labeled_states]
        self._mixture = fit_background_model(arrays, self.components, self._rng)
        return self

    def supervectors(self, runs: Runs | Supervectors) -> Supervectors:
        """Compute the supervector of each run.

        Args:
            runs: As for `fit`. Supervectors of this fit may replace any of them, or all.

        Returns:
            The supervectors, which the other methods accept in place of the runs.

        Raises:
            InputError: If the space is not fitted, a run is invalid, or supervectors belong to a
                different fit.
        """
        return self._compute_supervectors(runs, "runs")

    def _compute_supervectors(self, runs: Runs | Supervectors, name: str) -> Supervectors:
        mixture = self.mixture
        checksum = compute_checksum(*mixture)
        means = []
        for label, run in label_runs([runs] if isinstance(runs, Supervectors) else runs, name):
            if not isinstance(run, Supervectors):
                states = validate_states(label, run)
                self._validate_feature_count(label, states)
                means.append(mixture.adapt_means(*mixture.compute_statistics(states))[None])
            elif run.fit == checksum:
                means.append(run.means)
            else:
                raise InputError(
                    f"The supervectors given as {label} come from a different fit. Compute them "
                    "again from the states, with this BehaviorSpace."
                )
        return Supervectors(np.concatenate(means), checksum)

    def distances(
        self, runs: Runs | Supervectors, others: Runs | Supervectors | None = None
    ) -> Array:
        """Compute upper bounds on the KL divergence between the adapted mixtures of runs.

        Args:
            runs: Runs or their supervectors.
            others: The runs to compare them with. Default: `runs`.

        Returns:
            A `(runs, others)` matrix.

        Raises:
            InputError: As for `supervectors`.
        """
        if others is None:
            return squareform(pdist(self._embed_runs(runs), "sqeuclidean"))
        return cdist(self._embed_runs(runs), self._embed_runs(others, "others"), "sqeuclidean")

    def consecutive(self, runs: Runs | Supervectors) -> Array:
        """Compute the distance from each run to the next.

        Args:
            runs: Runs or their supervectors.

        Returns:
            `(runs - 1,)` distances.

        Raises:
            InputError: As for `supervectors`.
        """
        return (np.diff(self._embed_runs(runs), axis=0) ** 2).sum(axis=1)

    def tally(self, states: Array) -> Array:
        """Compute the contribution of each state to the sufficient statistics of a run.

        Args:
            states: `(steps, features)` states.

        Returns:
            `(steps, components * (1 + features))` values: the responsibility of each component,
            and then the standardized state weighted by each responsibility.

        Raises:
            InputError: If the space is not fitted, or was fitted to another feature count.
        """
        states = validate_array("states", states, ("steps", "features"), finite=False)
        self._validate_feature_count("these observations", states)
        standardized, responsibilities = self.mixture.compute_responsibilities(states)
        weighted_states = responsibilities[:, :, None] * standardized[:, None]
        return np.hstack([responsibilities, weighted_states.reshape(len(states), -1)])

    def points(self, tallies: Array) -> Array:
        """Convert sufficient statistics to points whose squared distances are `distances`.

        Args:
            tallies: One row for each run: the sum of `tally` over its steps.

        Returns:
            `(runs, components * features)` coordinates.

        Raises:
            InputError: If the space is not fitted, or `tallies` has another shape.
        """
        size = self.components * (1 + len(self.mixture.center))
        tallies = validate_array("tallies", tallies, ("runs", size), finite=False)
        counts, sums = np.hsplit(tallies, [self.components])
        means = self.mixture.adapt_means(counts, sums.reshape(len(sums), self.components, -1))
        return self.mixture.embed_means(means)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the fitted mixture to a file.

        Args:
            path: The `.npz` file.
            overwrite: Whether to replace an existing file.

        Raises:
            InputError: If the space is not fitted, or the file cannot be written.
        """
        write_archive(path, FORMAT_NAME, FORMAT_VERSION, {}, self.mixture._asdict(), overwrite)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote.

        Args:
            path: The `.npz` file.

        Returns:
            A fitted space.

        Raises:
            InputError: If the file is missing, damaged, or in another or a newer format.
        """
        with read_archive(path, FORMAT_NAME, FORMAT_VERSION) as (_, arrays):
            mixture = _restore_mixture(arrays)
            space = cls(len(mixture.weights))
            space._mixture = mixture
            return space

    def get_state(self) -> dict[str, Any]:
        """Return the state that a checkpoint stores, with the mixture's arrays by name."""
        arrays = None if self._mixture is None else self._mixture._asdict()
        return super().get_state() | {"mixture": arrays}

    def set_state(self, state: Mapping[str, Any], /) -> None:
        """Restore the result of `get_state`. A missing or unknown key raises `ValueError`."""
        super().set_state(state)
        if state["mixture"] is not None:
            self._mixture = _restore_mixture(state["mixture"])

    def _embed_runs(self, runs: Runs | Supervectors, name: str = "runs") -> Array:
        return self.mixture.embed_means(self._compute_supervectors(runs, name).means)

    def _validate_feature_count(self, label: str, states: Array) -> None:
        validate_feature_count(label, states, len(self.mixture.center), "the fit")


def _restore_mixture(arrays: Mapping[str, Array]) -> BackgroundModel:
    validate_keys(arrays, BackgroundModel._fields, "the mixture")
    mixture = BackgroundModel(**{name: array.astype(float) for name, array in arrays.items()})
    mixture.validate_shapes()
    return mixture
