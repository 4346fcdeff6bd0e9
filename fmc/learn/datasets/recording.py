"""The in-memory representation of a dataset."""

from typing import Any, NamedTuple, Self

from fmc.utils.data_validation import validate_array, validate_instance, validate_rows
from fmc.utils.types import Array
from fmc.utils.validation import InputError


class Recording(NamedTuple):
    """The steps of a dataset as arrays with one row per step, in episode order.

    Attributes:
        observations: `(steps, ...)`, the observation before each action.
        actions: `(steps, ...)`, the action taken at each step.
        rewards: `(steps,)`, the reward of each action.
        episodes: `(steps,)`, the index of the episode that contains each step.
        action_space: The Gymnasium space of the actions.
        env_id: The Gymnasium id of the environment, if the dataset stores one.
    """

    observations: Array
    actions: Array
    rewards: Array
    episodes: Array
    action_space: Any
    env_id: str | None = None

    def where(self, mask: Array) -> Self:
        """Select a subset of the steps.

        Args:
            mask: `(steps,)`, true for each row to keep.

        Returns:
            A recording of the selected rows.

        Raises:
            InputError: If `mask` does not select rows of this recording.
        """
        mask = validate_rows("mask", mask, len(self.rewards))
        return self._replace(
            observations=self.observations[mask],
            actions=self.actions[mask],
            rewards=self.rewards[mask],
            episodes=self.episodes[mask],
        )


def validate_recording(recording: Recording, *field_names: str) -> None:
    """Raise `InputError` unless `recording` has steps, and a finite row per step in each field."""
    validate_instance("recording", recording, Recording)
    observations = recording.observations
    validate_array("recording.observations", observations, ("steps", ...), finite=False)
    if len(observations) == 0:
        raise InputError("recording must have at least one step, not 0.")
    for name in field_names:
        validate_array(f"recording.{name}", recording._asdict()[name], (len(observations), ...))
