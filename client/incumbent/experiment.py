"""An experiment: record runs into it, and ask it questions."""

import inspect
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import index
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate

from incumbent.asking import queries
from incumbent.asking.answer import FORMATS_BY_SUFFIX, Answer
from incumbent.recording.budget import Budget, parse_budget
from incumbent.recording.journal import Journal
from incumbent.recording.run import Run
from incumbent.recording.shipper import WORKERS_CANNOT_ASK
from incumbent.recording.versions import params_text, version_of
from incumbent_proto import limits, pb, scratch
from incumbent_proto.errors import ConflictError, InputError
from incumbent_proto.messages import Sense, fill, to_float, to_scalars, to_sense
from incumbent_proto.text import brief

if TYPE_CHECKING:
    from incumbent.bench import Bench


def _method[**P](query: Callable[P, Any]) -> Callable[Concatenate[Experiment, P], Answer]:
    """A method that asks a query. It has the query's name, docstring and options, for `help` and for editors."""

    def ask(self: Experiment, /, *args: P.args, **options: P.kwargs) -> Answer:
        return self.bench.ask(self.name, queries.build(query, *args, **options))

    ask.__name__ = query.__name__.lower()
    ask.__doc__ = query.__doc__
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
    parameters += inspect.signature(query).parameters.values()
    ask.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return ask


@dataclass(repr=False, eq=False)
class Experiment:
    """Get one from `Bench.experiment` or `Bench.run`. Worker processes, forked or sent a copy, can record into it."""

    name: str
    _bench: "Bench | None"  # noqa: UP037 (unquoted, `inspect.signature` would fail)
    """None in a copy that was sent to another process."""
    _journal: Journal
    _sense: pb.Sense
    _senses: dict[str, pb.Sense]
    """The sense of each instance that is known so far."""

    status = _method(queries.Status)
    runs = _method(queries.Runs)
    events = _method(queries.Events)
    stream = _method(queries.Stream)
    sample = _method(queries.Sample)
    summary = _method(queries.Summary)
    compare = _method(queries.Compare)
    rank = _method(queries.Rank)
    plan = _method(queries.Plan)
    curves = _method(queries.Curves)
    audit = _method(queries.Audit)

    def record(
        self,
        solver: str,
        instance: str,
        *,
        seed: int | None = None,
        budget: str | Budget | None = None,
        version: str | None = None,
        params: Mapping[str, Any] | None = None,
        best_known: float | None = None,
        features: Mapping[str, Any] | None = None,
        sense: Sense | None = None,
    ) -> Run:
        """Start a run, to be used in a `with` block. An exception that leaves the block marks the run as crashed.

        `budget` is like "10s" or "5000evals". `version` and `params` together are the solver's version, and versions
        are never pooled. `best_known`, `features` and `sense` describe the instance. A run that repeats an earlier
        one's version, instance, budget and seed is kept but not counted.
        """
        if self._bench and self._bench.closed:
            raise InputError("the connection is closed; record inside its `with` block")
        limits.check_name("solver", solver)
        limits.check_name("instance", instance)
        self._journal.check_not_rescued()
        limit = budget if isinstance(budget, Budget) else parse_budget(budget)
        try:
            start = pb.Start(
                experiment=self.name,
                seed=None if seed is None else index(seed),
                budget_seconds=limit.seconds,
                budget_evaluations=limit.evaluations,
                started=time.time(),
            )
        except TypeError, ValueError, OverflowError:
            raise InputError(
                f"a seed is a whole number from 0 to 2⁶⁴−1, and a budget a time or a count; the seed is {brief(seed)}"
            ) from None
        start.solver.name, start.instance.name = solver, instance
        if version is not None or params:
            start.solver.params = params_text(params or {})
            start.solver.version = version_of(version, start.solver.params)
        start.instance.sense = self._sense_of(instance, sense)
        if best_known is not None or features:
            known = None if best_known is None else to_float(best_known)
            start.instance.MergeFrom(pb.Instance(best_known=known, features=to_scalars(features)))
        return Run(self._journal, start, limit)

    def report(self, path: str | PathLike[str], **options: Any) -> Answer:
        """Write a page that works offline, or to a .md file a short form. It takes the options of `compare`."""
        format = FORMATS_BY_SUFFIX.get(Path(path).suffix.lower())
        if format not in ("html", "markdown"):
            raise InputError(f"a report is written to a .html or .md file, not to {Path(path).name!r}")
        answer = self.bench.ask(self.name, queries.build(queries.Report, **options), format)
        with scratch.draft_of(Path(path)) as draft:
            draft.write_bytes(answer.data)
        return answer

    def sql(self, query: str, format: str = "arrow") -> Answer:
        """Query the tables `runs`, `events`, `instances` and `solvers`. They are fetched, and queried here."""
        from incumbent.exchange.sql import run_sql

        return run_sql(self.bench, self.name, query, format)

    def export(self, path: str | PathLike[str], format: str | None = None, *, events: bool = False) -> None:
        """Write the runs as csv or parquet (with `events`, every improvement), as iohprofiler, or as an archive."""
        from incumbent.exchange.exports import export

        export(self.bench, self.name, Path(path), format, events=events)

    def delete(self, *, solver: queries.Names = None, status: str | None = None, run: str | None = None) -> int:
        """Delete these runs, or with no argument the experiment, at once. Returns how many runs that was.

        An empty list or text is refused, so a filter that came out empty never deletes everything.
        """
        request = deletion(self.name, solver, status, run)
        self.bench.flush()
        request.confirm = self.bench.channel.call("Delete", request)[0].runs
        return int(self.bench.channel.call("Delete", request)[0].runs)

    @property
    def bench(self) -> Bench:
        if self._bench is None:
            raise InputError(WORKERS_CANNOT_ASK)
        return self._bench

    def _sense_of(self, instance: str, stated: Sense | None) -> pb.Sense:
        """An instance keeps the sense that it first had: the one that was stated, or else the experiment's."""
        sense = self._senses.setdefault(instance, to_sense(stated) or self._sense)
        if stated and to_sense(stated) != sense:
            raise ConflictError(f"the instance {instance!r} has the opposite sense")
        return sense

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bench": None}

    def __repr__(self) -> str:
        return f"<Experiment {self.name!r}>"


def deletion(experiment: str, solver: queries.Names, status: str | None, run: str | None) -> pb.DeleteRequest:
    """A request that only counts what it selects, until its `confirm` is set to that count."""
    filters = {"solvers": solver, "status": status, "run": run}
    whole = all(value is None for value in filters.values())
    return fill(pb.DeleteRequest(experiment=experiment, whole=whole), filters)
