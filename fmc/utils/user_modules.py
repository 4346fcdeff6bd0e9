"""Loads users' code from references such as `file.py:function` and `module:Env-v0`."""

import re
import runpy
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

from fmc.utils.validation import InputError


class FileFunction:
    """A function in a Python file. It pickles by reference, so each worker runs the file itself.

    Whatever the file or the function prints goes to stderr, which keeps stdout free for results.

    Args:
        path: The Python file.
        name: The function's name in that file.

    Raises:
        InputError: If the file does not exist, or defines no such function.
    """

    def __init__(self, path: Path, name: str) -> None:
        _check_file_exists(path)
        self._path = path
        self._name = name
        sys.path.insert(0, str(path.parent))
        with redirect_stdout(sys.stderr):
            namespace = runpy.run_path(str(path))
        if not callable(namespace.get(name)):
            available = ", ".join(key for key, value in namespace.items() if callable(value))
            raise InputError(f"{path.name} has no function {name}. It has: {available or 'none'}.")
        self._function = namespace[name]

    def get_sources(self) -> list[Any]:
        """Return the file's bytes and the function's name, which identify it in a checkpoint."""
        return [self._path.read_bytes(), self._name]

    def __reduce__(self) -> tuple[Any, ...]:
        return FileFunction, (self._path, self._name)

    def __call__(self, *arguments: Any) -> Any:
        with redirect_stdout(sys.stderr):
            return self._function(*arguments)


def parse_function_reference(text: str) -> FileFunction | None:
    """Load the function that `file.py:function` names, or return None for any other `text`."""
    match = re.fullmatch(r"(?P<path>.+\.py):(?P<name>\w+)", text)
    return FileFunction(Path(match["path"]).resolve(), match["name"]) if match else None


def load_module(source: str) -> None:
    """Import a module, and put its directory on `sys.path` so that workers can import it too.

    Args:
        source: `directory/file.py`, or `package.module`, which is sought first in the working
            directory.

    Raises:
        InputError: If the module is missing, or an imported module already has the file's name.
    """
    path = Path(source).resolve()
    is_file_path = source.endswith(".py")
    if is_file_path:
        _check_file_exists(path)
    directory = str(path.parent if is_file_path else Path.cwd())
    module_name = path.stem if is_file_path else source
    sys.path[:] = [directory, *(entry for entry in sys.path if entry != directory)]
    try:
        with redirect_stdout(sys.stderr):
            module = import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(f"Cannot import {source}: {error}.") from None
    if is_file_path and Path(vars(module).get("__file__") or "").resolve() != path:
        raise InputError(
            f"Cannot import {source}: another module is named {module_name}. Rename the file."
        )


def _check_file_exists(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
