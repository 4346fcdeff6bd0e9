"""The checkpoint of `minimize`: every evaluation, every gradient, and a summary of the result.

A search is deterministic given its seed. A run therefore resumes by repeating the search with the
stored values in place of the objective, and no solver state is stored. If the search requests
other points than before, it receives the stored evaluations and the summary instead.
"""

import json
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from enum import Enum
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from fmc.optimize.evaluation_log import EvaluationCache, EvaluationLog
from fmc.optimize.fingerprints import compute_fingerprint
from fmc.optimize.journal import FORMAT_KIND, FORMAT_VERSION, Journal, JournalContents, read_journal
from fmc.optimize.objective import Objective
from fmc.optimize.result import Summary, decode_summary, encode_summary
from fmc.optimize.search_space import SearchSpace
from fmc.optimize.verification import ObjectiveMismatchError, ObjectiveVerifier
from fmc.storage.archive import translate_read_errors
from fmc.storage.checkpoint import (
    Checkpoint,
    WriteRateLimiter,
    compute_file_digest,
    get_component_name,
    get_generator_state,
)
from fmc.storage.point_keys import compute_point_keys
from fmc.utils.types import Array, PathLike

MAX_BUFFERED_BYTES = 2**25
"""Buffered points are written at this size, whatever the rate limit."""


class RecordType(bytes, Enum):
    """The first byte of a journal record."""

    EVALUATIONS = b"E"  # `EvaluationLog.export_bytes`
    GRADIENTS = b"G"  # the keys of the points, and then the gradients
    OBJECTIVE = b"O"  # JSON: a fingerprint of the objective
    BUDGET = b"B"  # JSON: an evaluation count, and the budget from that count on
    SUMMARY = b"S"  # JSON: `encode_summary`. The last one applies.
    OUTPUT = b"W"  # JSON: the digest of a file that the run has written, by its absolute path


