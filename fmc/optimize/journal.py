"""An append-only file of records, in which the cost of a write does not depend on the file's size.

The layout is a magic string, the length known to be on disk, and then the records. Each record has
a size, a CRC-32 and a payload. The first payload is a JSON header. Beyond the known length, a
record that a crash left incomplete is dropped. A file shorter than that length is damaged.
"""

import json
import os
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fmc.storage.archive import check_format, translate_read_errors, write_atomically
from fmc.storage.checkpoint import WriteRateLimiter
from fmc.storage.migrations import migrate_contents
from fmc.utils.validation import InputError

FORMAT_KIND = "minimize checkpoint"
FORMAT_VERSION = 2
_MAGIC = b"fmc journal\n"
_LENGTH = struct.Struct("<Q")
_FRAME = struct.Struct("<II")
_PREAMBLE_BYTES = len(_MAGIC) + _LENGTH.size


class JournalContents(NamedTuple):
    """A journal, migrated to `FORMAT_VERSION`.

    Attributes:
        header: The first record.
        records: The payloads of the others.
        length: The offset at which the last complete record ends.
        stored_version: The version on disk. Records may be appended only to the current version.
    """

    header: dict[str, Any]
    records: list[memoryview]
    length: int
    stored_version: int


class Journal:
    """An open journal whose complete records end at `length`."""

    def __init__(self, path: Path, length: int) -> None:
        self._file = path.open("r+b", buffering=0)
        self._length = length
        self._sync_limiter = WriteRateLimiter()

    @classmethod
    def create_file(cls, path: Path, header: dict[str, Any], records: Iterable[bytes] = ()) -> Self:
        """Write `header` and `records` atomically, replacing any file at `path`, and open it."""
        header = {"format": f"fmc {FORMAT_KIND}", "version": FORMAT_VERSION} | header
        with write_atomically(path, overwrite=True) as temporary, temporary.open("wb") as file:
            file.seek(_PREAMBLE_BYTES)
            file.write(_frame_record(json.dumps(header).encode()))
            file.writelines(map(_frame_record, records))
            length = file.tell()
            file.seek(0)
            file.write(_MAGIC + _LENGTH.pack(length))
        return cls(path, length)

    def append_record(self, payload: bytes) -> None:
        """Pass a record to the operating system, which keeps it if the process is killed."""
        record = _frame_record(payload)
        self._file.seek(self._length)
        if self._file.write(record) < len(record):
            raise OSError("No space left on device")
        self._length += len(record)

    def sync_file(self, force: bool = False) -> None:
        """Make the records survive a power failure. Without `force`, this is rate limited."""
        if force or self._sync_limiter.is_due:
            with self._sync_limiter.measure_write():
                os.fsync(self._file.fileno())
                self._file.seek(len(_MAGIC))
                self._file.write(_LENGTH.pack(self._length))

    def close(self) -> None:
        """Close the file without syncing it."""
        self._file.close()


def read_journal(path: Path) -> JournalContents:
    """Read the complete records of a journal.

    Raises:
        InputError: If the file is unreadable, damaged, or of another or a newer format.
    """
    with translate_read_errors(path, FORMAT_KIND):
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise InputError(f"{path} is damaged, or not an fmc {FORMAT_KIND} file.")
        data = memoryview(path.read_bytes())
        length = _PREAMBLE_BYTES
        payloads = []
        while length + _FRAME.size <= len(data):
            size, checksum = _FRAME.unpack_from(data, length)
            start = length + _FRAME.size
            payload = data[start : start + size]
            if not 0 < size == len(payload) or zlib.crc32(payload) != checksum:
                break
            payloads.append(payload)
            length = start + size
        if not payloads or length < _LENGTH.unpack_from(data, len(_MAGIC))[0]:
            raise ValueError("it is truncated, or a record has changed")
        header = json.loads(bytes(payloads[0]))
        _, version = check_format(path, header, {FORMAT_KIND: FORMAT_VERSION})
        arrays = {str(i): np.frombuffer(record, np.uint8) for i, record in enumerate(payloads[1:])}
        header, arrays = migrate_contents(FORMAT_KIND, (header, arrays), version, FORMAT_VERSION)
        return JournalContents(header, [array.data for array in arrays.values()], length, version)


def _frame_record(payload: bytes) -> bytes:
    return _FRAME.pack(len(payload), zlib.crc32(payload)) + payload
