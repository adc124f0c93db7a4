"""Imports results that were made elsewhere: all of them or none, and each only once."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Bench
from incumbent.experiment import params_text, parse_budget, version_of
from incumbent.queries import Import
from incumbent_adapters.formats import table, tables
from incumbent_adapters.plugins import Format, Plugins, Reading, Result
from incumbent_adapters.spec import blaming
from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError, NotFoundError
from incumbent_proto.messages import EVENT, STATUSES, fill, to_sense

_BATCH_BYTES = 16 << 20
_RUN_BYTES = 800
"""What a run weighs beside its events, in the server's memory."""


class Imported(NamedTuple):
    runs: Counter[str]
    """Of each solver."""
    instances: int
    added: int
    notes: list[str]


def import_results(bench: Bench, sources: Sequence[Any], experiment: str, options: Import) -> Imported:
    """Each source is a path or a data frame."""
    limits.check_name("experiment", experiment)
    try:
        stored = bench.channel.call("Open", pb.OpenRequest(experiment=experiment))[0]
    except NotFoundError:
        stored = pb.OpenResponse()
    if stored.sense and options.sense is None and not stored.senses:
        options = replace(options, sense="min" if stored.sense == pb.SENSE_MIN else "max")
    upload = _Upload(experiment, Reading(options))
    bench.flush()
    (response,) = bench.channel.stream("Import", upload.requests(_results(sources, upload.reading)))
    notes = list(dict.fromkeys([*upload.reading.notes, *response.warnings]))
    return Imported(upload.runs, len(upload.instances), response.added, notes)


def _results(sources: Sequence[Any], reading: Reading) -> Iterator[Result]:
    formats = [kind() for kind in Plugins().every("formats").values()]
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            yield from table.results(tables.from_frame(source), reading)
            continue
        for format, path in _claimed(Path(source), formats):
            with blaming(str(path)):
                yield from format.read(path, reading)


def _claimed(path: Path, formats: list[Format]) -> list[tuple[Format, Path]]:
    with blaming(str(path)):
        path.stat()
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file() and not file.name.startswith("."))
        found = [(format, file) for file in files for format in formats if format.in_folders and format.claims(file)]
    else:
        ordered = sorted(formats, key=lambda format: not format.in_folders)
        found = [(format, path) for format in ordered if format.claims(path)][:1]
    if not found:
        known = ", ".join(sorted(format.name for format in formats))
        raise InputError(f"{path} holds no results in a known format ({known}); a table must be named as a file")
    return found


class _Upload:
    def __init__(self, experiment: str, reading: Reading) -> None:
        self._experiment, self.reading = experiment, reading
        self._budget = parse_budget(reading.options.budget) if reading.options.budget else None
        self._checksums: dict[str, str] = {}
        self._solvers: dict[tuple[str, str], pb.Solver] = {}
        self._contents: set[str] = set()
        self._salt = os.urandom(16)
        """Appended runs are new even if they tie with stored ones. The server knows a whole import that it has seen."""
        self._originals: set[str] = set()
        self.runs: Counter[str] = Counter()
        self.instances: dict[str, pb.Instance] = {}

    def requests(self, results: Iterable[Result]) -> Iterator[pb.ImportRequest]:
        request, size = pb.ImportRequest(), 0
        for result in results:
            if not (report := self._report(result, request.batch)):
                continue
            for start in range(0, len(result.events), _BATCH_BYTES):
                if start:
                    yield request
                    request, size = pb.ImportRequest(), 0
                    report = request.batch.reports.add(run=report.run, first=start // EVENT.size)
                report.events = result.events[start : start + _BATCH_BYTES]
            budget = self._budget or result.budget
            report.end.MergeFrom(
                pb.End(
                    status=STATUSES[result.status],  # type: ignore[arg-type]
                    reason=result.reason,
                    events=len(result.events) // EVENT.size,
                    seconds=result.seconds,
                    evaluations=result.evaluations,
                    killed=bool(budget and budget.is_far_exceeded(result.seconds, result.evaluations)),
                )
            )
            if (size := size + len(result.events) + _RUN_BYTES) > _BATCH_BYTES:
                yield request
                request, size = pb.ImportRequest(), 0
        if not self.runs:
            raise InputError("there are no runs to import" + "".join(f". {note}" for note in self.reading.notes[:1]))
        sense = Counter(instance.sense for instance in self.instances.values()).most_common(1)[0][0]
        commit = pb.DeclareRequest(experiment=self._experiment, sense=sense, objective=self.reading.objective)
        commit.solvers.extend(sorted(self._solvers.values(), key=lambda solver: _natural(solver.version)))
        fill(commit.analysis, self.reading.analysis)
        request.commit.CopyFrom(commit)
        request.sources, request.once = _digest(sorted(self._contents)), self.reading.options.append
        yield request

    def _report(self, result: Result, batch: pb.RecordRequest) -> pb.Report | None:
        """Add the start of a run, unless this import has already brought it."""
        options, instance = self.reading.options, result.instance
        self._originals.add(result.solver)
        if options.solver and len(self._originals) > 1:
            raise InputError(f"--solver names one solver, but there are several: {', '.join(sorted(self._originals))}")
        name, params = options.solver or result.solver, params_text(result.params) if result.params else ""
        version = version_of(options.version or result.version, params) or "unversioned"
        budget = self._budget or result.budget
        checksum = _digest((result.status, result.seconds, result.evaluations, result.seed, budget), result.events)
        identity = _digest((self._experiment, name, version, instance.name, result.label))
        self._contents.add(identity + checksum)
        run = _digest((identity, checksum, self._salt)) if options.append else identity
        if run in self._checksums:
            if self._checksums[run] != checksum:
                raise InputError(
                    f"two different runs of {name!r} on {instance.name!r} have the same number or seed; import the "
                    "data sets one at a time with --solver or --version, or pool them with --append"
                )
            return None
        self._checksums[run] = checksum
        self.runs[name] += 1
        solver = self._solvers[name, version] = pb.Solver(name=name, version=version, params=params)
        if instance.name not in self.instances or instance.sense:
            self.instances[instance.name] = pb.Instance(sense=to_sense(instance.sense))
        start = pb.Start(
            experiment=self._experiment, solver=solver, instance=instance.message(), seed=result.seed, checksum=checksum
        )
        if budget:
            start.MergeFrom(pb.Start(budget_seconds=budget.seconds, budget_evaluations=budget.evaluations))
        return batch.reports.add(run=run, start=start)


def _digest(facts: object, data: bytes = b"") -> str:
    return hashlib.sha256(repr(facts).encode() + data).hexdigest()[:24]


def _natural(text: str) -> list[object]:
    """A key by which 10 comes after 9."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,99})", text))]
