"""Stores batches of reports in one transaction. What has been stored before is recognised and skipped."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError, NotFoundError
from incumbent_proto.messages import EVENT
from incumbent_server.store import attempts, texts
from incumbent_server.store.attempts import NewEvents, Row
from incumbent_server.store.database import Session, listed
from incumbent_server.store.instances import InstanceEdits
from incumbent_server.store.texts import Texts

RESTORED = "The import brought back runs that had been deleted."
_ABANDONED = "its process ended before it did"
_IS_OPEN = f"(status = 'running' OR status = 'interrupted' AND reason IS NOT DISTINCT FROM '{_ABANDONED}')"
"""A run whose recorder was reported gone can still end, since another copy of its journal may hold the rest."""


class Batch(NamedTuple):
    request: pb.RecordRequest
    token: str


class Ingest:
    """A refusal costs only the run that it is about, so one client cannot harm another that shares the commit."""

    def __init__(self, session: Session, batches: Sequence[Batch], *, restoring: bool = False) -> None:
        self._session, self._batches, self._restoring = session, batches, restoring
        self.refusals: dict[str, str] = {}
        self.warnings: dict[str, str] = {}
        self.added = 0
        self._reimported: list[tuple[str, pb.Start]] = []
        self._reports: dict[str, list[pb.RunReport]] = defaultdict(list)
        self._starts: dict[str, tuple[pb.Start, str]] = {}
        for request, token in batches:
            for report in request.reports:
                self._reports[run := report.run].append(report)
                if report.HasField("start"):
                    self._starts.setdefault(run, (report.start, token))

    def commit(self) -> list[pb.RecordResponse]:
        self._add_recorders()
        self._skip_deleted()
        if self._reports:
            self._add_reports()
        if gone := [recorder for batch in self._batches for recorder in batch.request.gone if recorder]:
            self._session.rows(
                f"""UPDATE runs SET status = 'interrupted', reason = '{_ABANDONED}'
                WHERE status = 'running' AND recorder IN (FROM gone)""",
                gone=listed(gone),
            )
        return [self._response(batch.request) for batch in self._batches]

    def _response(self, request: pb.RecordRequest) -> pb.RecordResponse:
        runs = dict.fromkeys(report.run for report in request.reports) if self.refusals or self.warnings else {}
        refusals, warnings = (
            [pb.Remark(run=run, text=remarks[run]) for run in runs if run in remarks]
            for remarks in (self.refusals, self.warnings)
        )
        return pb.RecordResponse(refusals=refusals, warnings=warnings, absent=self._absent(request.check))

    def _absent(self, runs: Sequence[str]) -> list[str]:
        if not runs:
            return []
        sql = f"FROM given EXCEPT (SELECT run FROM runs WHERE NOT {_IS_OPEN}) EXCEPT SELECT run FROM deleted"
        return [run for (run,) in self._session.rows(sql, given=listed(runs))]

    def _skip_deleted(self) -> None:
        """A late journal cannot bring a deleted run back. An import can, and says so."""
        deleted, given = "FROM deleted WHERE run IN (FROM given)", listed(self._reports)
        for _, run in self._session.rows(deleted, given=given) if self._reports else ():
            if self._restoring:
                self.warnings[run] = RESTORED
            else:
                self._reports.pop(run, None)
                self._starts.pop(run, None)
        if self._restoring and self.warnings:
            self._session.rows(f"DELETE {deleted}", given=given)

    def _add_recorders(self) -> None:
        if recorders := {recorder.id: recorder for batch in self._batches for recorder in batch.request.recorders}:
            for (known,) in self._session.rows(
                "SELECT recorder FROM recorders WHERE recorder IN (FROM given)", given=listed(recorders)
            ):
                del recorders[known]
            rows = [
                [getattr(recorder, field.name) for field in recorder.DESCRIPTOR.fields]
                for recorder in recorders.values()
                if recorder.ByteSize() <= limits.LOG_BYTES
            ]
            self._session.insert("recorders", rows)

    def _add_reports(self) -> None:
        known = self._session.rows(
            f"SELECT run, {_IS_OPEN}, number, checksum FROM runs WHERE run IN (FROM given)",
            given=listed(self._reports),
        )
        rows: dict[str, Row] = {}
        if numbers := [number for _, running, number, _ in known if running]:
            found = self._session.rows(f"FROM runs WHERE {_numbered(numbers)}")
            rows = {row[1]: Row(*row) for row in found}
        for run, running, _, checksum in known:
            again = self._starts.pop(run, None)
            if again and checksum == again[0].checksum:
                self._reimported.append((run, again[0]))
            elif again and checksum:
                self.refusals[run] = (
                    f"the store has other results for this run of {again[0].solver.name!r} on "
                    f"{again[0].instance.name!r}; "
                    "import them with --version NAME, with --append as further runs, or into another experiment"
                )
            if not running:
                del self._reports[run]
        fresh = self._start()
        rows |= fresh

        packed, ends = self._gather(rows)
        events = NewEvents([rows[run] for run in packed], list(packed.values())) if packed else None
        if events and (disordered := events.disordered()):
            for row in disordered:
                self.refusals[row.run] = "a clock of the run is negative or infinite, or goes back"
                del packed[row.run]
            events = NewEvents([rows[run] for run in packed], list(packed.values())) if packed else None
        for run in self.refusals:
            rows.pop(run, None)

        self._number([row for run, row in fresh.items() if run in rows])
        if events:
            self._session.insert("events", events.apply())
        late = [row for run, row in rows.items() if run in ends and attempts.finish(row, ends[run])]
        self._session.insert("events", map(attempts.late_event, late))
        ended = ((row.number, ends[run]) for run, row in rows.items() if run in ends)
        texts.add(self._session, (Texts(number, end.log, end.solution) for number, end in ended))
        if replaced := [row.number for run, row in rows.items() if run not in fresh]:
            self._session.rows(f"DELETE FROM runs WHERE {_numbered(replaced)}")
        self._session.insert("runs", map(msgspec.structs.astuple, rows.values()))

    def _start(self) -> dict[str, Row]:
        """The rows of new runs. A run that is imported again still says what is now known about its instance."""
        by_experiment: dict[str, list[tuple[str, pb.Start]]] = defaultdict(list)
        for run, start in (*((run, start) for run, (start, _) in self._starts.items()), *self._reimported):
            by_experiment[start.experiment].append((run, start))
        signs = dict(self._session.rows("SELECT experiment, sign FROM experiments")) if by_experiment else {}
        rows, now = {}, time.time()
        for experiment, starts in by_experiment.items():
            names = {start.instance.name for _, start in starts}
            instances = InstanceEdits(self._session, experiment, signs.get(experiment, 0), names)
            for run, start in starts:
                try:
                    if experiment not in signs:
                        raise NotFoundError(f"there is no experiment {experiment!r:.100}")
                    row = attempts.started(run, start, self._starts[run][1], now) if run in self._starts else None
                    sign = instances.merge(start.instance)
                    if row:
                        row.sign, rows[run] = sign, row
                except InputError as error:
                    self.refusals[run] = str(error)
            instances.save()
        return rows

    def _gather(self, rows: dict[str, Row]) -> tuple[dict[str, list[bytes]], dict[str, pb.End]]:
        """Each run's events past its high-water mark, and its end."""
        packed: dict[str, list[bytes]] = {}
        ends: dict[str, pb.End] = {}
        for run, reports in self._reports.items():
            try:
                if (row := rows.get(run)) is None:
                    raise InputError("the start of the run has not arrived")
                parts = []
                for report in reports:
                    if events := report.events:
                        if (seen := row.received - report.first) < 0 or len(events) % EVENT.size:
                            raise InputError(f"events are missing or cut short after the first {row.received:,}")
                        if new := events[seen * EVENT.size :]:
                            parts.append(new)
                            row.received += len(new) // EVENT.size
                    if report.HasField("end"):
                        attempts.check_end(report.end, row.received)
                        ends[run] = report.end
                        break
                if parts:
                    packed[run] = parts
            except InputError as error:
                self.refusals.setdefault(run, str(error))
        return packed, ends

    def _number(self, fresh: list[Row]) -> None:
        """Give new runs their numbers and repeats, and warn of those that repeat an earlier run's seed."""
        if not fresh:
            return
        self.added = len(fresh)
        ((last,),) = self._session.rows("UPDATE store SET last_run = last_run + $n RETURNING last_run", n=len(fresh))
        for number, row in enumerate(fresh, last - len(fresh) + 1):
            row.number = number
        if not (unplanned := [row for row in fresh if not row.repeat]):
            return
        alike = "experiment IN (FROM experiment_names) AND instance IN (FROM instance_names)"
        names = {
            "experiment_names": listed({row.experiment for row in unplanned}),
            "instance_names": listed({row.instance for row in unplanned}),
        }
        highest = self._session.rows(
            f"SELECT experiment, solver, version, instance, max(repeat) FROM runs WHERE {alike} GROUP BY ALL", **names
        )
        repeats = defaultdict(int, {row[:4]: row[4] for row in highest})
        used = set()
        if seeds := {row.seed for row in unplanned if row.seed is not None}:
            used.update(
                self._session.rows(
                    f"""SELECT experiment, solver, version, instance, seed, budget_seconds, budget_evaluations FROM runs
                    WHERE {alike} AND seed IN (FROM seeds) AND status != 'interrupted'""",
                    seeds=listed(seeds, "uint64"),
                    **names,
                )
            )
        for row in unplanned:
            cell = (row.experiment, row.solver, row.version, row.instance)
            row.repeat = repeats[cell] = repeats[cell] + 1
            if row.seed is not None:
                if (key := (*cell, row.seed, row.budget_seconds, row.budget_evaluations)) in used:
                    self.warnings[row.run] = (
                        f"{row.solver!r} has already run on {row.instance!r} with seed {row.seed}, so this run is "
                        "kept but not counted; if the solver has changed, pass a new version="
                    )
                used.add(key)


def _numbered(numbers: list[int]) -> str:
    return f"number >= {min(numbers)} AND number IN ({', '.join(map(str, numbers))})"
