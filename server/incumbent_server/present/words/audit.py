"""The words of `audit`: what each check is called, what it found, and what to do about that."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

import pyarrow as pa

from incumbent_proto.text import count, listing
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.numbers import percent
from incumbent_server.present.words.notes import fill_in, runs_of, sentence
from incumbent_server.queries.audit import AuditResult, Finding
from incumbent_server.values.notes import Note, Timing


class _Check(NamedTuple):
    name: str
    found: Callable[[Note], str]
    advice: str


def audit(result: AuditResult) -> WordedAnswer:
    findings = result.findings
    checks = [_CHECKS.get(note.kind, _DOUBTFUL_PROOFS) for note in findings]
    columns = {
        "check": [check.name for check in checks],
        "finding": [check.found(note) for check, note in zip(checks, findings, strict=True)],
        "advice": [check.advice for check in checks],
    }
    headline = "the audit found nothing to mend"
    if findings:
        headline = f"{count(len(findings), 'finding')}: {listing(dict.fromkeys(columns['check']), 8)}"
    return WordedAnswer(headline, pa.table({name: pa.array(texts, pa.string()) for name, texts in columns.items()}))


def _saying(template: str) -> Callable[[Note], str]:
    return lambda note: fill_in(template, note)


def _runs_that(predicate: str) -> Callable[[Note], str]:
    return lambda note: f"{runs_of(note)} {fill_in(predicate, note)}"


def _run_counts(note: Note) -> str:
    totals = listing(f"{label} {runs:,}" for label, runs in zip(note.solvers, note.counts, strict=True))
    return f"solvers have different numbers of runs on {count(note.number, 'instance')} (in all: {totals})"


def _evidence(note: Note) -> str:
    if note.unit.kind == "families":
        return f"the evidence is {count(note.number, 'family of instances', 'families of instances')}"
    return f"the evidence is {count(note.number, 'instance')}"


_DOUBTFUL_PROOFS = _Check(
    "doubtful proofs", sentence, "Verify the solutions, check the best-known values, and give all solvers one gap."
)
_CHECKS: dict[Enum, _Check] = {
    Finding.UNEQUAL_BUDGETS: _Check(
        "unequal budgets",
        _runs_that("had more {names} than others on the same instance"),
        "Verdicts cut all at the smallest. Report that budget, or run again with one.",
    ),
    Finding.UNUSED_BUDGETS: _Check(
        "unequal budgets",
        _runs_that("had another budget than the one at which the solvers meet"),
        "Answers leave them out. Keep each budget in an experiment of its own.",
    ),
    Finding.UNEQUAL_RUN_COUNTS: _Check(
        "unequal run counts", _run_counts, "Make the missing runs. Best-of-n columns favour the solver with more."
    ),
    Finding.MISSING_RUNS: _Check(
        "missing runs",
        lambda note: f"{runs_of(note, 'planned run')} have not been made",
        "Finish the experiment with `incumbent run`.",
    ),
    Finding.FEW_INSTANCES: _Check(
        "few instances",
        _evidence,
        "Add instances, not repeats; `incumbent plan` says how many. Or claim only these: --scope suite.",
    ),
    Finding.UNEQUAL_TUNING: _Check(
        "unequal tuning",
        _saying("{counts[0]} versions or settings of {a} were tried, against {counts[1]} of {b}"),
        "The best of many is lucky. Confirm it on fresh instances, and tune the rivals too.",
    ),
    Finding.CRASHED_RUNS: _Check(
        "crashed runs",
        _runs_that("crashed"),
        "See `runs --status crashed`. If the machine was at fault, make them again with `run --retry`.",
    ),
    Finding.RETRIED_CRASHES: _Check(
        "retried crashes",
        lambda note: f"{runs_of(note, 'attempt')} crashed, and a retry counts instead",
        "Say so when you report. A gate still counts the crashes; `runs --status crashed` lists them.",
    ),
    Finding.REPLACED_WRONG_ANSWERS: _Check(
        "replaced wrong answers",
        lambda note: f"{runs_of(note, 'replaced attempt')} gave a wrong answer",
        "See `runs`, and mend the solver. A busy machine does not excuse a wrong answer.",
    ),
    Finding.REPLACED_CRASHES: _Check(
        "replaced crashes",
        lambda note: f"{runs_of(note, 'disturbed attempt')} crashed, and another attempt counts instead",
        "See `runs --status crashed`, to tell whether the busy machine or the solver was at fault.",
    ),
    Finding.REPLACED_ATTEMPTS: _Check(
        "replaced attempts",
        lambda note: f"other work disturbed {runs_of(note, 'attempt')}, and another attempt counts instead",
        "No run was dropped. If there are many, use a quieter machine or fewer --jobs.",
    ),
    Timing.DISTURBED: _Check(
        "disturbed runs",
        _runs_that("lost time to other work, with no better attempt to count"),
        "Make them again with `incumbent run --retry` on a quiet machine.",
    ),
    Timing.UNPINNED: _Check(
        "unequal pinning",
        _runs_that("had no cores of their own, unlike other runs"),
        "Make all runs in the same way, with no more --jobs than there are cores for.",
    ),
    Timing.NOT_WARMED_UP: _Check(
        "unequal warm-up",
        _runs_that("had no warm-up, unlike other runs"),
        "Give all Python solvers the same warm_up, or say so when you report.",
    ),
    Finding.INVALID_RUNS: _Check(
        "invalid runs", _runs_that("gave a wrong answer"), "See `runs --status invalid`, and mend the solver."
    ),
    Finding.FALSE_PROOFS: _Check(
        "false claims",
        _runs_that("claimed a proof or a bound that what is known refutes"),
        "`runs` gives the reasons. Check the solver's gap and tolerances, and the best-known values.",
    ),
    Finding.FALSE_BOUNDS: _Check(
        "false bounds",
        _runs_that("gave a bound that a solution beats"),
        "One of the two is wrong. See `runs`, and check the solver's tolerances.",
    ),
    Finding.LATE_RESULTS: _Check(
        "late results", _runs_that("reported only after the budget"), "Have the solver report as it improves."
    ),
    Finding.UNVERIFIED_RUNS: _Check(
        "unverified runs",
        _runs_that("are taken at their word"),
        "Report solutions, and name an instances.problem that verifies them.",
    ),
    Finding.REPEATED_SEEDS: _Check(
        "repeated seeds",
        lambda note: f"{count(note.number, 'run')} repeated an earlier run's seed, and did not count",
        "Give each repeat its own seed.",
    ),
    Finding.SEED_IGNORED: _Check(
        "seed ignored",
        lambda note: f"{note.solvers[0]} gave the same run on every repeat of {count(note.number, 'instance')}",
        "Pass it the seed. If it is deterministic, spend the repeats on more instances.",
    ),
    Finding.MIXED_HARDWARE: _Check(
        "mixed hardware",
        _saying("runs under a time budget come from {number} models of CPU"),
        "Use one model, or an evaluation budget. `runs --details` shows them.",
    ),
    Finding.OVERLOADED_MACHINE: _Check(
        "overloaded machine",
        lambda note: f"{count(note.number, 'run')} under a time budget had to share cores",
        "Run again with fewer --jobs, on an idle machine.",
    ),
    Finding.DELETED_RUNS: _Check(
        "deleted runs",
        _saying("deleted: {names}"),
        "Say so when you report. Deleting for a bad result biases everything.",
    ),
    Finding.PLAN_RAISED: _Check(
        "plan raised",
        _saying("raised after results were in: {names}"),
        "If the results prompted it, p-values are too small. Use `run --until-decided`.",
    ),
    Finding.WINNER_CHANGES: _Check(
        "winner changes",
        _saying("{a} and {b} each lead at some cut"),
        "State the budget with the verdict, and show `compare --over-time`.",
    ),
    Finding.TINY_DIFFERENCE: _Check(
        "tiny difference",
        lambda note: f"{listing(note.solvers)} differ significantly, but by only {percent(note.number)}",
        "Decide what matters, and pass it as --margin.",
    ),
    Finding.RESTS_ON_ONE_INSTANCE: _Check(
        "rests on one instance",
        _saying("without {instances}, {a} and {b} are undecided"),
        "Add instances before you rely on it.",
    ),
    Finding.NOT_CHECKED: _Check(
        "verdicts not checked", lambda note: note.names[0], "Ask `compare` with the same options, and mend that."
    ),
}