class MinimizeCheckpoint:
    """Reads and extends the checkpoint of `minimize`. Use it while `checkpoint` is locked.

    Args:
        checkpoint: The file.
        space: The variables.
        rng: The generator of the search, before its first draw.
        is_seeded: If false, `rng` is set to the stored initial state.

    Attributes:
        outputs: The output files of the run that created the checkpoint.
        warm_start_row_count: The rows of that run's warm start, if known.
        log: The stored evaluations.
        cache: Serves them to the search.
        summary: The last stored summary, if any.
    """

    def __init__(
        self, checkpoint: Checkpoint, space: SearchSpace, rng: np.random.Generator, is_seeded: bool
    ) -> None:
        self.outputs: list[str] = []
        self.warm_start_row_count: int | None = None
        self.log = EvaluationLog(space.variable_count)
        self.cache = EvaluationCache(self.log)
        self.summary: Summary | None = None
        self._checkpoint = checkpoint
        self._space = space
        self._contents = read_journal(checkpoint.path) if checkpoint.path.exists() else None
        if self._contents:
            header = self._contents.header
            with translate_read_errors(checkpoint.path, FORMAT_KIND):
                self.outputs = list(header["outputs"])
                self.warm_start_row_count = header["warm_rows"]
                self._objective_name = header["objective"]
                if not is_seeded:
                    rng.bit_generator.state = header["problem"]["rng"]
        self._rng_state = get_generator_state(rng)
        self._journal: Journal | None = None
        self._write_limiter = WriteRateLimiter()
        self._gradients: dict[int, Array] = {}
        self._fingerprints: list[str | None] = []
        self._budgets: list[tuple[int, float]] = []
        self._buffered_evaluations: list[tuple[Array, Array]] = []
        self._buffered_gradients: list[tuple[Array, Array]] = []
        self._buffered_bytes = 0
        self._unwritten_records: deque[bytes] = deque()
        self._unwritten_summary: Summary | None = None

    @contextmanager
    def open_journal(
        self,
        problem: dict[str, Any],
        objective: Objective,
        evaluate_point: Callable[[Array], float],
        warm_start_row_count: int,
    ) -> Iterator[None]:
        """Create the file or load it, and write all buffered records on exit.

        `evaluate_point` evaluates `objective` on the workers, to verify the stored values.

        Raises:
            InputError: If the file is damaged, or belongs to another problem or objective.
        """
        path = self._checkpoint.path
        problem = problem | {"rng": self._rng_state}
        fingerprint = compute_fingerprint(objective.fun, objective.args)
        if self._contents is None:
            header = {
                "problem": problem,
                "outputs": self._checkpoint.outputs,
                "warm_rows": warm_start_row_count,
                "objective": get_component_name(objective.fun),
            }
            # The first successful write creates the file, so that a full disk is not fatal.
            self._contents = JournalContents(header, [], 0, FORMAT_VERSION)
            self._flush_records()
        else:
            with translate_read_errors(path, FORMAT_KIND):
                stored_problem = {name: self._contents.header["problem"][name] for name in problem}
                self._checkpoint.check_problem(stored_problem, problem)
                self._load_records(self._contents.records)
            is_code_changed = fingerprint is None or fingerprint not in self._fingerprints
            verifier = ObjectiveVerifier(self.log, evaluate_point, objective.sign, is_code_changed)
            self._verify_objective(verifier, problem["noisy"], get_component_name(objective.fun))
            if self._contents.stored_version == FORMAT_VERSION:
                self._journal = Journal(path, self._contents.length)
                self._contents = None
        try:
            self._add_fingerprint(fingerprint)
            yield
        finally:
            # An objective that counts its calls has another fingerprint by now.
            self._add_fingerprint(compute_fingerprint(objective.fun, objective.args))
            self._flush_records(force_sync=True)
            if self._journal:
                self._journal.close()

    def add_evaluations(self, xs: Array, values: Array) -> None:
        """Record new evaluations. They are written as often as the rate limit allows."""
        self._buffered_evaluations.append((xs, values))
        self._buffered_bytes += xs.nbytes
        if self._write_limiter.is_due or self._buffered_bytes > MAX_BUFFERED_BYTES:
            self._flush_records()

    def add_gradients(self, xs: Array, gradients: Array) -> None:
        """Record `(batch, variables)` gradients. They are written with the next evaluations."""
        self._buffered_gradients.append((xs, gradients))

    def get_gradient(self, x: Array) -> Array | None:
        """Return the gradient that an earlier run stored for `x`, if any."""
        return self._gradients.get(int(compute_point_keys(x[None])[0]))

    def set_summary(self, summary: Summary) -> None:
        """Record `summary`, unless it covers fewer evaluations than the file already has."""
        if summary.evaluation_count >= len(self.log):
            self._unwritten_summary = summary

    def select_budget(self, evaluation_count: int, budget: float) -> float:
        """Return the budget that the noisy solver must see, and record it if it is new.

        That solver plans by its budget, so a replay must use the budgets of the earlier runs.
        """
        if self.cache.unreplayed_count:
            for start, stored_budget in reversed(self._budgets):
                if start <= evaluation_count:
                    return stored_budget
            return self._budgets[0][1] if self._budgets else budget
        if evaluation_count < budget and not (self._budgets and self._budgets[-1][1] == budget):
            self._budgets.append((evaluation_count, budget))
            self._unwritten_records.append(_encode_json(RecordType.BUDGET, self._budgets[-1]))
        return budget

    def _verify_objective(
        self, verifier: ObjectiveVerifier, is_noisy: bool, name: str | None
    ) -> None:
        """Require the objective to reproduce stored values, and if noisy, to keep its name."""
        if is_noisy and verifier.is_code_changed and len(self.log):
            # Noise can hide the difference between two functions from a few samples.
            self._checkpoint.check_problem({"objective": self._objective_name}, {"objective": name})
        best_value = None
        if self.summary and self.summary.evaluation_count >= len(self.log):
            best_value = self.summary.best_merit
        try:
            verifier.verify_values(is_noisy, best_value)
        except ObjectiveMismatchError as error:
            raise self._checkpoint.make_mismatch_error(str(error)) from None

    def _add_fingerprint(self, fingerprint: str | None) -> None:
        if fingerprint not in self._fingerprints:
            self._fingerprints.append(fingerprint)
            self._unwritten_records.append(_encode_json(RecordType.OBJECTIVE, fingerprint))

    def _load_records(self, records: list[memoryview]) -> None:
        variable_count = self._space.variable_count
        for record in records:
            body = bytes(record[1:])
            match RecordType(bytes(record[:1])):
                case RecordType.EVALUATIONS:
                    self.log.append_bytes(body)
                case RecordType.GRADIENTS:
                    words = np.frombuffer(body, "<u8")
                    count = len(words) // (1 + variable_count)
                    gradients = words[count:].view("<f8").reshape(count, variable_count)
                    self._gradients.update(zip(words[:count].tolist(), gradients, strict=True))
                case RecordType.OBJECTIVE:
                    self._fingerprints.append(json.loads(body))
                case RecordType.BUDGET:
                    start, budget = json.loads(body)
                    self._budgets.append((int(start), float(budget)))
                case RecordType.SUMMARY:
                    self.summary = decode_summary(json.loads(body), self._space.dim)
        self.cache = EvaluationCache(self.log)

    def _flush_records(self, force_sync: bool = False) -> None:
        """Write all buffers. Records that cannot be written are retried at the next call."""
        with self._checkpoint.guard_write():
            with self._write_limiter.measure_write():
                self._encode_buffers()
                if self._journal is None:
                    self._journal = self._create_file()
                while self._unwritten_records:
                    self._journal.append_record(self._unwritten_records[0])
                    self._unwritten_records.popleft()
            self._journal.sync_file(force_sync)

    def _encode_buffers(self) -> None:
        if self._buffered_gradients:
            xs, gradients = map(np.concatenate, zip(*self._buffered_gradients, strict=True))
            body = compute_point_keys(xs).astype("<u8").tobytes()
            body += gradients.astype("<f8").tobytes()
            self._unwritten_records.append(RecordType.GRADIENTS + body)
            self._buffered_gradients.clear()
        if self._buffered_evaluations:
            xs, values = map(np.concatenate, zip(*self._buffered_evaluations, strict=True))
            log = EvaluationLog(self._space.variable_count)
            log.append_batch(xs, values)
            self._unwritten_records.append(RecordType.EVALUATIONS + log.export_bytes())
            self._buffered_evaluations.clear()
            self._buffered_bytes = 0
        if self._unwritten_summary:
            record = _encode_summary_record(self._unwritten_summary)
            if self.summary is None or record != _encode_summary_record(self.summary):
                self._unwritten_records.append(record)
            self.summary = self._unwritten_summary
            self._unwritten_summary = None

    def _create_file(self) -> Journal:
        """Write a new file, or upgrade an older one with the points that the replay found."""
        assert self._contents is not None
        records = [
            bytes(record)
            for record in self._contents.records
            if bytes(record[:1]) != RecordType.EVALUATIONS
        ]
        entries_per_record = MAX_BUFFERED_BYTES // self._space.x_low.nbytes
        for entries in batched(self.cache.iterate_entries(), entries_per_record, strict=False):
            log = EvaluationLog(self._space.variable_count)
            for entry in entries:
                log.append_entry(entry)
            records.append(RecordType.EVALUATIONS + log.export_bytes())
        return Journal.create_file(self._checkpoint.path, self._contents.header, records)


