"""Several answers about one experiment, in the order in which a reader wants them. The dashboard shows the same."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from incumbent_proto import pb
from incumbent_proto.errors import InputError, RefusedError
from incumbent_proto.messages import flatten
from incumbent_proto.text import count, printable
from incumbent_server.present import asking as analysis
from incumbent_server.present import methods, pages, tables
from incumbent_server.present.answer import Answer
from incumbent_server.store import Store, listings
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.selection import Selection, select
from incumbent_server.values.settings import Settings, flag, settle

_ALL_PAIRS = 8
"""With more solvers than this, each is compared with the best only."""
_TESTING = tuple(pb.Testing.DESCRIPTOR.fields_by_name)


@dataclass
class Section:
    title: str
    answer: Answer | None
    problem: str = ""
    """Why there is no answer."""
    chart: bool = True
    rows: int = 0
    """How many to show."""
    leads: bool = False
    notes: list[str] = field(default_factory=list)


class Report:
    def __init__(self, store: Store, snapshot: Snapshot, options: dict[str, Any]) -> None:
        self._store, self._snapshot, self._options = store, snapshot, options
        self._settings = settle(Settings, options, snapshot.definition.analysis)
        self.name = snapshot.definition.name
        self.sections: list[Section] = []
        self.commands: list[str] = []
        self.methods = ""
        self._summary: Answer | None = None
        self._best: list[str] = []

    def add(
        self, title: str, query: str, *, rows: int = 0, chart: bool = True, optional: bool = False, **own: Any
    ) -> Answer | None:
        """Ask, with those of the report's options that the query takes. An option of `own` that is None drops one."""
        known = getattr(pb, f"{query}Request").DESCRIPTOR.fields
        takes = {inner.name for each in known for inner in (each.message_type.fields if each.message_type else [each])}
        options = {name: value for name, value in (self._options | own).items() if name in takes and value is not None}
        try:
            answer = analysis.answer(self._store, self._snapshot, query, options)
        except (InputError, RefusedError) as error:
            self.sections += [Section(title, None, f"{str(error)[:1].upper()}{str(error)[1:]}.")] * (not optional)
            return None
        self.sections.append(Section(title, answer, chart=chart, rows=rows))
        self.commands.append(_command(self.name, title, query, options, chart))
        return answer

    def verdict(self) -> None:
        """The verdict and the summary."""
        self._summary = summary = self.add("Summary", "Summary", rows=200)
        self._best = list(dict.fromkeys(summary.table["solver"].to_pylist())) if summary else []
        if len(self._best) > 1:
            many = len(self._best) > _ALL_PAIRS and not self._settings.baseline
            order = {} if "version" in self._settings.by else {"a": self._best[0]} if many else {"solvers": self._best}
            self.add("Verdict", "Compare", rows=200 * (len(self._best) > 2), **order)
            self.sections.reverse()
            self.commands.reverse()
        self.sections[0].leads = True

    def curves(self, *, every: bool) -> None:
        if not self._summary:
            return
        unmeasured: dict[str, Any] = dict.fromkeys(("target", "area", "statistic"))
        anytime = (self._snapshot.runs.events > 1).any()
        if anytime:
            self.add("Progress", "Curves", optional=True, kind="progress", **unmeasured)
        if self._timed:
            self.add("Instances solved", "Curves", optional=True, kind="cactus")
        if not every:
            return
        if anytime:
            self.add("Targets reached", "Curves", optional=True, kind="ecdf", area=None)
        if len(self._best) > 1:
            if anytime and not self._settings.by:
                dropped: dict[str, Any] = dict.fromkeys((*unmeasured, *_TESTING)) | {
                    "scope": self._options.get("scope")
                }
                self.add(
                    "Lead over time",
                    "Compare",
                    optional=True,
                    a=self._best[0],
                    b=self._best[1],
                    over_time=True,
                    **dropped,
                )
            if self._timed or not anytime:
                self.add("Performance profile", "Curves", optional=True, kind="profile")
        if len(self._best) > 2 and (len(self._best) <= 3 * _ALL_PAIRS):
            self.add("Ranks", "Rank", optional=True)

    def instances(self, *, scatter: bool) -> None:
        if self._summary:
            if scatter and len(self._best) > 1:
                scale = self._summary.method["scale"]
                normalize = self._options.get("normalize", "best" if scale == "ratio" else None)
                self.add(
                    "The best two, on each instance",
                    "Sample",
                    optional=True,
                    solvers=self._best[:2],
                    normalize=normalize,
                )
            self.add("Each instance", "Summary", rows=200, chart=False, optional=True, wide=True, by=None)

    def troubles(self) -> None:
        """Failures, and the audit."""
        if not self._summary:
            return
        runs = self._selection.runs
        unsolved = np.isnan(runs.objective) & (runs.events.max() > 0) & runs.have("finished")
        failed = runs.have("crashed", "invalid") | unsolved
        with self._store.database.read() as session:
            table = listings.runs(session, self.name, runs.number[failed], details=False)
        headline = (
            f"{count(len(table), 'run')} crashed, failed verification or found no solution."
            if len(table)
            else "No run crashed or failed verification."
        )
        headline += " The summary counts misses of the target as failed too." if self._timed else ""
        answer = Answer(headline, table, columns=["run", "solver", "instance", "repeat", "status", "reason"])
        self.sections.append(Section("Failures", answer, chart=False, rows=100))
        self.add("Audit", "Audit", rows=100, chart=False)

    def finish(self) -> list[Section]:
        """Each note stands once, where it first applies."""
        seen: set[str] = set()
        for section in self.sections:
            section.notes = [note for note in (section.answer.notes if section.answer else ()) if note not in seen]
            seen.update(section.notes)
        return self.sections

    def describe_methods(self) -> None:
        if self._summary:
            selection = self._selection
            with self._store.database.read() as session:
                setting = listings.setting(session, selection.runs.number)
            banded = any(section.title == "Progress" for section in self.sections)
            self.methods = methods.paragraph(selection, setting, self._summary, self.sections[0].answer, banded=banded)

    @property
    def _timed(self) -> bool:
        return bool(self._summary and self._summary.method["measure"] == "time")

    @cached_property
    def _selection(self) -> Selection:
        return select(self._snapshot, self._settings)


