"""The protocol by which `scipy.optimize.minimize` calls a custom `method`."""

import inspect
import math
import warnings
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from types import MethodType
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, OptimizeWarning

from fmc.optimize.callbacks import RESULT_PARAMETER, CallbackSignature
from fmc.optimize.fixed_variables import convert_fixed_bounds
from fmc.optimize.search_loop import CALLBACK_MESSAGE
from fmc.utils.validation import validate_number, validate_positive_int

PROTOCOL_KEYWORDS = frozenset({"args", "jac", "hess", "hessp", "bounds", "constraints", "callback"})
"""SciPy passes all of these in every call, which distinguishes its calls from direct ones."""
SCIPY_OPTIONS = frozenset({"tol", "maxiter", "maxfev", "maxfun", "disp"})
STAGNATION_EVALS_PER_VARIABLE = 200
"""`tol` applies to the improvement over this many evaluations per variable."""
CALLBACK_STATUS = 99
"""The `status` of SciPy's solvers after a callback has stopped them."""
_USER_STACK_LEVEL = 4  # `_run_as_method`, the wrapper, SciPy's `minimize`, and then its caller


def accept_scipy_protocol[**P](
    minimize: Callable[P, OptimizeResult],
) -> Callable[P, OptimizeResult]:
    """Decorate `minimize` so that SciPy's conventions apply to the calls that SciPy makes."""

    @wraps(minimize)
    def dispatch_call(*args: P.args, **kwargs: P.kwargs) -> OptimizeResult:
        if len(args) == 2 and kwargs.keys() >= PROTOCOL_KEYWORDS:
            return _run_as_method(minimize, args[0], args[1], kwargs)
        return minimize(*args, **kwargs)

    return dispatch_call


def _run_as_method(
    minimize: Callable[..., OptimizeResult], fun: Any, x0: Any, options: dict[str, Any]
) -> OptimizeResult:
    parameters = inspect.signature(minimize, annotation_format=Format.FORWARDREF).parameters
    arguments = {name: value for name, value in options.items() if name in parameters}
    if unknown := [name for name in options if name not in arguments.keys() | SCIPY_OPTIONS]:
        warnings.warn(
            f"Unknown solver options: {', '.join(unknown)}", OptimizeWarning, _USER_STACK_LEVEL
        )
    jac = options["jac"]
    if isinstance(jac, MethodType) and jac.__self__ is fun and type(fun).__name__ == "MemoizeJac":
        # For `jac=True`, SciPy caches only the last point. A gradient at any other point would
        # call the user's function again, outside the budget.
        fun = vars(fun)["fun"]
        arguments["jac"] = True
    limits = [
        validate_positive_int(name, options[name])
        for name in ("max_evals", "maxfev", "maxfun")
        if _is_limit_set(options.get(name))
    ]
    if limits:
        arguments["max_evals"] = min(limits)
    arguments["bounds"] = convert_fixed_bounds(options["bounds"])
    monitor = _Monitor(options["callback"], options.get("maxiter"), options.get("tol"))
    arguments["callback"] = monitor.create_callback()

    result = minimize(fun, x0, **arguments)
    if monitor.stop_message:
        result.message = result.message.replace(CALLBACK_MESSAGE, monitor.stop_message)
    if monitor.stop_message == CALLBACK_MESSAGE:
        result.success = False
        result.status = CALLBACK_STATUS
    if options.get("disp"):
        print(result.message)
        print(f"         Current function value: {result.fun:g}")
        print(f"         Iterations: {result.nit}")
        print(f"         Function evaluations: {result.nfev}")
    return result


class _Monitor:
    """Calls the user's callback as SciPy's solvers do, and applies `maxiter` and `tol`.

    Attributes:
        stop_message: The reason for which this monitor has stopped the search, if it has.
    """

    def __init__(self, callback: Any, maxiter: Any, tol: Any) -> None:
        self.stop_message: str | None = None
        self._max_iterations = math.inf
        if _is_limit_set(maxiter):
            self._max_iterations = validate_number("maxiter", maxiter, minimum=0)
        self._tolerance = None if tol is None else validate_number("tol", tol, minimum=0)
        self._callback = callback
        self._signature = None if callback is None else CallbackSignature(callback)
        self._callback_takes_x = False
        self._call_with_result = self._adapt_callback()
        self._reference_value = math.inf
        self._reference_nfev = 0
        self._convergence = 0.0

    def create_callback(self) -> Callable[[Any], bool] | None:
        """Return the callback for `minimize`, which builds a result only if one is needed."""
        if self._tolerance is None and self._max_iterations == math.inf:
            if self._callback is None:
                return None
            if self._callback_takes_x:
                return lambda xk: self._run_callback(self._callback, xk)
        return self._check_result

    def _adapt_callback(self) -> Callable[[OptimizeResult], object] | None:
        callback = self._callback
        signature = self._signature
        if signature is None:
            return None
        if signature.takes_result_keyword:
            return lambda result: callback(intermediate_result=result)
        if signature.names == [RESULT_PARAMETER]:
            return lambda result: callback(result)
        if signature.names[1:2] == ["convergence"] and signature.can_bind(None, None):
            return lambda result: callback(result.x, self._convergence)  # differential evolution
        if signature.can_bind(None, None) and not signature.can_bind(None):
            return lambda result: callback(result.x.copy(), result)  # trust-constr
        signature.require_one_argument()
        self._callback_takes_x = True
        return lambda result: callback(result.x)

    def _check_result(self, result: OptimizeResult) -> bool:
        self._update_convergence(result)
        if result.nit >= self._max_iterations:
            self.stop_message = "Used all of maxiter."
        elif self._tolerance is not None and self._convergence >= 1:
            self.stop_message = "The value has stopped improving by more than tol."
        if self._call_with_result:
            self._run_callback(self._call_with_result, result)
        return self.stop_message is not None

    def _run_callback(self, callback: Callable[[Any], object], argument: Any) -> bool:
        try:
            returned = callback(argument)
        except StopIteration:
            returned = True
        if returned is True or returned is np.True_:
            self.stop_message = CALLBACK_MESSAGE
        return self.stop_message is not None

    def _update_convergence(self, result: OptimizeResult) -> None:
        """Compute the fraction of the stagnation window that has passed without an improvement."""
        threshold = (self._tolerance or 0) * max(abs(result.fun), 1)
        if not result.success or abs(result.fun - self._reference_value) > threshold:
            self._reference_value = result.fun if result.success else math.inf
            self._reference_nfev = result.nfev
        window = STAGNATION_EVALS_PER_VARIABLE * len(result.x)
        self._convergence = (result.nfev - self._reference_nfev) / window


def _is_limit_set(limit: Any) -> bool:
    """Return false for None and infinity, with which SciPy's options disable a limit."""
    return limit is not None and not (isinstance(limit, float) and limit == math.inf)
