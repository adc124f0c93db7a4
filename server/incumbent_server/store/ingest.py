"""Stores batches of reports in one transaction. What has been stored before is recognised and skipped."""

import time
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa

from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError
from incumbent_proto.events import EVENT
from incumbent_proto.statuses import RUNNING
from incumbent_server.store import attempts, texts
from incumbent_server.store.attempts import NewEvents, Row
from incumbent_server.store.database import Session, listed
from incumbent_server.store.instances import InstanceEdits
from incumbent_server.store.texts import Texts

RESTORED = "The import brought back runs that had been deleted."
_ABANDONED = "its process ended before it did"
_IS_OPEN = f"(status = '{RUNNING}' OR status = 'interrupted' AND reason IS NOT DISTINCT FROM '{_ABANDONED}')"
"""A run whose recorder was reported gone can still end, since another copy of its journal may hold the rest."""
_NEARBY = "experiment IN (FROM experiment_names) AND instance IN (FROM instance_names)"
"""Narrows the stored runs down to those that may share an instance with some new ones."""
_SAME_RUN = ("experiment", "solver", "version", "instance", "seed", "budget_seconds", "budget_evaluations", "cpu_clock")
"""Runs with a seed that agree in these columns duplicate one another."""


class Batch(NamedTuple):
    request: pb.RecordRequest
    token: str


