"""`audit`: the ways in which a comparison can mislead, and what to do about each."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from incumbent_proto.errors import InputError, RefusedError
from incumbent_proto.messages import PROOFS
from incumbent_proto.text import count
from incumbent_server.arrays import Flags, Groups
from incumbent_server.present.answer import Answer, listing, percent
from incumbent_server.queries.compare import CompareSettings, choose_pairs, comparable_values, compare_pairs
from incumbent_server.queries.over_time import over_time
from incumbent_server.queries.verdicts import Comparison
from incumbent_server.store import Store, listings
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import features, references
from incumbent_server.values.cutter import CLOCKS, Cutter
from incumbent_server.values.layout import numbered
from incumbent_server.values.selection import Selection, select

_FEW_UNITS = 10
_TINY = 0.005
_PAIRS = 28
"""With more pairs than this, only neighbours in the order of the solvers are checked."""


class Finding(NamedTuple):
    check: str
    finding: str
    advice: str


class Case(NamedTuple):
    store: Store
    selection: Selection
    settings: CompareSettings

    def whose(self, flags: Flags) -> str:
        """Like "3 runs of a and 1 run of b"."""
        tally = np.bincount(self.selection.solver[flags], minlength=len(self.selection.labels))
        return listing(
            f"{count(n, 'run')} of {label}" for label, n in zip(self.selection.labels, tally, strict=True) if n
        )


def audit(store: Store, snapshot: Snapshot, settings: CompareSettings) -> Answer:
    case = Case(store, select(snapshot, settings), settings)
    findings = [finding for check in _CHECKS for finding in check(case)]
    columns = {name: [getattr(finding, name) for finding in findings] for name in Finding._fields}
    kinds = list(dict.fromkeys(columns["check"]))
    headline = (
        f"{count(len(findings), 'finding')}: {listing(kinds, 8)}" if findings else "the audit found nothing to mend"
    )
    return Answer(headline, pa.table({name: pa.array(texts, pa.string()) for name, texts in columns.items()}))


def _design(case: Case) -> Iterator[Finding]:
    selection, runs = case.selection, case.selection.runs
    cutter, snapshot = Cutter(case.store.traces, selection, case.settings), selection.snapshot
    for clock in CLOCKS:
        budgets = np.nan_to_num(cutter.budgets(clock), nan=np.inf)
        if (larger := budgets > cutter.on_instance(np.fmin, budgets)).any():
            text = f"{case.whose(larger)} had more {clock} than others on the same instance"
            yield Finding(
                "unequal budgets", text, "Verdicts cut all at the smallest. Report that budget, or run again with one."
            )
    made = np.bincount(selection.solver)
    cells = np.bincount(selection.solver * len(cutter.sign) + runs.instance, minlength=len(made) * len(cutter.sign))
    if uneven := int((np.ptp(cells.reshape(len(made), -1), axis=0) > 0).sum()):
        totals = listing(f"{label} {n:,}" for label, n in zip(selection.labels, made, strict=True))
        text = f"solvers have different numbers of runs on {count(uneven, 'instance')} (in all: {totals})"
        yield Finding(
            "unequal run counts", text, "Make the missing runs. Best-of-n columns favour the solver with more."
        )
    lacking = [
        (label, len(snapshot.missing(v)))
        for label, v in zip(selection.labels, selection.versions, strict=True)
        if not snapshot.stopped(v)
    ]
    if text := listing(f"{count(n, 'planned run')} of {label}" for label, n in lacking if n):
        yield Finding("missing runs", f"{text} have not been made", "Finish the experiment with `incumbent run`.")
    (shared,) = np.nonzero(cells.reshape(len(made), -1).all(axis=0))
    units = len(np.unique(features.families(snapshot.instances, case.settings, selection.instances)[shared]))
    if units < _FEW_UNITS:
        text = "the evidence is " + count(
            units, *(["family of instances", "families of instances"] if case.settings.unit else ["instance"])
        )
        yield Finding(
            "few instances",
            text,
            "Add instances, not repeats; `incumbent plan` says how many. Or claim only these: --scope suite.",
        )
    for note in references.doubted(replace(selection, notes=())).notes:
        yield Finding("doubtful proofs", note, "Give all solvers the same gap, or compare the time to a target value.")
    tried = Counter(version.solver.partition("/")[0] for version in snapshot.versions)
    if len(tried) > 1 and max(tried.values()) >= 3 * min(tried.values()):
        (most, many), *_, (least, few) = tried.most_common()
        text = f"{many} versions or settings of {most} were tried, against {few} of {least}"
        yield Finding(
            "unequal tuning", text, "The best of many is lucky. Confirm it on fresh instances, and tune the rivals too."
        )


def _runs(case: Case) -> Iterator[Finding]:
    runs, snapshot = case.selection.runs, case.selection.snapshot
    design, found = snapshot.definition.design, references.found_costs(snapshot)[runs.instance]
    slack = case.settings.tolerance * np.maximum(np.abs(found), 1)
    beaten = runs.bound * snapshot.instances.sign[runs.instance] > found + slack
    checkable = runs.verified.any() or bool(design and design.pool)
    for check, flags, text, advice in (
        (
            "crashed runs",
            runs.have("crashed"),
            "crashed",
            "See `runs --status crashed`. If the machine was at fault, `delete --status crashed` and run again.",
        ),
        (
            "invalid runs",
            runs.have("invalid"),
            "failed verification",
            "See `runs --status invalid`, and mend the solver.",
        ),
        (
            "false bounds",
            beaten & ~runs.have("invalid"),
            "gave a bound that a solution beats",
            "One of the two is wrong. See `runs`, and check the solver's tolerances.",
        ),
        ("late results", runs.late, "reported only after the budget", "Have the solver report as it improves."),
        (
            "unverified runs",
            checkable & ~runs.verified & ~np.isnan(runs.objective) & ~runs.have("invalid"),
            "are taken at their word",
            "Report solutions, and name an instances.problem that verifies them.",
        ),
    ):
        if flags.any():
            yield Finding(check, f"{case.whose(flags)} {text}", advice)


def _seeds(case: Case) -> Iterator[Finding]:
    selection, runs, attempts = case.selection, case.selection.runs, case.selection.snapshot.attempts
    if repeated := int(
        (
            ~attempts.counted & ~attempts.have("running", "interrupted") & np.isin(attempts.version, selection.versions)
        ).sum()
    ):
        yield Finding(
            "repeated seeds",
            f"{count(repeated, 'run')} repeated an earlier run's seed, and did not count",
            "Give each repeat its own seed.",
        )
    cell, first = numbered(selection.solver, runs.instance)
    cutter, sizes = Cutter(case.store.traces, selection, case.settings), np.bincount(cell)
    if sizes.max() < 2:
        return
    marks = [references.final_costs(runs, cutter.sign), runs.events.astype(float)]
    with suppress(InputError):
        marks.append(cutter.times_to("evaluations", marks[0][:, None])[:, 0])
    grouped = [Groups.sorted(mark, cell, len(sizes)) for mark in marks]
    varies = np.any([each.reduce(np.maximum) > each.reduce(np.minimum) for each in grouped], axis=0)
    telling = (sizes > 1) & np.isfinite(marks[0][first]) & (~runs.have(*PROOFS) | (runs.events > 1))[first]
    for solver, label in enumerate(selection.labels):
        if (own := telling & (selection.solver[first] == solver)).any() and not varies[own].any():
            text = f"{label} gave the same run on every repeat of {count(own.sum(), 'instance')}"
            yield Finding(
                "seed ignored", text, "Pass it the seed. If it is deterministic, spend the repeats on more instances."
            )


def _circumstances(case: Case) -> Iterator[Finding]:
    runs, name = case.selection.runs, case.selection.snapshot.definition.name
    timed = ~np.isnan(runs.budget_seconds)
    with case.store.database.read() as session:
        history, crowded = listings.history(session, name), listings.overloaded(session, name, runs.number[timed])
    if (models := len(np.unique(runs.cpu[timed & (runs.cpu > 0)]))) > 1:
        yield Finding(
            "mixed hardware",
            f"runs under a time budget come from {models} models of CPU",
            "Use one model, or an evaluation budget. `runs --details` shows them.",
        )
    if crowded:
        yield Finding(
            "overloaded machine",
            f"{count(crowded, 'run')} under a time budget had to share cores",
            "Run again with fewer --jobs, on an idle machine.",
        )
    for kind, check, verb, advice in (
        ("delete", "deleted runs", "deleted: ", "Say so when you report. Deleting for a bad result biases everything."),
        (
            "plan",
            "plan raised",
            "raised after results were in: ",
            "If the results prompted it, p-values are too small. Use `run --until-decided`.",
        ),
    ):
        if details := [detail for each, detail in history if each == kind]:
            yield Finding(check, verb + listing(details), advice)


def _verdicts(case: Case) -> Iterator[Finding]:
    store, settings = case.store, case.settings
    with suppress(InputError, RefusedError):  # Where there is no verdict, none can mislead.
        selection, pairs = choose_pairs(case.selection.snapshot, settings)
        pairs = pairs if len(pairs) <= _PAIRS else [(a, b) for a, b in pairs if abs(a - b) == 1][:_PAIRS]
        for each in compare_pairs(comparable_values(store, selection, settings), pairs, settings)[2]:
            if each.verdict.endswith("_better"):
                yield from _weaknesses(each)
        if not np.isnan(selection.runs.budget_seconds).all() or not np.isnan(selection.runs.evaluations).any():
            curve = over_time(store, selection, pairs, settings, ["20"])
            # Who leads in the first hundredth is mostly a matter of starting up.
            spans = [span for span in curve.method["spans"] if span[4] >= curve.table["x"][-1].as_py() / 100]
        else:
            spans = []
        for (a, b), own in groupby(spans, lambda span: span[:2]):
            if len({span[2] for span in own}) > 1:
                yield Finding(
                    "winner changes",
                    f"{a} and {b} each lead at some cut",
                    "State the budget with the verdict, and show `compare --over-time`.",
                )


def _weaknesses(comparison: Comparison) -> Iterator[Finding]:
    main, names = comparison.main, f"{comparison.a} and {comparison.b}"
    if main.effect == "ratio" and (size := math.expm1(abs(main.paired.estimate))) < (comparison.margin or _TINY):
        yield Finding(
            "tiny difference",
            f"{names} differ significantly, but by only {percent(size)}",
            "Decide what matters, and pass it as --margin.",
        )
    d = main.paired.instance_differences * (1 if main.leader == "a" else -1)
    if len(d) > 2:
        without = replace(main, paired=main.paired.only(np.arange(len(d)) != d.argmin()))
        if without.evidence.p(comparison.settings.alternative) > comparison.settings.alpha:
            selection = comparison.values.selection
            (instance,) = selection.names(selection.runs.instance[comparison.pair.a[int(d.argmin())][:1].astype(int)])
            yield Finding(
                "rests on one instance",
                f"without {instance}, {names} are undecided",
                "Add instances before you rely on it.",
            )


_CHECKS: list[Callable[[Case], Iterator[Finding]]] = [_design, _runs, _seeds, _circumstances, _verdicts]
