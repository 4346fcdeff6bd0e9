"""A hash of an objective's code and data, by which another process recognizes it."""

import hashlib
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from fmc.optimize.program import Program
from fmc.utils.user_modules import FileFunction


def compute_fingerprint(fun: Any, args: Any) -> str | None:
    """Return the hash of `fun` and `args`, or None if they cannot be pickled."""
    try:
        return hashlib.sha256(cloudpickle.dumps((_extract_contents(fun), args))).hexdigest()
    except Exception:  # Pickling runs the user's hooks, which may raise anything.
        return None


def _extract_contents(fun: Any) -> Any:
    match fun:
        case Program():
            return fun.describe_sources()
        case FileFunction():
            return fun.get_sources()
        case partial():
            return _extract_contents(fun.func), fun.args, fun.keywords
        case FunctionType():
            # Pickle stores an importable function by its name, and would miss an edit to it.
            used_globals = [fun.__globals__.get(name) for name in fun.__code__.co_names]
            closure = [cell.cell_contents for cell in fun.__closure__ or ()]
            code = _describe_code(fun.__code__)
            return code, fun.__defaults__, fun.__kwdefaults__, used_globals, closure
        case _:
            return fun


def _describe_code(code: CodeType) -> str:
    constants = [
        _describe_code(constant) if isinstance(constant, CodeType) else constant
        for constant in code.co_consts
    ]
    return repr((code.co_code, code.co_names, constants))
