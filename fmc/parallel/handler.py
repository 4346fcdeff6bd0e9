"""The code that runs jobs inside a worker."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle

from fmc.parallel.threads import limit_native_threads


class WorkerHandler:
    """Calls one function on pickled jobs.

    The function is unpickled with the first job, so that a failure to load it reaches the caller
    as that job's exception.
    """

    def __init__(self, pickled_function: bytes) -> None:
        self._pickled_function = pickled_function
        self._function: Callable[..., Any] | None = None

    def run_job(self, pickled_job: bytes) -> bytes:
        """Return the pickle of `(result, None)`, or of `(None, exception)`."""
        try:
            if self._function is None:
                self._function = pickle.loads(self._pickled_function)
            arguments = pickle.loads(pickled_job)  # this may load further native libraries
            with limit_native_threads():
                return cloudpickle.dumps((self._function(*arguments), None))
        except Exception as error:
            return cloudpickle.dumps((None, make_picklable_error(error)))


def make_picklable_error(error: Exception) -> Exception:
    """Return `error` with its traceback as a note; as a `RuntimeError` if it does not pickle."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        notes = vars(error).get("__notes__", [])
        error = RuntimeError(f"{type(error).__name__}: {error}")
        error.__notes__ = notes
    error.add_note(f"Traceback in the worker:\n{frames}")
    return error
