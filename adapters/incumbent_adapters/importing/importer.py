"""Imports results that were made elsewhere: all of them or none, and each only once."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Bench
from incumbent.asking.queries import Import
from incumbent.exchange import archives
from incumbent.recording.budget import parse_budget
from incumbent.recording.versions import params_text, version_of
from incumbent_adapters.experiment.spec import blaming
from incumbent_adapters.importing.formats import table, tables
from incumbent_adapters.importing.unpacker import Unpacker
from incumbent_adapters.plugins import Format, Plugins, Reading, Result
from incumbent_adapters.running.progress import tracked
from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError, NotFoundError
from incumbent_proto.messages import EVENT, STATUSES, Sense, fill, to_sense

_BATCH_BYTES = 16 << 20
_RUN_BYTES = 800
"""What a run weighs beside its events, in the server's memory."""


class Imported(NamedTuple):
    experiments: list[str]
    runs: Counter[str]
    """Of each solver."""
    added: int
    notes: list[str]


def import_results(bench: Bench, sources: Sequence[Any], experiment: str | None, options: Import) -> Imported:
    """Each source is a path or a data frame. Only archives know their own experiment."""
    if "" in (experiment, options.solver, options.version, options.budget):
        raise InputError("--experiment, --solver, --version and --budget cannot be empty; leave out what is not meant")
    bench.flush()
    with Unpacker() as unpacker:
        paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
        listings = [unpacker.files(path) for path in paths]
        if any(found := [[file.parent for file in files if file.name == archives.MANIFEST] for files in listings]):
            homes, formats = set(chain(*found)), [format for format in _formats() if format.in_folders]
            others = (file for file in chain(*listings) if file.parent not in homes)
            mixed = not all(found) or any(format.claims(file) for file in others for format in formats)
            if mixed or options.solver or options.version or options.budget:
                raise InputError("an archive is restored as it is, so import it without other results or options")
            return _restore(bench, list(chain(*found)), experiment)
        if experiment is None:
            raise InputError("name the experiment to import into, with --experiment NAME")
        upload = _Upload(experiment, Reading(options, options.sense or _stored_sense(bench, experiment)))
        frames = (tables.from_frame(source) for source in sources if not isinstance(source, str | os.PathLike))
        results = chain(
            *(table.results(frame, upload.reading) for frame in frames), _read(paths, listings, upload.reading)
        )
        (response,) = bench.channel.stream("Import", upload.requests(results))
        notes = list(map(unpacker.as_given, dict.fromkeys([*upload.reading.notes, *response.warnings])))
    return Imported([experiment], upload.runs, response.added, notes)


def _restore(bench: Bench, folders: list[Path], experiment: str | None) -> Imported:
    names, runs = [], Counter[str]()
    for folder in folders:
        with blaming(str(folder)):
            manifest = archives.checked_manifest(folder)
        names.append(experiment or manifest.experiment)
        runs.update(manifest.runs)
    last = pb.ImportRequest(commit=pb.DeclareRequest(experiment=experiment))
    (response,) = bench.channel.stream("Import", chain(archives.upload(folders), [last]))
    return Imported(list(dict.fromkeys(names)), runs, response.added, list(response.warnings))


def _stored_sense(bench: Bench, experiment: str) -> Sense | None:
    limits.check_name("experiment", experiment)
    try:
        (stored,) = bench.channel.call("Open", pb.OpenRequest(experiment=experiment))
    except NotFoundError:
        return None
    return None if stored.senses else "min" if stored.sense == pb.SENSE_MIN else "max"


def _formats() -> list[Format]:
    return sorted((kind() for kind in Plugins().every("formats").values()), key=lambda format: not format.in_folders)


def _read(paths: list[Path], listings: list[list[Path]], reading: Reading) -> Iterator[Result]:
    formats = _formats()
    claimed: list[tuple[Format, Path]] = []
    for path, files in zip(paths, listings, strict=True):
        usable = [format for format in formats if format.in_folders or len(files) == 1]
        found = [(format, file) for file in files for format in islice((f for f in usable if f.claims(file)), 1)]
        if not found:
            known = ", ".join(format.name for format in formats if format.in_folders)
            raise InputError(f"{path} holds no results in a known format ({known}); a table must be named as a file")
        claimed += found
    for format, file in tracked(claimed, "Reading"):
        with blaming(str(file), LookupError, TypeError, ArithmeticError):
            for result in format.read(file, reading):
                if reading.options.sense and to_sense(result.instance.sense) != to_sense(reading.options.sense):
                    raise InputError(f"its sense is {result.instance.sense}, and --sense says otherwise")
                yield result
    suffixes = {suffix for format, _ in claimed for suffix in format.data_suffixes}
    if stray := [file for file in chain(*listings) if file.suffix in suffixes and file.resolve() not in reading.used]:
        reading.notes.append(
            f"No index names {len(stray):,} of the data files, so they were left out; one is {stray[0]}."
        )


class _Upload:
    def __init__(self, experiment: str, reading: Reading) -> None:
        self._experiment, self.reading = experiment, reading
        self._budget = parse_budget(reading.options.budget) if reading.options.budget else None
        self._checksums: dict[str, str] = {}
        self._solvers: dict[tuple[str, str], pb.Solver] = {}
        self._contents: set[str] = set()
        self._originals: set[str] = set()
        self.runs: Counter[str] = Counter()
        self._senses: Counter[pb.Sense] = Counter()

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
                    status=STATUSES[result.status],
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
        sense = self._senses.most_common(1)[0][0]
        commit = pb.DeclareRequest(experiment=self._experiment, sense=sense, objective=self.reading.objective)
        commit.solvers.extend(sorted(self._solvers.values(), key=lambda solver: _natural(solver.version)))
        fill(commit.analysis, self.reading.analysis)
        request.commit.CopyFrom(commit)
        request.sources, request.once = _digest(sorted(self._contents)), self.reading.options.append
        yield request

    def _report(self, result: Result, batch: pb.RecordRequest) -> pb.RunReport | None:
        """Add the start of a run, unless this import has already brought it."""
        options, instance = self.reading.options, result.instance
        self._originals.add(result.solver)
        if options.solver and len(self._originals) > 1:
            raise InputError(f"--solver names one solver, but there are several: {', '.join(sorted(self._originals))}")
        name, params = options.solver or result.solver, params_text(result.params) if result.params else ""
        version = version_of(options.version or result.version, params) or "unversioned"
        budget = self._budget or result.budget
        checksum = _digest((result.status, result.seconds, result.evaluations, result.seed, budget), result.events)
        identity = _digest((name, version, instance.name, result.label))
        self._contents.add(identity + checksum)
        run = _digest((identity, checksum)) if options.append else identity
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
        self._senses[to_sense(instance.sense)] += 1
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
