"""An experiment at one moment, as arrays: everything that analysis needs except the traces."""

import json
from dataclasses import dataclass, fields
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from incumbent_proto.amounts import Clock
from incumbent_proto.statuses import STATUSES, UNREAD
from incumbent_proto.views import versions_query
from incumbent_server.arrays import Flags, Floats, Groups, Ints
from incumbent_server.store.claims import DOUBTS, Doubt
from incumbent_server.store.database import Session
from incumbent_server.store.experiments import Definition, definition
from incumbent_server.store.judging import JUDGED_RUNS, STANDINGS, Standing, judging


class Version(NamedTuple):
    solver: str
    version: str
    params: str | None
    first_declared: float
    age: int
    """0 for the solver's latest version, 1 for the one before, and so on."""
    planned: int
    """The last position of the stream that was planned for it, or 0."""
    stopping: str
    """Either "racing" or "stopped" if it runs only until the comparison is decided."""


@dataclass(frozen=True)
class Instances:
    """In the order of their names."""

    names: list[str]
    sign: Floats
    best_known: Floats
    features_json: list[str | None]

    @cached_property
    def features(self) -> dict[str, list[Any]]:
        """Each feature's value for each instance, None where it has none."""
        rows = json.loads(f"[{','.join(text or '{}' for text in self.features_json)}]")
        return {name: [row.get(name) for row in rows] for name in sorted({name for row in rows for name in row})}


