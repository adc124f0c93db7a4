"""A run's row, and how its start, its events and its end change it."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from incumbent_proto import limits, pb
from incumbent_proto.amounts import Amount, Clock
from incumbent_proto.errors import InputError
from incumbent_proto.events import EVENT, EVENT_DTYPE
from incumbent_proto.statuses import RUNNING, STATUS_NAMES
from incumbent_proto.text import hide_tokens
from incumbent_server.arrays import Flags, Floats, Groups


class Row(msgspec.Struct, kw_only=True, gc=False):
    """The columns of the table `runs`, which `schema` explains. They are read and written by these names."""

    number: int = 0
    run: str
    experiment: str
    solver: str
    version: str
    params: str | None
    instance: str
    sign: int = 0
    position: int | None
    repeat: int
    seed: int | None
    budget_seconds: float | None
    budget_evaluations: int | None
    started: float
    recorder: str
    token: str
    load: float | None
    checksum: str | None
    status: str = RUNNING
    reason: str | None = None
    objective: float | None = None
    bound: float | None = None
    overdue: float | None = None
    late: bool = False
    seconds: float | None = None
    evaluations: int | None = None
    received: int = 0
    events: int = 0
    cpu_seconds: float | None = None
    peak_memory: int | None = None
    verified: bool = False
    killed: bool = False
    gap: float | None = None
    absolute_gap: float | None = None
    cpu_clock: bool = False
    retry: int = 0
    wall_seconds: float | None = None
    lost_seconds: float | None = None
    disturbed: bool = False
    pinned: bool | None = None
    warmed_up: bool | None = None


COLUMNS = Row.__struct_fields__


def as_columns(rows: Iterable[Row]) -> dict[str, Sequence[Any]]:
    """Transpose one row or more. Going through tuples is several times as fast as reading each field by its name."""
    return dict(zip(COLUMNS, zip(*map(msgspec.structs.astuple, rows), strict=True), strict=True))


def started(run: str, start: pb.Start, token: str, now: float) -> Row:
    """Return the row of a new attempt. Its number, its sign and perhaps its repeat are still to be set."""
    solver = start.solver
    version = solver.version or "unversioned"
    seconds = start.budget_seconds if start.HasField("budget_seconds") else None
    evaluations = start.budget_evaluations if start.HasField("budget_evaluations") else None
    limits.check_name("run", run)
    limits.check_name("solver", solver.name)
    limits.check_name("version", version)
    seconds_are_valid = seconds is None or 0 < seconds < math.inf
    evaluations_are_valid = evaluations is None or 0 < evaluations <= 2**53
    if not (seconds_are_valid and evaluations_are_valid):
        raise InputError("a budget must be positive and finite")
    if len(solver.params) > limits.LOG_BYTES or max(start.position, start.repeat) > 2**53:
        raise InputError("the parameters, the position or the repeat are past their limit")
    if start.retry > limits.RETRIES:
        raise InputError(f"a run can be retried {limits.RETRIES:,} times at most")
    return Row(
        run=run,
        experiment=start.experiment,
        solver=solver.name,
        version=version,
        params=hide_tokens(solver.params) or None,
        instance=start.instance.name,
        position=start.position or None,
        repeat=start.repeat,
        seed=start.seed if start.HasField("seed") else None,
        budget_seconds=seconds,
        budget_evaluations=evaluations,
        # A client's clock that is ahead must not let its version outrank later ones.
        started=start.started if 0 < start.started < now else now,
        recorder=start.recorder,
        token=token,
        load=start.load if start.HasField("load") else None,
        checksum=start.checksum[:64] or None,
        cpu_clock=start.cpu_clock,
        retry=start.retry,
    )


def check_end(end: pb.End, received: int) -> None:
    if end.events != received:
        raise InputError(f"the run ends with {end.events:,} events, but {received:,} have arrived")
    if end.status not in STATUS_NAMES or not 0 <= end.seconds < math.inf or end.evaluations > limits.EVALUATIONS:
        raise InputError("the run ends with an unknown status, or a length that is no count or time")
    if end.ByteSize() > limits.SOLUTION_BYTES and len(end.solution.encode()) > limits.SOLUTION_BYTES:
        raise InputError(f"the solution is past the limit of {limits.SOLUTION_BYTES:,} bytes")
    if not (0 <= end.wall_seconds < math.inf and 0 <= end.lost_seconds < math.inf):
        raise InputError("the run's wall time, or the time that it lost, is negative or not finite")
    if end.HasField("lost_seconds") and not end.HasField("wall_seconds"):
        raise InputError("the run says how much time it lost, but not its wall time")
    if end.disturbed and not (end.lost_seconds and end.wall_seconds):
        raise InputError("the run is disturbed, but does not say how much of its wall time it lost")


def finish(row: Row, end: pb.End) -> bool:
    """Apply the end record. True if the run's only result came after its budget, and now counts at the budget."""
    row.status = STATUS_NAMES[end.status]
    row.verified = end.verified
    row.killed = end.killed
    row.gap = end.gap if end.gap > 0 else None
    row.absolute_gap = end.absolute_gap if end.absolute_gap > 0 else None
    row.reason = hide_tokens(end.reason)[: limits.LOG_BYTES] or None
    if end.HasField("seconds"):
        row.seconds = max(end.seconds, row.seconds or 0)
    if end.HasField("evaluations"):
        row.evaluations = max(end.evaluations, row.evaluations or 0)
    if end.HasField("cpu_seconds"):
        row.cpu_seconds = end.cpu_seconds
    if end.HasField("peak_memory"):
        row.peak_memory = end.peak_memory
    row.wall_seconds = end.wall_seconds if end.HasField("wall_seconds") else None
    row.lost_seconds = end.lost_seconds if end.HasField("lost_seconds") else None
    row.disturbed = end.disturbed
    row.pinned = end.pinned if end.HasField("pinned") else None
    row.warmed_up = end.warmed_up if end.HasField("warmed_up") else None
    if row.overdue is not None:
        if row.objective is None and row.status in ("finished", "optimal") and not end.killed:
            row.objective = row.overdue
            row.late = True
            row.events += 1
        elif row.status == "optimal":
            row.status = "finished"  # What it proved optimal came too late to count.
        if row.objective is None and not row.reason and row.status != "interrupted":
            row.reason = _why_too_late(row)
        if not row.late and not row.reason and end.solution:
            row.reason = f"its solution may be that of {row.overdue:.15g}, which came after the budget"
    return row.late


