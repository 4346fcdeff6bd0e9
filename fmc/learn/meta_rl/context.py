"""The transitions observed in one task."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fmc.storage.archive import read_archive, write_archive
from fmc.utils.data_validation import validate_array, validate_instance, validate_rows
from fmc.utils.types import Array, PathLike
from fmc.utils.validation import validate_positive_int

FORMAT_VERSION = 1


class Context(NamedTuple):
    """The transitions observed in one task, with one row per transition.

    Attributes:
        states: `(transitions, state_size)`, the state after each action.
        actions: `(transitions, *action_shape)`, the actions.
        rewards: `(transitions,)`, the reward of each action.
    """

    states: Array
    actions: Array
    rewards: Array

    @classmethod
    def empty(cls, state_size: int, action_shape: tuple[int, ...]) -> Self:
        """Create a context without transitions.

        Args:
            state_size: The length of a state vector.
            action_shape: The shape of one action, which is `()` for a `Discrete` space.

        Returns:
            A context with zero rows. Its actions are integers, so `joined` keeps discrete actions
            usable as indices.

        Raises:
            InputError: If a size is not a positive integer.
        """
        state_size = validate_positive_int("state_size", state_size)
        validate_instance("action_shape", action_shape, Sequence)
        action_shape = tuple(validate_positive_int("action_shape", size) for size in action_shape)
        return cls(np.empty((0, state_size)), np.empty((0, *action_shape), int), np.empty(0))

    def joined(self, other: Context) -> Self:
        """Concatenate two contexts.

        Args:
            other: The transitions to append.

        Returns:
            A new context with the rows of this one, followed by those of `other`.

        Raises:
            InputError: If `other` is not a context with the same row shapes.
        """
        other = validate_context(
            "other", other, np.shape(self.states)[1:], np.shape(self.actions)[1:]
        )
        return type(self)(*map(np.concatenate, zip(self, other, strict=True)))

    def take(self, rows: Array | slice) -> Self:
        """Select transitions.

        Args:
            rows: Indices, a boolean mask or a slice.

        Returns:
            A context of the selected rows.

        Raises:
            InputError: If `rows` does not select rows of this context.
        """
        rows = validate_rows("rows", rows, len(self.rewards))
        return type(self)(*(column[rows] for column in self))

    def sorted(self) -> Self:
        """Sort the transitions, so that even rounding errors do not depend on their order.

        Returns:
            A context with the same rows in lexicographic order, with the reward as primary key.
        """
        return self.take(np.lexsort(np.column_stack(self).T))

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the context to a NumPy archive.

        Args:
            path: The output file.
            overwrite: Whether to replace an existing file.

        Raises:
            InputError: If `path` is not writable, or exists and `overwrite` is false.
        """
        write_archive(path, "context", FORMAT_VERSION, {}, self._asdict(), overwrite)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a context.

        Args:
            path: A file that `save` wrote.

        Returns:
            The stored context.

        Raises:
            InputError: If the file is unreadable, has another format, or has non-finite values.
        """
        with read_archive(path, "context", FORMAT_VERSION) as (_, arrays):
            context = cls(**arrays)
            if not np.isfinite(np.column_stack(context)).all():
                raise ValueError("it contains NaN or infinity")
        return context


def validate_context(
    name: str, context: Context, state_shape: tuple[int, ...], action_shape: tuple[int, ...]
) -> Context:
    """Return `context` with arrays as its fields, if they are finite and have these row shapes."""
    validate_instance(name, context, Context)
    rewards = validate_array(f"{name}.rewards", context.rewards, ("transitions",))
    states = validate_array(f"{name}.states", context.states, (len(rewards), *state_shape))
    actions = validate_array(f"{name}.actions", context.actions, (len(rewards), *action_shape))
    return Context(states, actions, rewards)