@dataclass(frozen=True)
class RunColumns:
    """One element for each run. NaN is an absent value, and 0 an absent position."""

    number: Ints
    version: Ints
    instance: Ints
    repeat: Ints
    position: Ints
    status: Ints
    doubt: Ints
    standing: Ints
    counted: Flags
    late: Flags
    verified: Flags
    unread: Flags
    """Whether some of what the solver reported could not be read."""
    objective: Floats
    bound: Floats
    seconds: Floats
    evaluations: Floats
    budget_seconds: Floats
    budget_evaluations: Floats
    events: Ints
    cpu: Ints
    """Runs on one model of CPU share a number, and 0 is unknown."""
    cpu_clock: Flags
    """Whether `seconds`, `budget_seconds` and the trace are in CPU time."""
    cpu_seconds: Floats
    crashed_before: Flags
    """Whether the run counts in the place of a crash."""
    disturbed: Flags
    loss_unmeasured: Flags
    """Whether a runner timed the run, but could not tell how much time it lost."""
    pinned: Ints
    """1 for yes, −1 for no, and 0 where it does not apply."""
    warmed_up: Ints
    """Like `pinned`."""

    def __len__(self) -> int:
        return len(self.number)

    def take(self, chosen: Flags | Ints | slice) -> RunColumns:
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool and chosen.all():
            return self  # Most questions are about all runs, and copying those would be a third of the work.
        return RunColumns(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def have(self, *statuses: str) -> Flags:
        flags: Flags = np.array([status in statuses for status in STATUSES])[self.status]
        return flags

    def are(self, doubt: Doubt) -> Flags:
        flags: Flags = self.doubt == DOUBTS.index(doubt)
        return flags

    def stand(self, standing: Standing) -> Flags:
        flags: Flags = self.standing == STANDINGS.index(standing)
        return flags

    @property
    def were_replaced(self) -> Flags:
        return self.stand("disturbed") | self.stand("retried")

    @property
    def time_clock(self) -> Clock:
        """The clock of the runs' times, provided that they share one."""
        return "cpu" if self.cpu_clock.any() else "seconds"

    @property
    def mix_clocks(self) -> bool:
        return bool(self.cpu_clock.any() and not self.cpu_clock.all())

    @property
    def answered_wrongly(self) -> Flags:
        """The runs whose solution or claim is false."""
        return self.have("invalid") | self.are("wrong")


@dataclass(frozen=True)
class Snapshot:
    definition: Definition
    instances: Instances
    versions: list[Version]
    """By solver, and in the order in which they first appeared."""
    attempts: RunColumns
    """Every attempt, in the order of their numbers."""
    plan: Ints
    """The planned positions, ascending."""
    raised: float = 0
    """When the plan was last raised after results were in, as a Unix time."""

    @cached_property
    def runs(self) -> RunColumns:
        """The attempts that count."""
        return self.attempts.take(self.attempts.counted)

    def plan_of(self, version: int) -> Ints:
        return self.plan[self.plan <= self.versions[version].planned]

    def stopped(self, version: int) -> bool:
        return self.versions[version].stopping == "stopped"

    def missing(self, version: int) -> Ints:
        """The positions that were planned for a version, and have no run yet."""
        return self._missing[version]

    @cached_property
    def _missing(self) -> list[Ints]:
        plans = [self.plan_of(version) for version in range(len(self.versions))]
        if not len(self.plan):
            return plans
        made = Groups.sorted(self.runs.position.astype(float), self.runs.version, len(self.versions))
        return [plan[~np.isin(plan, made[version])] for version, plan in enumerate(plans)]


def load(session: Session, name: str) -> Snapshot:
    found = definition(session, name)
    instances = session.table(
        """SELECT instance, sign::DOUBLE AS sign, coalesce(best_known, 'nan') AS best_known, features
        FROM instances WHERE experiment = $name ORDER BY instance""",
        name=name,
    )
    versions = _load_versions(session, name)
    plan = session.arrays("SELECT position FROM stream WHERE experiment = $name AND planned ORDER BY 1", name=name)
    ((raised,),) = session.rows("SELECT max(time) FROM history WHERE experiment = $name AND kind = 'plan'", name=name)
    return Snapshot(
        definition=found,
        instances=Instances(
            names=instances["instance"].to_pylist(),
            sign=instances["sign"].to_numpy(),
            best_known=instances["best_known"].to_numpy(),
            features_json=instances["features"].to_pylist(),
        ),
        versions=versions,
        attempts=_load_attempts(session, name, versions, instances["instance"]),
        plan=plan["position"],
        raised=raised or 0,
    )


def _load_versions(session: Session, name: str) -> list[Version]:
    versions = versions_query("declarations WHERE experiment = $name", "runs WHERE experiment = $name")
    declared = session.rows(f"SELECT {', '.join(Version._fields)} FROM ({versions})", name=name)
    return sorted(map(Version._make, declared), key=attrgetter("solver", "first_declared", "version"))


def _load_attempts(session: Session, name: str, versions: list[Version], instances: pa.ChunkedArray) -> RunColumns:
    """Versions, instances and statuses become indexes into their lists."""
    indexed_versions = {
        "solver": pa.array([each.solver for each in versions], pa.string()),
        "version": pa.array([each.version for each in versions], pa.string()),
        "v": np.arange(len(versions)),
    }
    floats = ("objective", "bound", "seconds", "evaluations", "budget_seconds", "budget_evaluations")
    runs = session.arrays(
        f"""SELECT number, v AS version, i AS instance, repeat, coalesce(position, 0) AS position,
            list_position({list(STATUSES)}, status) - 1 AS status,
            list_position({list(DOUBTS)}, doubt) - 1 AS doubt,
            (list_position({list(STANDINGS)}, standing) - 1)::TINYINT AS standing,
            cpu_clock, crashed_before, disturbed, wall_seconds IS NOT NULL AND lost_seconds IS NULL AS loss_unmeasured,
            if(cpu_seconds >= 0 AND isfinite(cpu_seconds), cpu_seconds, 'nan') AS cpu_seconds,
            coalesce(2 * pinned::TINYINT - 1, 0)::TINYINT AS pinned,
            coalesce(2 * warmed_up::TINYINT - 1, 0)::TINYINT AS warmed_up,
            counted, late, events, verified,
            coalesce(c, 0) AS cpu, coalesce(starts_with(reason, $unread), false) AS unread,
            {", ".join(f"coalesce({column}::DOUBLE, 'nan') AS {column}" for column in floats)}
        FROM {JUDGED_RUNS} JOIN versions USING (solver, version) JOIN numbered USING (instance)
        LEFT JOIN (SELECT recorder, hash(cpu) AS c FROM recorders WHERE cpu != '') USING (recorder) ORDER BY number""",
        **judging(session, name),
        unread=UNREAD,
        versions=pa.table(indexed_versions),
        numbered=pa.table({"instance": instances, "i": np.arange(len(instances))}),
    )
    return RunColumns(**runs)
