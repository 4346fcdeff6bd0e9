"""Selects the arguments of a user's callback from its signature."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from fmc.utils.validation import InputError, validate_callable

RESULT_PARAMETER = "intermediate_result"
"""SciPy passes the result by this keyword to a callback that has no other parameter."""


class CallbackSignature:
    """The parameters of `callback`. A built-in function without a signature takes one argument.

    Attributes:
        names: The names of the parameters, in order.

    Raises:
        InputError: If `callback` is not callable.
    """

    def __init__(self, callback: Callable[..., object]) -> None:
        validate_callable("callback", callback, allow_none=False)
        self._callback = callback
        try:
            # An annotation may refer to a name that is imported only for type checking.
            self._signature = inspect.signature(callback, annotation_format=Format.FORWARDREF)
        except ValueError:
            self._signature = inspect.signature(lambda argument, /: None)
        self.names = list(self._signature.parameters)

    @property
    def takes_result_keyword(self) -> bool:
        """Whether the only parameter is `RESULT_PARAMETER`, and may be passed by keyword."""
        return self.names == [RESULT_PARAMETER] and self.can_bind(**{RESULT_PARAMETER: None})

    def can_bind(self, *args: Any, **kwargs: Any) -> bool:
        """Return whether the callback can be called with these arguments."""
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError:
            return False
        return True

    def require_one_argument(self) -> None:
        """Raise `InputError` unless the callback can be called with one positional argument."""
        if not self.can_bind(None):
            raise InputError(
                f"callback must accept one argument, but {self._callback!r:.100} has the "
                f"parameters ({', '.join(self.names)})."
            )


class Callback:
    """The `callback` of a direct call of `minimize`.

    Attributes:
        takes_x: Whether it receives only `x`, rather than the result.

    Raises:
        InputError: If `function` cannot be called with one argument.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        signature = CallbackSignature(function)
        self.takes_x = signature.names[:1] in (["x"], ["xk"])
        self._function = function
        self._uses_keyword = signature.takes_result_keyword
        if not self._uses_keyword:
            signature.require_one_argument()

    def __call__(self, argument: Any) -> bool:
        """Call the function, and return whether it stops the search."""
        try:
            if self._uses_keyword:
                return bool(self._function(intermediate_result=argument))
            return bool(self._function(argument))
        except StopIteration:
            return True
