"""Queries that list what is stored: `status`, `runs`, `events` and `stream`."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated

import numpy as np
import pyarrow as pa
from msgspec import Meta

from incumbent_proto import limits
from incumbent_proto.amounts import Clock
from incumbent_proto.errors import InputError, NotFoundError
from incumbent_proto.seeds import seed_for
from incumbent_proto.statuses import STATUSES
from incumbent_server.queries.columns import table_of_columns
from incumbent_server.store import Store, experiments, listings
from incumbent_server.store.snapshot import RunColumns, Snapshot
from incumbent_server.store.stream import Design, deal
from incumbent_server.values import features
from incumbent_server.values.layout import numbered
from incumbent_server.values.options import Selecting
from incumbent_server.values.parsing import Options, check_choice
from incumbent_server.values.selection import runs_not_made
from incumbent_server.values.solvers import Solvers


@dataclass(frozen=True, kw_only=True)
class StatusOptions(Options):
    query = "status"


@dataclass(frozen=True, kw_only=True)
class AttemptOptions(Options):
    """Which attempts to list or delete."""

    query = "delete"
    selecting: Selecting
    run: str | None = None
    status: str | None = None

    def __post_init__(self) -> None:
        if self.run == "":
            raise InputError("the run's id is empty; `incumbent runs` lists the ids")
        if self.status is not None:
            check_choice("status", self.status, STATUSES)


@dataclass(frozen=True, kw_only=True)
class RunsOptions(AttemptOptions):
    query = "runs"
    details: bool = False
    latest: Annotated[int, Meta(ge=1)] | None = None


@dataclass(frozen=True, kw_only=True)
class EventsOptions(AttemptOptions):
    query = "events"
    leaves_out = ("status",)
    clock: Clock | None = None


@dataclass(frozen=True, kw_only=True)
class StreamOptions(Options):
    query = "stream"
    n: Annotated[int, Meta(le=limits.POSITIONS)] | None = None


@dataclass(frozen=True)
class StatusResult:
    table: pa.Table
    """A row for each version of each solver."""
    experiment: str
    sign: int
    has_stopped: bool
    """Whether a race has stopped the latest version of some solver."""


@dataclass(frozen=True)
class RunList:
    table: pa.Table
    counted: int
    has_details: bool


@dataclass(frozen=True)
class EventList:
    table: pa.Table
    runs: int
    objective: str
    direction: int
    """The sign that the runs' instances share, or 0."""
    clock: Clock
    end: float
    """Of the longest run, within its budget."""


@dataclass(frozen=True)
class StreamResult:
    table: pa.Table
    instances: int
    design: Design


def status(store: Store, snapshot: Snapshot, options: StatusOptions) -> StatusResult:
    attempts, runs, versions = snapshot.attempts, snapshot.runs, snapshot.versions
    solvers, indexes = Solvers(snapshot), range(len(versions))
    latest = {solvers.find(name) for name in solvers.history}
    _, one_in_each_cell = numbered(runs.version, runs.instance)
    versions_of = {
        "instances": runs.version[one_in_each_cell],
        "runs": runs.version,
        **{name: runs.version[runs.have(name)] for name in ("crashed", "invalid")},
        **{name: attempts.version[attempts.have(name)] for name in ("running", "interrupted")},
    }
    columns = {
        "solver": [version.solver for version in versions],
        "version": [version.version for version in versions],
        "latest": [index in latest for index in indexes],
        **{name: np.bincount(each, minlength=len(versions)) for name, each in versions_of.items()},
        "planned": [len(snapshot.plan_of(index)) for index in indexes],
        "missing": [runs_not_made(snapshot, index) for index in indexes],
        "params": [version.params for version in versions],
    }
    return StatusResult(
        table=table_of_columns(columns),
        experiment=snapshot.definition.name,
        sign=snapshot.definition.sign,
        has_stopped=any(map(snapshot.stopped, latest)),
    )


def runs(store: Store, snapshot: Snapshot, options: RunsOptions) -> RunList:
    chosen = attempts_of(store, snapshot, options)
    if options.latest:
        chosen = chosen.take(slice(-options.latest, None))
    has_details = options.details or options.run is not None
    with store.database.read() as session:
        table = listings.runs(session, snapshot.definition.name, chosen.number, details=has_details)
    return RunList(table, int(chosen.counted.sum()), has_details)


def events(store: Store, snapshot: Snapshot, options: EventsOptions) -> EventList:
    chosen = attempts_of(store, snapshot, options)
    size = int(chosen.events.sum())
    if size > limits.ROWS:
        raise InputError(f"that is {size:,} events, and the limit is {limits.ROWS:,}; use --solvers, --where or --run")
    with store.database.read() as session:
        table = listings.traces(session, chosen.number, with_clock=bool(chosen.cpu_clock.any()))
    clock = _clock_of_chart(chosen, options.clock)
    lengths = np.fmin(chosen.seconds, chosen.budget_seconds)
    if clock == "evaluations":
        lengths = np.fmin(chosen.evaluations, chosen.budget_evaluations)
    signs = np.unique(snapshot.instances.sign[chosen.instance])
    return EventList(
        table=table,
        runs=len(chosen),
        objective=snapshot.definition.objective,
        direction=int(signs[0]) if len(signs) == 1 else 0,
        clock=clock,
        end=float(np.fmax.reduce(lengths, initial=0)),
    )


def _clock_of_chart(runs: RunColumns, asked: Clock | None) -> Clock:
    if asked is None:
        is_counted = np.isnan(runs.seconds).all() or not np.isnan(runs.budget_evaluations).all()
        return "evaluations" if is_counted or runs.mix_clocks else runs.time_clock
    if asked != "evaluations" and (runs.cpu_clock != (asked == "cpu")).any():
        other = "wall" if asked == "cpu" else "CPU"
        raise InputError(f"--clock {asked} cannot show these runs, since there are traces in {other} seconds")
    return asked


def stream(store: Store, snapshot: Snapshot, options: StreamOptions) -> StreamResult:
    name, design = snapshot.definition.name, snapshot.definition.design
    if design is None or not design.pool:
        raise NotFoundError(f"{name!r} has no stream; `run` gives it one, and so does bench.experiment(instances=…)")
    with store.database.read() as session:
        dealt = experiments.dealt(session, name)
    size = (design.size or len(design.pool)) if options.n is None else options.n
    positions = list(islice(deal(design, dealt), size))
    columns = {
        "position": [each.position for each in positions],
        "instance": [each.instance for each in positions],
        "repeat": [each.repeat for each in positions],
        "member": [each.member for each in positions],
        "seed": [seed_for(design.seed, each.instance, each.repeat) for each in positions],
    }
    return StreamResult(table_of_columns(columns), len({each.instance for each in positions}), design)


def attempts_of(store: Store, snapshot: Snapshot, options: AttemptOptions) -> RunColumns:
    """Unlike in an analysis, a bare name means all of a solver's versions, and runs that do not count are included."""
    attempts, solvers = snapshot.attempts, Solvers(snapshot)
    chosen = np.isin(attempts.version, solvers.every(solvers.labels(options.selecting.solvers)))
    chosen &= features.matching(snapshot.instances, options.selecting.where)[attempts.instance]
    if options.status:
        chosen &= attempts.have(options.status)
    if options.run is not None:
        with store.database.read() as session:
            numbers = listings.numbers(session, snapshot.definition.name, options.run)
        if not numbers:
            raise NotFoundError(f"there is no run {options.run!r:.60}; `incumbent runs` lists them")
        chosen &= np.isin(attempts.number, numbers)
    return attempts.take(chosen)