def _why_too_late(row: Row) -> str:
    """Return the reason of a run that has no result, since all that it reported came after its budget."""
    spending: list[tuple[float | None, float | None, Clock]] = [
        (row.evaluations, row.budget_evaluations, "evaluations"),
        (row.seconds, row.budget_seconds, "cpu" if row.cpu_clock else "seconds"),
    ]
    overruns = [
        f"{Amount(spent, clock)} with a budget of {Amount(budget, clock)}"
        for spent, budget, clock in spending
        if spent is not None and budget is not None and spent > budget
    ]
    return f"it reported {row.overdue:.15g} too late to count, and nothing in time: it took {', and '.join(overruns)}"


def late_event(row: Row) -> dict[str, Any]:
    """Return the event at which a late result counts."""
    return {
        "number": row.number,
        "seconds": _within_budget(row.seconds, row.budget_seconds),
        "evaluations": _within_budget(row.evaluations, row.budget_evaluations),
        "objective": row.objective,
    }


def _within_budget(spent: float | None, budget: float | None) -> float | None:
    return spent if spent is None or budget is None else min(spent, budget)


class NewEvents:
    """The events that have arrived for some runs, sifted all at once."""

    def __init__(self, rows: Sequence[Row], packed: Sequence[list[bytes]]) -> None:
        self._rows = rows
        sizes = np.array([sum(map(len, parts)) // EVENT.size for parts in packed])
        events = np.frombuffer(b"".join([part for parts in packed for part in parts]), EVENT_DTYPE)
        # Each field is copied out, since what follows is faster on numbers that lie side by side.
        self._seconds = events["seconds"].copy()
        self._evaluations = events["evaluations"].copy()
        self._objective = events["objective"].copy()
        self._bound = events["bound"].copy()
        self._runs = Groups.of_sizes(self._seconds, sizes)
        self._sign = self._column("sign")

    def disordered(self) -> list[Row]:
        """The runs in which a clock is negative, is infinite or goes back."""
        wrong = np.zeros(len(self._seconds), dtype=bool)
        for clock, name in ((self._seconds, "seconds"), (self._evaluations, "evaluations")):
            wrong |= (clock < self._highest_before(clock, np.fmax(self._column(name), 0))) | (clock > 2**53)
        return [self._rows[index] for index in np.unique(self._runs.group[wrong])]

    def apply(self) -> pa.Table:
        """Bring the rows up to date, and return the events to keep: improvements within the budget."""
        run = self._runs.group
        sign = self._sign
        in_time = ~(self._seconds > self._column("budget_seconds")[run])
        in_time &= ~(self._evaluations > self._column("budget_evaluations")[run])
        improving = self._improves(self._objective, -sign, "objective")
        better = improving & in_time
        overdue = improving & ~in_time
        tighter = self._improves(self._bound, sign, "bound") & in_time
        kept = better | tighter

        self._advance("objective", self._objective, better, -sign)
        self._advance("overdue", self._objective, overdue, -sign)
        self._advance("bound", self._bound, tighter, sign)
        self._advance("seconds", self._seconds, ~np.isnan(self._seconds), np.abs(sign))
        self._advance("evaluations", self._evaluations, ~np.isnan(self._evaluations), np.abs(sign))
        for row, count in zip(self._rows, np.bincount(run[kept], minlength=len(sign)).tolist(), strict=True):
            row.events += count
            if row.evaluations is not None:
                row.evaluations = math.ceil(row.evaluations)

        def column(values: Floats, present: Flags) -> pa.Array:
            return pa.array(values[kept], mask=None if present.all() else ~present[kept])

        counted = ~np.isnan(self._evaluations)
        return pa.table(
            {
                "number": np.array([row.number for row in self._rows])[run[kept]],
                "seconds": column(self._seconds, ~np.isnan(self._seconds)),
                "evaluations": column(np.ceil(np.fmax(self._evaluations, 0)).astype(np.int64), counted),
                "objective": column(self._objective, better),
                "bound": column(self._bound, tighter),
            }
        )

    def _column(self, name: str) -> Floats:
        """Return a column of the rows, with NaN for None."""
        return np.array([getattr(row, name) for row in self._rows], dtype=float)

    def _highest_before(self, values: Floats, earlier: Floats) -> Floats:
        """Return, for each event, the highest of its run's values before it and of the run's `earlier` one."""
        before = np.roll(self._runs.like(values).running_max(), 1)
        before[self._runs.offsets[:-1]] = -np.inf
        return np.fmax(before, earlier[self._runs.group])

    def _improves(self, values: Floats, upwards: Floats, name: str) -> Flags:
        """Flag the values that beat all before them and the column. `upwards` is 1 where higher is better."""
        finite = np.isfinite(values)
        if not finite.any():
            return finite
        gains = np.where(finite, values * upwards[self._runs.group], np.nan)
        return gains > self._highest_before(gains, upwards * self._column(name))

    def _advance(self, name: str, values: Floats, chosen: Flags, upwards: Floats) -> None:
        """Move a column of the rows to the furthest of the chosen values."""
        if chosen.any():
            gains = self._runs.like(np.where(chosen, values * upwards[self._runs.group], np.nan)).reduce(np.fmax)
            furthest = upwards * np.fmax(gains, upwards * self._column(name))
            for row, value in zip(self._rows, furthest.tolist(), strict=True):
                if not math.isnan(value):
                    setattr(row, name, value)
