"""The search of `minimize`, with an ask-and-tell interface."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import IntEnum
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy.optimize import OptimizeResult

from fmc.optimize.evaluation_log import EvaluationLog, LogEntry, parse_evaluations
from fmc.optimize.pending_points import PendingPoints, correct_rounding
from fmc.optimize.portfolio_options import PortfolioOptions, find_unused_parts
from fmc.optimize.result import apply_summary, create_summary, decode_summary, encode_summary
from fmc.optimize.scheduler import Scheduler, split_requests, validate_batch_size
from fmc.optimize.search_space import SearchSpace
from fmc.protocols import Critic, Distance, Policy
from fmc.storage.archive import read_archive, write_archive
from fmc.storage.checkpoint import create_generator, get_generator_state
from fmc.storage.point_keys import compute_point_keys
from fmc.utils.types import Array, PathLike, Seed
from fmc.utils.validation import InputError, resolve_rng, validate_flag

FORMAT_KIND = "optimizer"
FORMAT_VERSION = 2
# A file may ask for MAX_ASKS_PER_TELL points for each stored value, plus MAX_UNTOLD_POINTS.
MAX_ASKS_PER_TELL = 10
MAX_UNTOLD_POINTS = 300_000


class _Call(IntEnum):
    """The methods that change the search. A file stores these numbers."""

    ASK = 0
    TELL = 1
    RESULT = 2


class Optimizer:
    """`ask` for points, evaluate them anywhere, and `tell` their values.

    Values may arrive in any order, in parts, or for points that were never asked for. `ask` may be
    called again before `tell`. Each argument has the same meaning as in `minimize`.

    Args:
        bounds: (low, high) pairs or a `scipy.optimize.Bounds`.
        x0: The start. Default: the center of the bounds.
        integrality: True for each integer variable.
        log_scale: True for each variable to search on a logarithmic scale.
        constraints: Inequalities in SciPy's forms.
        noisy: Minimize the mean of a noisy objective.
        batch_size: The default number of points of `ask`.
        moves: Replace the portfolio by one swarm with these moves.
        without: The parts of the portfolio to disable.
        critic: Weights for the swarms' cloning, computed from walkers in your coordinates.
        distance: The swarms' distance between points in your coordinates.
        rng: A seed or a generator.

    Raises:
        InputError: If an argument is invalid, or could have no effect.
    """

    def __init__(
        self,
        bounds: Any = None,
        *,
        x0: Any = None,
        integrality: Any = None,
        log_scale: Any = None,
        constraints: Any = None,
        noisy: bool = False,
        batch_size: int | None = None,
        moves: Sequence[Policy] | None = None,
        without: Collection[str] = (),
        critic: Critic | None = None,
        distance: Distance | None = None,
        rng: Seed = None,
    ) -> None:
        self._space = SearchSpace(bounds, x0, integrality, log_scale)
        self._x0 = np.empty(0) if x0 is None else np.array(x0, float)
        rng = resolve_rng(rng)
        self._initial_rng_state = get_generator_state(rng)
        options = PortfolioOptions(noisy, moves, without, critic, distance)
        options.validate_without()
        self._scheduler = Scheduler(self._space, rng, options, constraints)
        self._batch_size = validate_batch_size("batch_size", batch_size)
        self._pending = PendingPoints(self._space)
        self._log = EvaluationLog(self._space.variable_count)
        self._calls = array("q")  # pairs of a `_Call` and its number of points

    def ask(self, n: int | None = None) -> Array:
        """Return points to evaluate.

        Args:
            n: How many. Default: `batch_size`, or else as many as the next step needs.

        Returns:
            `(n, variables)` points within the bounds. Unless the search is noisy, no point with an
            integer variable is returned twice, except to retry an overdue one. There are therefore
            fewer rows, and finally none, once an integer grid is exhausted.

        Raises:
            InputError: If `n` is not a positive integer, or is too large.
        """
        count = validate_batch_size("n", n) or self._batch_size
        self._calls.extend((_Call.ASK, count or 0))
        context = self._scheduler.context
        while request := self._pending.pop_expired_request(len(self._log), context.batch_size):
            self._scheduler.expire_request(request)
        context.batch_size = count or 1
        xs, requests = self._scheduler.request_points(count)
        for x, request in zip(xs, split_requests(requests), strict=True):
            self._pending.add_request(x, request, len(self._log))
        return xs

    def tell(self, points: Any, values: Any) -> None:
        """Report evaluations.

        Args:
            points: `(n, variables)` points, or one point. A point that rounding has moved just
                outside the bounds counts as the nearest point within them.
            values: Their values. NaN marks a failed evaluation.

        Raises:
            InputError: If the shapes do not match, or a point is farther outside the bounds or has
                a fraction in an integer variable. No value is then recorded.
        """
        xs, values = parse_evaluations(points, values, self._space.variable_count)
        self._record_evaluations(correct_rounding(self._space, xs), values)

    @property
    def result(self) -> OptimizeResult:
        """The result so far, as `minimize` returns it.

        Raises:
            InputError: If no value has been told.
        """
        if not (len(self._log) or self._scheduler.is_exhausted):
            raise InputError("There is no result yet: call ask(), and then tell(points, values).")
        return self._compute_result()

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Store every call and every evaluation. Pending points may be told after loading.

        Args:
            path: The file to write.
            overwrite: Whether to replace an existing file.

        Raises:
            InputError: If the file exists, cannot be written, or would exceed 1 GiB.
        """
        overwrite = validate_flag("overwrite", overwrite)
        scheduler = self._scheduler
        space = self._space
        calls = np.array(self._calls).reshape(-1, 2)
        _check_ask_count(calls, len(self._log))
        header = {
            "problem": scheduler.describe_options(),
            "rng": self._initial_rng_state,
            "batch_size": self._batch_size,
            "summary": encode_summary(create_summary(scheduler.context, scheduler.statistics)),
        }
        arrays = {
            "bounds": np.column_stack([space.x_low, space.x_high]),
            "integrality": space.integrality,
            "log_scale": space.log_scale,
            "x0": self._x0,
            "calls": calls,
            **self._log.export_arrays(),
        }
        write_archive(path, FORMAT_KIND, FORMAT_VERSION, header, arrays, overwrite)

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        constraints: Any = None,
        moves: Sequence[Policy] | None = None,
        critic: Critic | None = None,
        distance: Distance | None = None,
    ) -> Self:
        """Rebuild an optimizer by repeating the stored calls.

        Functions are not stored, so pass them again, in their initial state.

        Args:
            path: A file that `save` wrote.
            constraints: As in the original call.
            moves: As in the original call.
            critic: As in the original call.
            distance: As in the original call.

        Returns:
            An optimizer with every stored evaluation.

        Raises:
            InputError: If the file is unreadable, or was saved with other functions.
        """
        with read_archive(path, FORMAT_KIND, FORMAT_VERSION) as (header, arrays):
            problem = header["problem"]
            # Earlier versions accepted and stored parts that had no effect on the search.
            unused_parts = find_unused_parts(problem["without"], problem["noisy"], problem["moves"])
            problem["without"] = [part for part in problem["without"] if part not in unused_parts]
            bounds = arrays["bounds"]
            optimizer = cls(
                bounds,
                x0=np.clip(arrays["x0"], *bounds.T) if arrays["x0"].size else None,
                integrality=arrays["integrality"],
                log_scale=arrays["log_scale"],
                constraints=constraints,
                noisy=problem["noisy"],
                batch_size=header["batch_size"],
                moves=moves,
                without=problem["without"],
                critic=critic,
                distance=distance,
                rng=create_generator(header["rng"]),
            )
            for name, value in optimizer._scheduler.describe_options().items():
                if problem[name] != value:
                    raise InputError(
                        f"{path} was saved with other {name} ({problem[name]}, not {value}). "
                        f"Pass the same {name}= to Optimizer.load."
                    )
            log = EvaluationLog(optimizer._space.variable_count)
            log.append_arrays(arrays)
            optimizer._restore_state(arrays["calls"], log, header["summary"])
        return optimizer

    def _compute_result(self) -> OptimizeResult:
        self._calls.extend((_Call.RESULT, 0))  # It may end a sequential halving.
        is_finished = self._scheduler.is_exhausted and not self._pending
        message = "Found no more points to try." if is_finished else "The best so far."
        return self._scheduler.compute_result(message, len(self._log))

    def _record_evaluations(self, xs: Array, values: Array) -> None:
        """Log the evaluations, and pass each valid one to its request or as an external one."""
        self._calls.extend((_Call.TELL, len(values)))
        self._log.append_batch(xs, values)
        # Exact matches come first, so that a rounded point cannot take the request of one.
        requests = [self._pending.pop_exact_request(x) for x in xs]
        for i, (x, request) in enumerate(zip(xs, requests, strict=True)):
            if request is None:
                request = self._pending.pop_nearest_request(x)
            if request is None:
                self._scheduler.add_external_evaluations(x[None], values[i : i + 1])
            else:
                request.task.xs[request.rows] = x  # The result reports the point as it was told.
                self._scheduler.submit_values([request], values[i : i + 1])

    def _restore_state(self, calls: Array, log: EvaluationLog, summary_data: Any) -> None:
        scheduler = self._scheduler
        matched_count = self._replay_calls(calls, log)
        if summary_data is not None:
            # This changes nothing unless the replay has diverged.
            summary = decode_summary(summary_data, self._space.dim)
            scheduler.context.evaluation_count = summary.evaluation_count
            scheduler.statistics.failure_count = summary.failure_count
            apply_summary(summary, scheduler.context, scheduler.statistics)
        elif matched_count < len(log) / 2:
            scheduler.estimate_recommendation(log)

    def _replay_calls(self, calls: Array, log: EvaluationLog) -> int:
        """Repeat the calls, and return how many stored evaluations were asked for again.

        If the search now asks for other points, the stored ones are told as external evaluations.
        """
        _check_ask_count(calls, len(log))
        if calls[calls[:, 0] == _Call.TELL, 1].sum() != len(log):
            raise ValueError("calls and values have different numbers of evaluations")
        entries = iter(log)
        asked_points: defaultdict[int, list[Array]] = defaultdict(list)
        matched_count = 0
        for call, count in calls.tolist():
            match _Call(call):
                case _Call.ASK:
                    xs = self.ask(count or None)
                    for key, x in zip(compute_point_keys(xs).tolist(), xs, strict=True):
                        asked_points[key].append(x)
                case _Call.TELL:
                    told_entries = []
                    for entry in islice(entries, count):
                        if asked_points.get(entry.key):
                            entry = entry._replace(x=asked_points[entry.key].pop())
                            matched_count += 1
                        told_entries.append(entry)
                    self._tell_entries(told_entries)
                case _Call.RESULT:
                    self._compute_result()
        return matched_count

    def _tell_entries(self, entries: list[LogEntry]) -> None:
        """Tell the entries that have a point. The others are counted, and kept for `save`."""
        complete = [entry for entry in entries if entry.x is not None]
        if complete:
            # A version 1 file may hold points that `tell` refuses.
            xs = np.array([entry.x for entry in complete])
            self._record_evaluations(xs, np.array([entry.value for entry in complete]))
        for entry in entries:
            if entry.x is None:
                self._calls.extend((_Call.TELL, 1))
                self._log.append_entry(entry)


def _check_ask_count(calls: Array, told_count: int) -> None:
    """Bound the work of a replay, which a file of a few bytes could otherwise make unlimited."""
    asked_count = np.maximum(calls[calls[:, 0] == _Call.ASK, 1], 1).sum(dtype=float)
    if asked_count > MAX_ASKS_PER_TELL * told_count + MAX_UNTOLD_POINTS:
        raise InputError(
            f"A stored optimizer cannot have been asked for {asked_count:,.0f} points and told "
            f"{told_count:,}."
        )
