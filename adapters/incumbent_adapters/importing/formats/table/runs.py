"""Puts a table's rows together into runs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from incumbent import Budget
from incumbent_adapters import Reading, Result
from incumbent_adapters.importing.formats.table.columns import ColumnUses
from incumbent_adapters.importing.formats.table.rows import ResultRow, SolverRows
from incumbent_adapters.tabular.table import Table
from incumbent_proto.errors import InputError
from incumbent_proto.events import Event, pack_events

_WAYS_OUT = (
    "name the column that tells them apart (--column run=NAME), keep some (--filter NAME=VALUE), "
    "or pass --rows-are-runs"
)


class RunKey(NamedTuple):
    """What the rows of one run share."""

    solver: str
    version: str
    instance: str
    run: str
    seed: str

    def sort_order(self) -> tuple[str, str, int, str, int, str]:
        """Shorter numbers come first, so that run 10 follows run 9."""
        return self.solver, self.instance, len(self.run), self.run, len(self.seed), self.seed

    def whole_seed(self) -> int | None:
        is_storable = re.fullmatch(r"\d{1,20}", self.seed) and int(self.seed) < 2**64
        return int(self.seed) if is_storable else None


def group_rows(
    table: Table, uses: ColumnUses, instances: list[str], parts: list[SolverRows], *, only_times: bool
) -> dict[RunKey, list[ResultRow]]:
    """Return the rows of each run that was made."""
    versions = uses.texts(table, "version")
    numbers = [cell.removesuffix(".0") for cell in uses.texts(table, "run")]
    seeds = [cell.removesuffix(".0") for cell in uses.texts(table, "seed")]
    runs: dict[RunKey, list[ResultRow]] = defaultdict(list)
    for solvers, rows in parts:
        keys = map(RunKey, solvers, versions, instances, numbers, seeds, strict=True)
        for key, row in zip(keys, rows, strict=True):
            measured = row.seconds if only_times else row.objective
            was_made = measured is not None or row.status not in (None, "solved")
            if was_made and not (key.solver and key.instance):
                raise InputError(f"line {row.line} has no {'instance' if key.solver else 'solver'}")
            continues_a_run = row.bound is not None or (key in runs and (row.seconds or row.evaluations))
            if (was_made or continues_a_run) and row.status != "interrupted":
                runs[key].append(row)
    return runs


def traces_of(key: RunKey, rows: list[ResultRow], reading: Reading, *, may_worsen: bool) -> list[list[ResultRow]]:
    """Return rows that share a key as one trace in the order of its clock, or with `--rows-are-runs` as one each.

    A trace must show a best so far, unless it `may_worsen` and its rows stand in the order of their clock.
    """
    if reading.options.rows_are_runs:
        # The order sets the runs' labels, so it goes by what rows hold and not by their lines.
        return [[row] for row in sorted(rows, key=lambda row: repr(row[1:]))]
    if len(rows) == 1:
        return [rows]
    clash = f"lines {rows[0].line} and {rows[1].line} are both {key.solver!r} on {key.instance!r}"
    if not (key.run or key.seed):
        raise InputError(f"{clash}, which could be repeats, a trace or different settings; {_WAYS_OUT}")

    sign = -1 if reading.sense == "max" else 1
    ordered = sorted(rows, key=lambda row: (_clock(row), -sign * (row.objective or 0)))
    costs = [sign * row.objective for row in ordered if row.objective is not None]
    counts = [row.evaluations for row in ordered if row.evaluations is not None]
    is_log = may_worsen and all(_clock(a) < _clock(b) for a, b in pairwise(rows))
    is_improving = costs == sorted(costs, reverse=True) and _clock(ordered[0]) < _clock(ordered[-1])
    if not (is_log or is_improving) or counts != sorted(counts):
        raise InputError(f"{clash} in one run, but are no trace of improvements along a clock; {_WAYS_OUT}")
    return [ordered]


def fill_from_trace(result: Result, trace: list[ResultRow], *, only_times: bool) -> None:
    """Give a result its events, length, status and budget."""
    last = trace[-1]
    result.events = pack_events(map(_event, trace))
    result.seconds = _length(row.seconds for row in trace)
    evaluations = _length(row.evaluations for row in trace)
    result.evaluations = None if evaluations is None else math.ceil(evaluations)
    result.status = _status(trace, only_times=only_times)
    if result.status == "infeasible" and last.has_finite_objective:
        result.status = "invalid"
        result.reason = "its solution is infeasible"
    if last.budget_seconds or last.budget_evaluations:
        result.budget = Budget(last.budget_seconds, int(last.budget_evaluations or 0) or None)


def _clock(row: ResultRow) -> tuple[float, float]:
    return row.seconds or 0, row.evaluations or 0


def _event(row: ResultRow) -> Event:
    return Event(_or_nan(row.seconds), _or_nan(row.evaluations), _or_nan(row.objective), _or_nan(row.bound))


def _or_nan(value: float | None) -> float:
    return math.nan if value is None or math.isinf(value) else value


def _length(readings: Iterable[float | None]) -> float | None:
    """Return the latest reading of a clock, if there is one and it is finite."""
    latest = max((reading for reading in readings if reading is not None), default=math.inf)
    return latest if latest < math.inf else None


def _status(trace: list[ResultRow], *, only_times: bool) -> str:
    """The last status that is stated counts. In a table of times, a solved run is a proof at its time."""
    stated = next((row.status for row in reversed(trace) if row.status), "solved")
    if only_times and stated == "solved":
        last = trace[-1]
        if last.seconds is None:
            raise InputError(f"line {last.line} is solved, but has no time")
        return "optimal" if last.seconds < math.inf else "finished"
    return "finished" if stated in ("solved", "unsolved") else stated