def read_outputs(path: PathLike) -> tuple[list[str], dict[str, str]]:
    """Return the planned output files of a checkpoint's run, and the digests of written ones."""
    with translate_read_errors(path, FORMAT_KIND):
        contents = read_journal(Path(path))
        digests: dict[str, str] = {}
        for record in contents.records:
            if bytes(record[:1]) == RecordType.OUTPUT:
                digests |= json.loads(bytes(record[1:]))
        return list(contents.header["outputs"]), digests


def record_output(checkpoint: Checkpoint, output_path: Path) -> None:
    """Store the digest of a file that the run has written, so that it may replace that file."""
    digests = {str(output_path.resolve()): compute_file_digest(output_path)}
    with checkpoint.guard_write(), checkpoint.acquire_lock():
        contents = read_journal(checkpoint.path)
        if contents.stored_version == FORMAT_VERSION:
            with closing(Journal(checkpoint.path, contents.length)) as journal:
                journal.append_record(_encode_json(RecordType.OUTPUT, digests))
                journal.sync_file(force=True)


def _encode_json(record_type: RecordType, data: Any) -> bytes:
    return record_type + json.dumps(data).encode()


def _encode_summary_record(summary: Summary) -> bytes:
    return _encode_json(RecordType.SUMMARY, encode_summary(summary))