class Ingest:
    """A refusal costs only the run that it is about, so one client cannot harm another that shares the commit."""

    def __init__(self, session: Session, batches: Sequence[Batch], *, restoring: bool = False) -> None:
        """With `restoring`, runs that have been deleted are stored again."""
        self._session = session
        self._batches = batches
        self._restoring = restoring
        self.refusals: dict[str, str] = {}
        """Why a run was refused, by its id."""
        self.warnings: dict[str, str] = {}
        self.added = 0
        self._reimported: list[tuple[str, pb.Start]] = []
        self._reports: dict[str, list[pb.RunReport]] = defaultdict(list)
        self._starts: dict[str, tuple[pb.Start, str]] = {}
        """The start of each run, with the name of the token that sent it."""
        for request, token in batches:
            for report in request.reports:
                run = report.run
                self._reports[run].append(report)
                if report.HasField("start"):
                    self._starts.setdefault(run, (report.start, token))

    def commit(self) -> list[pb.RecordResponse]:
        """Write the batches into the session, and return a response for each."""
        self._session.changes()  # Each step names what it changes, which may be nothing.
        self._add_recorders()
        self._skip_deleted()
        if self._reports:
            self._add_reports()
        self._interrupt_abandoned()
        return [self._response(batch.request) for batch in self._batches]

    def _interrupt_abandoned(self) -> None:
        gone = [recorder for batch in self._batches for recorder in batch.request.gone if recorder]
        if not gone:
            return
        interrupted = self._session.rows(
            f"""UPDATE runs SET status = 'interrupted', reason = '{_ABANDONED}'
            WHERE status = '{RUNNING}' AND recorder IN (FROM gone) RETURNING experiment""",
            gone=listed(gone),
        )
        self._session.changes(*(experiment for (experiment,) in interrupted))

    def _response(self, request: pb.RecordRequest) -> pb.RecordResponse:
        runs = dict.fromkeys(report.run for report in request.reports) if self.refusals or self.warnings else {}
        refusals = [pb.Remark(run=run, text=self.refusals[run]) for run in runs if run in self.refusals]
        warnings = [pb.Remark(run=run, text=self.warnings[run]) for run in runs if run in self.warnings]
        return pb.RecordResponse(refusals=refusals, warnings=warnings, absent=self._absent(request.check))

    def _absent(self, runs: Sequence[str]) -> list[str]:
        """Return those of the runs that have neither ended in the store nor been deleted from it."""
        if not runs:
            return []
        sql = f"FROM given EXCEPT (SELECT run FROM runs WHERE NOT {_IS_OPEN}) EXCEPT SELECT run FROM deleted"
        return [run for (run,) in self._session.rows(sql, given=listed(runs))]

    def _skip_deleted(self) -> None:
        """A late journal cannot bring a deleted run back. An import can, and says so."""
        if not self._reports:
            return
        given = listed(self._reports)
        deleted = [
            run for (run,) in self._session.rows("SELECT run FROM deleted WHERE run IN (FROM given)", given=given)
        ]
        if not self._restoring:
            for run in deleted:
                self._reports.pop(run, None)
                self._starts.pop(run, None)
        elif deleted:
            self.warnings.update(dict.fromkeys(deleted, RESTORED))
            self._session.rows("DELETE FROM deleted WHERE run IN (FROM given)", given=given)

    def _add_recorders(self) -> None:
        recorders = {recorder.id: recorder for batch in self._batches for recorder in batch.request.recorders}
        if not recorders:
            return
        sql = "SELECT recorder FROM recorders WHERE recorder IN (FROM given)"
        for (known,) in self._session.rows(sql, given=listed(recorders)):
            del recorders[known]
        new = [recorder for recorder in recorders.values() if recorder.ByteSize() <= limits.LOG_BYTES]
        if new:
            self._session.add("recorders", [_recorder_row(recorder) for recorder in new])
            note_new_recorders(self._session, [recorder.id for recorder in new])

    def _add_reports(self) -> None:
        continued = self._open_rows()
        fresh = self._new_rows()
        rows = continued | fresh
        packed, ends = self._gather(rows)
        events = self._ordered_events(rows, packed)
        rows = {run: row for run, row in rows.items() if run not in self.refusals}
        if not rows:
            return

        self._number([row for run, row in fresh.items() if run in rows])
        if events:
            self._session.add_arrow("events", events.apply())
        self._finish([(row, ends[run]) for run, row in rows.items() if run in ends])
        replaced = [row.number for run, row in continued.items() if run in rows]
        if replaced:
            self._session.rows(f"DELETE FROM runs WHERE {_numbered(replaced)}")
        self._session.add_columns("runs", attempts.as_columns(rows.values()))
        self._session.changes(*{row.experiment for row in rows.values()})

    def _open_rows(self) -> dict[str, Row]:
        """Return the stored rows of runs that can go on, and drop the starts and reports that the store already has."""
        known = self._session.rows(
            f"SELECT run, {_IS_OPEN}, number, checksum FROM runs WHERE run IN (FROM given)",
            given=listed(self._reports),
        )
        numbers = []
        for run, is_open, number, checksum in known:
            if run in self._starts:
                start, _ = self._starts.pop(run)
                self._check_repeated_start(run, start, checksum)
            if is_open:
                numbers.append(number)
            else:
                del self._reports[run]
        if not numbers:
            return {}
        found = self._session.rows(f"SELECT {', '.join(attempts.COLUMNS)} FROM runs WHERE {_numbered(numbers)}")
        rows = [Row(**dict(zip(attempts.COLUMNS, values, strict=True))) for values in found]
        return {row.run: row for row in rows}

    def _check_repeated_start(self, run: str, start: pb.Start, stored_checksum: str | None) -> None:
        """Only imported runs have a checksum. Any other start that comes again is a resend, and is ignored."""
        if stored_checksum == start.checksum:
            self._reimported.append((run, start))
        elif stored_checksum:
            self.refusals[run] = (
                f"the store has other results for this run of {start.solver.name!r} on {start.instance.name!r}; "
                "import them with --version NAME, with --append as further runs, or into another experiment"
            )

    def _ordered_events(self, rows: dict[str, Row], packed: dict[str, list[bytes]]) -> NewEvents | None:
        """Refuse the runs whose clocks are out of order, and return the events of the others."""
        if not packed:
            return None
        events = NewEvents([rows[run] for run in packed], list(packed.values()))
        disordered = events.disordered()
        if not disordered:
            return events
        for row in disordered:
            self.refusals[row.run] = "a clock of the run is negative or infinite, or goes back"
            del packed[row.run]
        return self._ordered_events(rows, packed)

    def _finish(self, ended: list[tuple[Row, pb.End]]) -> None:
        late_events = []
        for row, end in ended:
            is_late = attempts.finish(row, end)
            if is_late:
                late_events.append(attempts.late_event(row))
        self._session.add("events", late_events)
        texts.add(self._session, (Texts(row.number, end.log, end.solution) for row, end in ended))

    def _new_rows(self) -> dict[str, Row]:
        """Return the rows of new runs. A run that is imported again still says what is now known of its instance."""
        by_experiment: dict[str, list[tuple[str, pb.Start]]] = defaultdict(list)
        for run, (start, _) in self._starts.items():
            by_experiment[start.experiment].append((run, start))
        for run, start in self._reimported:
            by_experiment[start.experiment].append((run, start))
        if not by_experiment:
            return {}
        signs = dict(self._session.rows("SELECT experiment, sign FROM experiments"))
        now = time.time()
        rows = {}
        for experiment, starts in by_experiment.items():
            if experiment not in signs:
                for run, _ in starts:
                    self.refusals[run] = f"there is no experiment {experiment!r:.100}"
                continue
            names = {start.instance.name for _, start in starts}
            instances = InstanceEdits(self._session, experiment, signs[experiment], names)
            for run, start in starts:
                try:
                    if run in self._starts:
                        _, token = self._starts[run]
                        row = attempts.started(run, start, token, now)
                        row.sign = instances.merge(start.instance)
                        rows[run] = row
                    else:
                        instances.merge(start.instance)
                except InputError as error:
                    self.refusals[run] = str(error)
            instances.save()
        return rows

    def _gather(self, rows: dict[str, Row]) -> tuple[dict[str, list[bytes]], dict[str, pb.End]]:
        """Return each run's events that have not been received before, and its end."""
        packed: dict[str, list[bytes]] = {}
        ends: dict[str, pb.End] = {}
        for run, reports in self._reports.items():
            try:
                row = rows.get(run)
                if row is None:
                    raise InputError("the start of the run has not arrived")
                parts = []
                for report in reports:
                    if new := _receive(row, report):
                        parts.append(new)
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
        """Give new runs their numbers, and their repeats unless a plan has."""
        if not fresh:
            return
        self.added = len(fresh)
        ((last,),) = self._session.rows("UPDATE store SET last_run = last_run + $n RETURNING last_run", n=len(fresh))
        for number, row in enumerate(fresh, start=last - len(fresh) + 1):
            row.number = number
        unplanned = [row for row in fresh if not row.repeat]
        if unplanned:
            self._count_repeats(unplanned)
            self._warn_of_used_seeds([row for row in unplanned if row.seed is not None])

    def _count_repeats(self, rows: list[Row]) -> None:
        stored = self._session.rows(
            f"SELECT experiment, solver, version, instance, max(repeat) FROM runs WHERE {_NEARBY} GROUP BY ALL",
            **_nearby(rows),
        )
        highest = {tuple(cell): repeat for *cell, repeat in stored}
        for row in rows:
            cell = (row.experiment, row.solver, row.version, row.instance)
            row.repeat = highest.get(cell, 0) + 1
            highest[cell] = row.repeat

    def _warn_of_used_seeds(self, rows: list[Row]) -> None:
        if not rows:
            return
        stored = self._session.rows(
            f"""SELECT {", ".join(_SAME_RUN)} FROM runs
            WHERE {_NEARBY} AND seed IN (FROM seeds) AND status != 'interrupted'""",
            seeds=listed({row.seed for row in rows}, "uint64"),
            **_nearby(rows),
        )
        used = set(stored)
        for row, key in zip(rows, map(attrgetter(*_SAME_RUN), rows), strict=True):
            if key in used:
                self.warnings[row.run] = (
                    f"{row.solver!r} has already run on {row.instance!r} with seed {row.seed}, so this run is "
                    "kept but not counted; if the solver has changed, pass a new version="
                )
            used.add(key)


