"""Several answers about one experiment, in the order in which a reader wants them. The dashboard shows the same."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from incumbent_proto.errors import InputError, RefusedError
from incumbent_proto.text import count
from incumbent_server.present import asking
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.words import methods
from incumbent_server.queries.catalogue import query_for
from incumbent_server.queries.comparing.compare import Comparisons
from incumbent_server.queries.curves.quality import ProgressCurves
from incumbent_server.queries.summary import SummaryOptions, SummaryResult, summary
from incumbent_server.store import Store, listings
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.defaults import passed_on, with_defaults
from incumbent_server.values.options import Defaults, Grouping
from incumbent_server.values.parsing import Given, flag, parse
from incumbent_server.values.selection import RunSet, select

_ALL_PAIRS = 8
"""With more solvers than this, each is compared with the best only."""
_MOST_RANKED = 24
_NORMALISATIONS = {"ratio": "best", "error": "error"}


@dataclass
class Section:
    title: str
    answer: WordedAnswer | None
    problem: str = ""
    """Why there is no answer."""
    chart: bool = True
    rows: int = 0
    """How many to show."""
    leads: bool = False
    notes: list[str] = field(default_factory=list)
    result: object = None
    command: str = ""
    """The one that makes its figure or table again."""


class ReportBuilder:
    """Its `add_` methods append sections, and `finish` returns them."""

    def __init__(self, store: Store, snapshot: Snapshot, asked: Given) -> None:
        self._store, self._snapshot, self._asked = store, snapshot, asked
        self._options = parse(Defaults, with_defaults(Defaults, asked, snapshot))
        self.name = snapshot.definition.name
        self.sections: list[Section] = []
        self.methods = ""
        self._summary: SummaryResult | None = None

    @property
    def commands(self) -> list[str]:
        return [section.command for section in self.sections if section.command]

    def add(
        self, title: str, rpc: str, *, rows: int = 0, chart: bool = True, optional: bool = False, **own: Any
    ) -> object:
        """Ask, with those of the report's options that the query takes, and return the result if there is one.

        An option of `own` that is None drops one. An `optional` section is left out if it has no answer.
        """
        wanted = {name: value for name, value in {**self._asked, **own}.items() if value is not None}
        given = passed_on(query_for(rpc, wanted).options, wanted, self._snapshot)
        try:
            result, answer = asking.answered(self._store, self._snapshot, rpc, given)
        except (InputError, RefusedError) as error:
            if not optional:
                cause = str(error)
                self.sections.append(Section(title, None, problem=f"{cause[:1].upper()}{cause[1:]}."))
            return None
        command = _command(self.name, rpc, given, _file_name(title) if chart else None)
        self.sections.append(Section(title, answer, chart=chart, rows=rows, result=result, command=command))
        return result

    def add_verdict(self) -> None:
        """The verdict stands first, but is asked after the summary, which says which solvers it is about."""
        result = self.add("Summary", "Summary", rows=200)
        self._summary = result if isinstance(result, SummaryResult) else None
        best = self._best_first
        if len(best) > 1:
            self.add("Verdict", "Compare", rows=200 if len(best) > 2 else 0, **self._rivals())
            verdict = self.sections.pop()
            self.sections.insert(0, verdict)
        self.sections[0].leads = True

    def add_progress(self) -> None:
        if self._summary and self._has_traces:
            self.add("Progress", "Curves", optional=True, kind="progress")
        if self._is_timed:
            self.add("Instances solved", "Curves", optional=True, kind="cactus")

    def add_other_curves(self) -> None:
        best = self._best_first
        if self._summary and self._has_traces:
            self.add("Targets reached", "Curves", optional=True, kind="ecdf")
        if len(best) > 1 and self._has_traces and not self._options.grouping.by:
            rivals: dict[str, Any] = {"a": best[0], "b": best[1], "baseline": None, "correction": None}
            self.add("Lead over time", "Compare", optional=True, over_time=True, **rivals)
        if len(best) > 1 and (self._is_timed or not self._has_traces):
            self.add("Performance profile", "Curves", optional=True, kind="profile")
        if 2 < len(best) <= _MOST_RANKED:
            self.add("Ranks", "Rank", optional=True)

    def add_scatter(self) -> None:
        if self._summary and len(self._best_first) > 1:
            normalize = self._asked.get("normalize", _NORMALISATIONS.get(self._summary.values.scale.name))
            title = "The best two, on each instance"
            self.add(title, "Sample", optional=True, solvers=self._best_first[:2], normalize=normalize)

    def add_instances(self) -> None:
        if self._summary:
            self.add("Each instance", "Summary", rows=200, chart=False, optional=True, wide=True, by=None)

    def add_troubles(self) -> None:
        """Failures, and the audit."""
        if not self._summary:
            return
        runs = self._selection.runs
        any_run_reported = runs.events.max() > 0
        found_nothing = np.isnan(runs.objective) & runs.have("finished") & any_run_reported
        failed = runs.number[runs.have("crashed") | runs.answered_wrongly | found_nothing]
        earlier = self._selection.replaced.runs
        replaced = earlier.number[earlier.have("crashed") | earlier.answered_wrongly]
        with self._store.database.read() as session:
            table = listings.runs(session, self.name, np.append(failed, replaced), details=False)
        headline = "No run crashed or gave a wrong answer."
        if len(table):
            headline = f"{count(len(table), 'run')} crashed, gave a wrong answer or found no solution."
        columns = ["run", "solver", "instance", "repeat", "status", "reason"]
        if len(replaced):
            headline += f" In {len(replaced):,} of them, another attempt counts instead."
            columns.insert(-1, "counted")
        if self._is_timed:
            headline += " The summary counts misses of the target as failed too."
        elif self._options.cutting.at:
            headline += " That is in whole runs. The summary also counts those with no solution by its cut as failed."
        answer = WordedAnswer(headline, table, columns=columns)
        self.sections.append(Section("Failures", answer, chart=False, rows=100))
        self.add("Audit", "Audit", rows=100, chart=False)

    def add_methods(self) -> None:
        if not self._summary:
            return
        with self._store.database.read() as session:
            setting = listings.setting(session, self._selection.runs.number)
        first = self.sections[0].result
        verdict = first if isinstance(first, Comparisons) else None
        has_bands = any(isinstance(section.result, ProgressCurves) for section in self.sections)
        self.methods = methods.paragraph(self._selection, setting, self._summary, verdict, has_bands=has_bands)

    def finish(self) -> list[Section]:
        """Each note stands once, where it first applies."""
        seen: set[str] = set()
        for section in self.sections:
            notes = section.answer.notes if section.answer else ()
            section.notes = [note for note in notes if note not in seen]
            seen.update(notes)
        return self.sections

    def _rivals(self) -> dict[str, Any]:
        """The options that put the best solver first, where seeing the results first cannot bias the verdict."""
        best, options = self._best_first, self._options
        if options.grouping.by_version or options.testing.alternative != "two-sided":
            return {}
        if len(best) <= _ALL_PAIRS or options.testing.baseline:
            return {"solvers": best}
        # The best was picked from all, so its comparisons get only their share of the error rate of all pairs.
        share = 1 if options.testing.correction == "none" else 2 / len(best)
        return {"a": best[0], "alpha": max(float(f"{options.confidence.alpha * share:.2g}"), 1e-6)}

    @cached_property
    def _best_first(self) -> list[str]:
        """The solvers of the summary, over all instances and in their latest versions, whatever its rows are."""
        if self._summary is None:
            return []
        overall, options = self._summary, self._options
        if options.grouping.by or options.grouping.per_instance:
            asked = passed_on(SummaryOptions, self._asked, self._snapshot)
            grouped = parse(SummaryOptions, with_defaults(SummaryOptions, asked, self._snapshot))
            ungrouped = replace(grouped, grouping=Grouping())
            with suppress(InputError):  # Solvers that share no instance have no order.
                overall = summary(self._store, self._snapshot, ungrouped)
        return list(dict.fromkeys(overall.table["solver"].to_pylist()))

    @property
    def _is_timed(self) -> bool:
        return self._summary is not None and self._summary.values.measure.has_goal

    @property
    def _has_traces(self) -> bool:
        return bool((self._snapshot.runs.events > 1).any())

    @cached_property
    def _selection(self) -> RunSet:
        return select(self._snapshot, self._options)


def _file_name(title: str) -> str:
    return f"{re.sub(r'[^a-z]+', '-', title.lower())}.pdf"


def _command(experiment: str, rpc: str, options: Given, plot: str | None) -> str:
    words = ["incumbent", rpc.lower(), experiment, *(options[side] for side in ("a", "b") if side in options)]
    for option, value in options.items():
        if option in ("a", "b") or value is False:
            continue
        if value is True:
            words.append(flag(option))
        elif option == "solvers" and not any("," in label for label in value):
            words.append(f"--solvers={','.join(value)}")
        else:
            words += [f"{flag(option)}={each}" for each in (value if isinstance(value, list) else [value])]
    if plot:
        words += ["--plot", plot]
    return shlex.join(words)
