"""Saves and restores the changes that an environment makes to its MuJoCo model."""

import inspect
from operator import attrgetter
from typing import Any

import numpy as np

from fmc.utils.types import Array

type ModelChanges = dict[str, bytes | float]
"""The value of each field that differs from the original model: bytes, or a scalar option."""

# The compiler derives these arrays from asset files. They can take many megabytes.
_ASSET_PREFIXES = ("_", "tex_", "mesh_", "skin_", "bvh_", "oct_")


class _ModelFields:
    """Live views of the arrays of a model and of its `opt`, and the names of the scalar options."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.options = model.opt
        options = [(name, value) for name, value in inspect.getmembers(model.opt) if name[0] != "_"]
        members = [*inspect.getmembers(model), *((f"opt.{name}", value) for name, value in options)]
        self.arrays: dict[str, Array] = {
            name: value
            for name, value in members
            if isinstance(value, np.ndarray) and value.size and not name.startswith(_ASSET_PREFIXES)
        }
        self.scalar_names = [name for name, value in options if isinstance(value, int | float)]
        self._get_scalars = attrgetter(*self.scalar_names)
        self._buffers = [array.data for array in self.arrays.values()]

    def read_contents(self) -> tuple[bytes, tuple[float, ...]]:
        """Return a value that is equal for equal fields, in a few microseconds."""
        return b"".join(self._buffers), self._get_scalars(self.options)

    def read_values(self) -> ModelChanges:
        values: ModelChanges = {name: array.tobytes() for name, array in self.arrays.items()}
        return values | dict(zip(self.scalar_names, self._get_scalars(self.options), strict=True))

    def write_value(self, name: str, value: bytes | float) -> None:
        if isinstance(value, bytes):
            self.arrays[name].data.cast("B")[:] = value
        else:
            setattr(self.options, name, value)


class ModelTracker:
    """Describes a model by its differences from `model` as it is now, and applies them to it.

    The same object is returned for as long as the model is unchanged, so snapshots share it.
    """

    def __init__(self, model: Any) -> None:
        self._fields = _ModelFields(model)
        self._external_fields = self._fields
        self._original = self._fields.read_values()
        self._changes: ModelChanges = {}
        self._contents = self._fields.read_contents()
        self._is_current = False  # whether nothing has been stepped since `_changes` was read
        self._kept_values: ModelChanges = {}
        self._kept_masks: dict[str, Array] = {}

    def save_changes(self, model: Any) -> ModelChanges:
        """Return the changes in `model`, which may belong to another instance of the simulator."""
        if model is not self._fields.model:
            return self._read_external_changes(model)
        contents = self._fields.read_contents()
        if contents != self._contents:
            self._contents = contents
            self._changes = self._find_changes(self._fields.read_values())
        self._is_current = True
        return self._changes

    def restore_changes(self, changes: ModelChanges) -> None:
        """Make the model differ from the original by exactly `changes`."""
        if not self._is_current:
            self.save_changes(self._fields.model)
        if changes is not self._changes and changes != self._changes:
            for name in changes.keys() | self._changes.keys():
                self._fields.write_value(name, changes.get(name, self._original[name]))
            self._contents = self._fields.read_contents()
        self._changes = changes
        self._is_current = False

    def keep_differences(self, real_model: Any) -> None:
        """Never read from another instance the numbers in which `real_model` now differs."""
        real = _ModelFields(real_model)
        real_values = real.read_values()
        for name, value in self._fields.read_values().items():
            if value != real_values.get(name):
                self._kept_values[name] = value
                array = self._fields.arrays.get(name)
                if array is not None and array.shape == np.shape(real.arrays.get(name, ())):
                    self._kept_masks[name] = array != real.arrays[name]

    def _read_external_changes(self, model: Any) -> ModelChanges:
        if model is not self._external_fields.model:
            self._external_fields = _ModelFields(model)
        fields = self._external_fields
        if not self._kept_values and fields.read_contents() == self._contents:
            return self._changes
        values = fields.read_values() | self._kept_values
        for name, mask in self._kept_masks.items():
            array = fields.arrays[name]
            kept: Any = self._kept_values[name]
            kept_array = np.frombuffer(kept, array.dtype).reshape(array.shape)
            values[name] = np.where(mask, kept_array, array).tobytes()
        return self._find_changes(values)

    def _find_changes(self, values: ModelChanges) -> ModelChanges:
        return {
            name: values[name] for name, value in self._original.items() if values[name] != value
        }
