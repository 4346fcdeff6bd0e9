"""The import guard for the packages of the `learn` extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from fmc.utils.validation import InputError


@contextmanager
def require_learn_extra() -> Iterator[None]:
    """Convert a `ModuleNotFoundError` to an `InputError` that names the packages to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"The module {error.name} is not installed. Run: pip install torch minari h5py pillow"
        ) from None
