"""Turns results into the stream of requests that imports them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from incumbent import Budget
from incumbent.recording.budget import parse_budget
from incumbent.recording.versions import params_text, version_of
from incumbent_adapters.plugins import Reading, Result
from incumbent_proto import pb
from incumbent_proto.errors import InputError
from incumbent_proto.events import EVENT, count_events
from incumbent_proto.messages import fill, to_sense
from incumbent_proto.statuses import STATUS_NUMBERS

_BATCH_BYTES = 16 << 20
_RUN_BYTES = 800
"""What a run weighs beside its events, in the server's memory."""


class Upload:
    """A run's id is a digest of its solver, instance and label, so importing it again adds nothing."""

    def __init__(self, experiment: str, reading: Reading) -> None:
        self._experiment = experiment
        self._reading = reading
        self._options = reading.options
        self._budget = parse_budget(self._options.budget) if self._options.budget else None
        self._checksums: dict[str, str] = {}
        """The digest of each run's contents, by its id."""
        self._contents: set[str] = set()
        self._solvers: dict[tuple[str, str], pb.Solver] = {}
        self._names_in_the_data: set[str] = set()
        self._senses: Counter[pb.Sense] = Counter()
        self.runs: Counter[str] = Counter()
        """How many runs each solver has."""

    def requests(self, results: Iterable[Result]) -> Iterator[pb.ImportRequest]:
        """Yield batches of bounded size. The last one commits them all."""
        request = pb.ImportRequest()
        size = 0
        for result in results:
            budget = self._budget or result.budget
            report = self._add_start(result, budget, request.batch)
            if report is None:
                continue
            for offset in range(0, len(result.events), _BATCH_BYTES):
                if offset:  # A long run goes on in a batch of its own.
                    yield request
                    request = pb.ImportRequest()
                    size = 0
                    report = request.batch.reports.add(run=report.run, first=offset // EVENT.size)
                report.events = result.events[offset : offset + _BATCH_BYTES]
            report.end.MergeFrom(_end_record(result, budget))
            size += len(result.events) + _RUN_BYTES
            if size > _BATCH_BYTES:
                yield request
                request = pb.ImportRequest()
                size = 0
        request.commit.CopyFrom(self._declaration())
        request.sources = _digest(sorted(self._contents))
        request.once = self._options.append
        yield request

    def _add_start(self, result: Result, budget: Budget | None, batch: pb.RecordRequest) -> pb.RunReport | None:
        """Add the start of a run to the batch, unless this import has already brought that run."""
        instance = result.instance
        name = self._solver_name(result)
        params = params_text(result.params) if result.params else ""
        version = version_of(self._options.version or result.version, params) or "unversioned"
        checksum = _digest((result.status, result.seconds, result.evaluations, result.seed, budget), result.events)
        identity = _digest((name, version, instance.name, result.label))
        self._contents.add(identity + checksum)
        run = _digest((identity, checksum)) if self._options.append else identity
        if run in self._checksums:
            if self._checksums[run] != checksum:
                raise InputError(
                    f"two different runs of {name!r} on {instance.name!r} have the same number or seed; import the "
                    "data sets one at a time with --solver or --version, or pool them with --append"
                )
            return None
        solver = pb.Solver(name=name, version=version, params=params)
        self._checksums[run] = checksum
        self._solvers[name, version] = solver
        self._senses[to_sense(instance.sense)] += 1
        self.runs[name] += 1
        start = pb.Start(
            experiment=self._experiment, solver=solver, instance=instance.message(), seed=result.seed, checksum=checksum
        )
        start.cpu_clock = result.cpu_clock
        if budget:
            start.MergeFrom(pb.Start(budget_seconds=budget.seconds, budget_evaluations=budget.evaluations))
        return batch.reports.add(run=run, start=start)

    def _solver_name(self, result: Result) -> str:
        if not self._options.solver:
            return result.solver
        self._names_in_the_data.add(result.solver)
        if len(self._names_in_the_data) > 1:
            names = ", ".join(sorted(self._names_in_the_data))
            raise InputError(f"--solver names one solver, but there are several: {names}")
        return self._options.solver

    def _declaration(self) -> pb.DeclareRequest:
        if not self.runs:
            raise InputError(". ".join(["there are no runs to import", *self._reading.notes[:1]]))
        ((commonest_sense, _),) = self._senses.most_common(1)
        declaration = pb.DeclareRequest(
            experiment=self._experiment,
            sense=commonest_sense,
            objective=self._reading.objective,
            solvers=sorted(self._solvers.values(), key=lambda solver: _natural_order(solver.version)),
        )
        fill(declaration.analysis, self._reading.analysis)
        return declaration


def _end_record(result: Result, budget: Budget | None) -> pb.End:
    return pb.End(
        status=STATUS_NUMBERS[result.status],
        reason=result.reason,
        events=count_events(result.events),
        seconds=result.seconds,
        evaluations=result.evaluations,
        killed=bool(budget and budget.is_far_exceeded(result.seconds, result.evaluations)),
    )


def _digest(facts: object, data: bytes = b"") -> str:
    """Ids and checksums of imported runs are stored, so the facts and their order must never change."""
    return hashlib.sha256(repr(facts).encode() + data).hexdigest()[:24]


def _natural_order(text: str) -> list[object]:
    """Return a key by which 10 comes after 9."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,99})", text))]