def note_new_recorders(session: Session, recorders: Sequence[str]) -> None:
    """Runs can arrive before their recorder does, and then get their machine from it, whatever their experiment."""
    sql = "SELECT DISTINCT experiment FROM runs WHERE recorder IN (FROM given)"
    session.changes(*(experiment for (experiment,) in session.rows(sql, given=listed(recorders))))


def _recorder_row(recorder: pb.Recorder) -> dict[str, Any]:
    row = {field.name: getattr(recorder, field.name) for field in recorder.DESCRIPTOR.fields}
    row["recorder"] = row.pop("id")
    return row


def _receive(row: Row, report: pb.RunReport) -> bytes:
    """Return the report's events that the run has not received yet, and count them as received."""
    events = report.events
    if not events:
        return b""
    seen = row.received - report.first
    if seen < 0 or len(events) % EVENT.size:
        raise InputError(f"events are missing or cut short after the first {row.received:,}")
    new = events[seen * EVENT.size :]
    row.received += len(new) // EVENT.size
    return new


def _nearby(rows: list[Row]) -> dict[str, pa.Table]:
    """Return the arguments of `_NEARBY`."""
    return {
        "experiment_names": listed({row.experiment for row in rows}),
        "instance_names": listed({row.instance for row in rows}),
    }


def _numbered(numbers: list[int]) -> str:
    """Return the condition for these runs. Its lower bound lets DuckDB skip all earlier parts of the table."""
    return f"number >= {min(numbers)} AND number IN ({', '.join(map(str, numbers))})"