def _command(name: str, title: str, query: str, options: dict[str, Any], chart: bool) -> str:
    pair = {side: options[side] for side in ("a", "b") if side in options}
    words = ["incumbent", query.lower(), name, *pair.values()]
    for option, value in options.items():
        if value is True:
            words.append(flag(option))
        elif option == "solvers" and not any("," in each for each in value):
            words.append(f"--solvers={','.join(value)}")
        elif option not in pair and value is not False:
            words += [f"{flag(option)}={each}" for each in (value if isinstance(value, list) else [value])]
    if chart:
        words += ["--plot", f"{re.sub(r'[^a-z]+', '-', title.lower())}.pdf"]
    return shlex.join(words)


def write(store: Store, request: pb.ReportRequest) -> tuple[pb.Head, bytes]:
    options = {name: value for name, value in flatten(request).items() if name not in ("experiment", "format")}
    return written(store, request.experiment, options, short=request.format == pb.FORMAT_MARKDOWN)


def written(store: Store, name: str, options: dict[str, Any], *, short: bool = False) -> tuple[pb.Head, bytes]:
    report = Report(store, snapshot := store.snapshot(name), options)
    report.verdict()
    if not short:
        report.curves(every=True)
        report.instances(scatter=True)
        report.describe_methods()
    report.troubles()
    first = report.finish()[0]
    if first.answer is None and options and len(snapshot.runs):
        raise InputError(first.problem)
    text = "\n".join(_markdown(report)) if short else pages.page("report", report=report)
    return pb.Head(headline=printable(first.answer.headline if first.answer else first.problem)), text.encode()


def _markdown(report: Report) -> Iterator[str]:
    def text(line: str) -> str:
        return tables.markdown_text(printable(line))

    yield f"## {text(report.name)}\n"
    for section in report.sections:
        if (answer := section.answer) is None:
            yield f"{text(section.problem)}\n"
        elif len(answer.table) or section.leads:
            yield f"**{text(answer.headline)}**\n" if section.leads else f"### {section.title}\n"
            yield from (f"{text(line)}\n" for line in tables.description(answer))
            table = answer.table.select(list(answer.columns or answer.table.column_names)).slice(0, 30)
            yield tables.as_markdown(replace(answer, table=table))
            if len(answer.table) > len(table):
                yield f"… and {count(len(answer.table) - len(table), 'more row')}.\n"
            yield from (f"- {text(note)}" for note in section.notes)
            yield ""
