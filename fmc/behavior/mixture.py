"""The result of `explore`, and its file format."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fmc.behavior.binning import hash_bin_indices
from fmc.behavior.weights import compute_entropy, compute_state_distribution
from fmc.planning.episode import Episode
from fmc.storage.archive import expand_path, read_archive, write_archive
from fmc.storage.serialization import validate_keys
from fmc.utils.data_validation import validate_count
from fmc.utils.types import Array, PathLike, Seed
from fmc.utils.validation import resolve_rng, validate_choice

FORMAT_NAME = "mixture"
FORMAT_VERSION = 2
EPISODE_KINDS = ("mixture", "random", "held")
"""The keys of `Mixture.binned`: the members, and the two baselines."""
_WEIGHT_KINDS = (*EPISODE_KINDS, "online")
_HEADER_KEYS = ("episodes", "simulated", "interrupted")
_ARRAY_KEYS = ("weights_by_epoch", "bins", "bounds")


@dataclass(eq=False)
class Mixture:
    """A weighted set of episodes, the result of `explore`. To run it, `draw` one episode.

    Attributes:
        episodes: The members. The first has random actions, and each epoch adds one more.
        weights_by_epoch: `(members, members)`: row i has the weights of the first i + 1 members.
        binned: The `(steps, features)` bin indices of each episode, under the keys "mixture" for
            the members, and "random" and "held" for the baselines.
        bins: `(features,)` bin counts.
        bounds: `(features, 2)` outer edges of the bins.
        simulated: The simulator steps of the exploration, excluding the baselines.
        interrupted: Whether Ctrl-C ended the exploration.
    """

    episodes: list[Episode] = field(repr=False)
    weights_by_epoch: Array = field(repr=False)
    binned: dict[str, list[Array]] = field(repr=False)
    bins: Array
    bounds: Array
    simulated: int
    interrupted: bool = False

    @property
    def weights(self) -> Array:
        """The `(members,)` weights after the last epoch, which sum to 1."""
        return self.weights_by_epoch[-1]

    @property
    def entropy(self) -> float:
        """The entropy of the state distribution in nats, measured on replays of the members."""
        return compute_entropy(compute_state_distribution(self.binned["mixture"], self.weights))

    def weights_at(self, epoch: int, kind: str = "mixture") -> Array:
        """Return the weights of the episodes after `epoch` epochs.

        Args:
            epoch: From 0, which has only the initial member, to the number of epochs.
            kind: "mixture" for the members' weights; "online" for their average over the epochs so
                far; "random" or "held" for the equal weights of a baseline.

        Returns:
            `(epoch + 1,)` weights that sum to 1.

        Raises:
            InputError: If `epoch` or `kind` is invalid.
        """
        epoch = validate_count("epoch", epoch, len(self.weights_by_epoch) - 1)
        validate_choice("kind", kind, _WEIGHT_KINDS)
        rows = self.weights_by_epoch[: epoch + 1, : epoch + 1]
        match kind:
            case "mixture":
                return rows[-1]
            case "online":
                return rows.mean(axis=0)
        return np.full(epoch + 1, 1 / (epoch + 1))

    def history(self, kind: str = "mixture") -> tuple[Array, Array]:
        """Compute the entropy and the coverage after each epoch.

        Args:
            kind: "mixture"; "online" for the members under their average weights; "random" for
                the baseline that draws an action at each step; or "held" for the baseline with the
                swarm's action repeat.

        Returns:
            Two `(members,)` arrays: the entropy in nats, and the number of bins visited.

        Raises:
            InputError: If `kind` is invalid.
        """
        validate_choice("kind", kind, _WEIGHT_KINDS)
        all_episodes = self.binned["mixture" if kind == "online" else kind]
        entropies = np.empty(len(all_episodes))
        visited_counts = np.empty(len(all_episodes))
        visited_keys: set[int] = set()
        for epoch, bin_indices in enumerate(all_episodes):
            episodes = all_episodes[: epoch + 1]
            distribution = compute_state_distribution(episodes, self.weights_at(epoch, kind))
            entropies[epoch] = compute_entropy(distribution)
            # `distribution` omits the bins of members whose weight is negligible.
            visited_keys.update(hash_bin_indices(bin_indices).tolist())
            visited_counts[epoch] = len(visited_keys)
        return entropies, visited_counts

    def draw(self, rng: Seed = None) -> Episode:
        """Sample one member according to `weights`.

        Args:
            rng: A seed or a generator.

        Returns:
            One of `episodes`.
        """
        return self.episodes[resolve_rng(rng).choice(len(self.episodes), p=self.weights)]

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the mixture and its baselines to a file.

        Args:
            path: The `.npz` file.
            overwrite: Whether to replace an existing file.

        Raises:
            InputError: If the file cannot be written, or an episode cannot be stored.
        """
        path = expand_path("path", path)
        arrays = {key: vars(self)[key] for key in _ARRAY_KEYS}
        episode_headers = []
        for index, episode in enumerate(self.episodes):
            episode_header, member_arrays = episode.contents()
            episode_headers.append(episode_header)
            member_arrays |= {kind: self.binned[kind][index] for kind in EPISODE_KINDS}
            arrays |= {f"{index}/{key}": array for key, array in member_arrays.items()}
        header = {
            "episodes": episode_headers,
            "simulated": self.simulated,
            "interrupted": self.interrupted,
        }
        write_archive(path, FORMAT_NAME, FORMAT_VERSION, header, arrays, overwrite)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this or an earlier version of the format.

        Args:
            path: The `.npz` file.

        Returns:
            The mixture.

        Raises:
            InputError: If the file is missing, damaged, or in another or a newer format.
        """
        with read_archive(path, FORMAT_NAME, FORMAT_VERSION) as (header, arrays):
            validate_keys(header, _HEADER_KEYS, "the mixture")
            member_count = len(header["episodes"])
            member_arrays = _pop_member_arrays(arrays, member_count)
            validate_keys(arrays, _ARRAY_KEYS, "the mixture")
            weights_by_epoch = arrays["weights_by_epoch"]
            if weights_by_epoch.shape != (member_count, member_count):
                raise ValueError(
                    f"it has {member_count} members and weights of shape {weights_by_epoch.shape}"
                )
            return cls(
                episodes=list(
                    map(_restore_episode, header["episodes"], member_arrays, strict=True)
                ),
                weights_by_epoch=weights_by_epoch,
                binned={kind: [member[kind] for member in member_arrays] for kind in EPISODE_KINDS},
                bins=arrays["bins"],
                bounds=arrays["bounds"],
                simulated=header["simulated"],
                interrupted=header["interrupted"],
            )


def _pop_member_arrays(arrays: dict[str, Array], member_count: int) -> list[dict[str, Array]]:
    """Remove the arrays named `<member index>/<key>`, and return them grouped by member."""
    member_arrays: list[dict[str, Array]] = [{} for _ in range(member_count)]
    for name in [name for name in arrays if "/" in name]:
        index, key = name.split("/")
        member_arrays[int(index)][key] = arrays.pop(name)
    return member_arrays


def _restore_episode(header: dict[str, Any], arrays: dict[str, Array]) -> Episode:
    episode = Episode.from_contents(header, arrays)
    validate_keys(header, episode.header(), "a member")
    return episode
