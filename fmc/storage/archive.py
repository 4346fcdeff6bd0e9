"""NumPy archives with a JSON header, written atomically and read without pickle."""

import json
import math
import os
import secrets
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from fmc.storage.migrations import Contents, migrate_contents
from fmc.utils.types import Array, PathLike
from fmc.utils.validation import InputError, validate_flag

MAX_BYTES = 2**30
"""The maximum unpacked size of a stored file."""
_NPY_HEADER_BYTES = 256  # upper bound on the header of one member
# Parsed JSON takes up to 25 times its size in memory, so longer text is stored uncompressed.
_MAX_COMPRESSED_TEXT_BYTES = 2**24
_MAX_TEXT_COMPRESSION_RATIO = 30
_MAX_EMPTY_ARRAY_EXTENT = 2**26
_PRIVATE_MODE = 0o600


def expand_path(name: str, value: Any) -> Path:
    """Return the argument `name` as a path with `~` expanded, or raise `InputError`."""
    with suppress(TypeError, RuntimeError):
        path = Path(value).expanduser()
        if "\0" not in str(path):
            return path
    raise InputError(f"{name} must be a file path, not {value!r:.100}.")


def check_writable(path: PathLike, overwrite: bool = False) -> Path:
    """Return the expanded `path`, or raise the `InputError` that writing to it would raise."""
    path = expand_path("path", path)
    overwrite = validate_flag("overwrite", overwrite)
    try:
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a directory.")
        if path.exists() and not (overwrite and path.is_file()):
            raise _make_exists_error(path)
        temporary = _make_temporary_path(path)
        temporary.touch()
        temporary.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def find_unused_path(path: Path) -> Path:
    """Return `path`, or the first of `name-2`, `name-3`, ... that does not exist."""
    candidate = path
    number = 1
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate


@contextmanager
def write_atomically(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which is flushed to disk and renamed to `path` on success.

    A symbolic link is followed. A file that is replaced keeps its permissions.

    Raises:
        InputError: As for `check_writable`, also if another process creates `path` meanwhile.
        OSError: If the write fails. Its `filename` is `path`.
    """
    path = check_writable(path, overwrite)
    target = path.resolve()
    temporary = _make_temporary_path(path)
    try:
        if target.exists():  # its permissions may be stricter than those of a new file
            temporary.touch(_PRIVATE_MODE)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if not overwrite:
            _create_exclusively(path)
        elif target.exists():
            _copy_permissions(target, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.filename is not None and str(error.filename) != str(temporary):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def write_archive(
    path: PathLike,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, Array],
    overwrite: bool = False,
    compress: bool = True,
) -> None:
    """Write `header` and `arrays` as the given `version` of the format `fmc <kind>`."""
    text = json.dumps({"format": f"fmc {kind}", "version": version, **header})
    members = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    if sum(array.nbytes + _NPY_HEADER_BYTES for array in members.values()) > MAX_BYTES:
        raise InputError(f"Cannot write {path}: a stored file holds at most 1 GiB.")
    with (
        write_atomically(path, overwrite) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in members.items():
            is_long = array.nbytes + _NPY_HEADER_BYTES > _MAX_COMPRESSED_TEXT_BYTES
            is_compressed = compress and not (_is_text(name) and is_long)
            archive.compression = zipfile.ZIP_DEFLATED if is_compressed else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


@contextmanager
def read_archive(
    path: PathLike, kind: str, version: int, other_versions: Mapping[str, int] | None = None
) -> Iterator[Contents]:
    """Yield the header and arrays of a file of format `kind`, migrated to `version`.

    `other_versions` maps further accepted formats to their current versions. The body of the
    `with` statement runs inside `translate_read_errors`.
    """
    expanded_path = expand_path("path", path)
    with translate_read_errors(path, kind):
        with zipfile.ZipFile(expanded_path) as archive:
            if "header.npy" not in archive.namelist():
                raise InputError(f"{path} is not an fmc {kind} file.")
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of 1 GiB.")
            arrays = {
                member.filename.removesuffix(".npy"): _read_member(archive, member)
                for member in archive.infolist()
            }
        header = json.loads(arrays.pop("header").tobytes())
        versions = {kind: version, **(other_versions or {})}
        stored_kind, stored_version = check_format(path, header, versions)
        yield migrate_contents(stored_kind, (header, arrays), stored_version, versions[stored_kind])


def check_format(
    path: PathLike, header: dict[str, Any], versions: Mapping[str, int]
) -> tuple[str, int]:
    """Remove the format and version from `header`, and return them if `versions` covers them."""
    format_name = header.pop("format")
    version = header.pop("version")
    kind = format_name.removeprefix("fmc ")
    if kind not in versions:
        raise InputError(
            f"{path} is not an fmc {next(iter(versions))} file: its format is {format_name!r}."
        )
    if version > versions[kind]:
        raise InputError(
            f"{path} has {kind} format {version}, and this fmc reads up to {versions[kind]}. "
            "Upgrade fmc."
        )
    if version < 1:
        raise ValueError(f"its version is {version}")
    return kind, version


@contextmanager
def translate_read_errors(path: PathLike, kind: str) -> Iterator[None]:
    """Report I/O errors and missing or ill-typed contents as an `InputError` that names `path`."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        ArithmeticError,
        AssertionError,
        AttributeError,
        EOFError,
        LookupError,
        MemoryError,
        RuntimeError,
        StopIteration,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is damaged, or not an fmc {kind} file ({error}).") from None


def is_shape_plausible(shape: tuple[int, ...], dtype: np.dtype[Any], byte_count: int) -> bool:
    """Return whether `byte_count` bytes can hold such an array. Empty shapes are bounded too."""
    extent = math.prod(max(length, 1) for length in shape)
    if 0 in shape:
        return extent <= _MAX_EMPTY_ARRAY_EXTENT
    return extent * max(dtype.itemsize, 1) <= byte_count


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} has compression method {member.compress_type}")
    text_limit = max(_MAX_COMPRESSED_TEXT_BYTES, _MAX_TEXT_COMPRESSION_RATIO * member.compress_size)
    if _is_text(member.filename) and member.file_size > text_limit:
        raise ValueError(f"{member.filename} unpacks to more than {text_limit:,} bytes of text")
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if not is_shape_plausible(shape, dtype, member.file_size):
            raise ValueError(f"{member.filename} claims more data than it holds")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _is_text(name: str) -> bool:
    return name.removesuffix(".npy").endswith(("header", "_json"))


def _make_temporary_path(path: Path) -> Path:
    """Return a path beside the target of `path`, with the suffix of `path` itself."""
    return path.resolve().with_name(f".{secrets.token_hex(4)}.{path.name}")


def _create_exclusively(path: Path) -> None:
    """Create an empty file, so that only one of several concurrent writers obtains `path`."""
    try:
        path.resolve().touch(exist_ok=False)
    except FileExistsError:
        raise _make_exists_error(path) from None


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the mode, and the group and owner if this process is allowed to set them."""
    if sys.platform != "win32":
        status = source.stat()
        with suppress(OSError):
            os.chown(destination, -1, status.st_gid)
            os.chown(destination, status.st_uid, -1)
    with suppress(PermissionError):  # file systems such as FAT have no modes
        shutil.copymode(source, destination)


def _make_exists_error(path: Path) -> InputError:
    return InputError(
        f"{path} already exists. Choose another name, or replace it with --overwrite "
        "(overwrite=True in Python)."
    )
