"""`replay`: makes a stored run again, without storing it, and compares the two traces."""

import math
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Bench, Experiment
from incumbent.recording.reader import Drain, PackedEvents
from incumbent_adapters.experiment.overrides import Overrides
from incumbent_adapters.experiment.spec import Source, Spec, load
from incumbent_adapters.running.cores import this_machine
from incumbent_adapters.running.declaration import check_design, with_instance_table
from incumbent_adapters.running.executor import LocalSlots
from incumbent_adapters.running.fairness import fairness_for
from incumbent_adapters.running.job import Job, Outcome
from incumbent_adapters.running.supervisor.orders import JournalAddress, Survey
from incumbent_adapters.running.supervisors import Supervisors, setup_for
from incumbent_proto import pb, scratch
from incumbent_proto.errors import InputError
from incumbent_proto.events import Event, unpack_events

StoredRun = dict[str, Any]
"""A row of the answer to `runs`."""


class _Improvement(NamedTuple):
    evaluations: float
    """It is 0 where evaluations were not counted."""
    objective: float


class _Replayed(NamedTuple):
    version: str
    """The version that the experiment file now gives."""
    outcome: Outcome
    trace: list[_Improvement]
    evaluations: int


def replay(bench: Bench, source: Source, prefix: str, overrides: Overrides) -> tuple[bool, str]:
    """Return whether the traces match, and a sentence that says so, or where they first differ."""
    spec, folder = load(source, overrides)
    experiment = bench.experiment(spec.name)
    stored, *others = experiment.runs(run=prefix, details=True).rows
    if others or not stored["position"]:
        raise InputError(f"{prefix!r} must be the start of one run's id, and of a run that `incumbent run` made")
    replayed = _run_again(experiment, stored, spec, folder)
    before, again = _comparable_parts(stored, _stored_trace(experiment, stored), replayed)
    matches, finding = _compare(before, again)

    lines = [f"{stored['solver']} on {stored['instance']}, seed {stored['seed']}: the replay {finding}."]
    if replayed.version != stored["version"]:
        lines.append(f"The stored run is of version {stored['version']}, and the file now gives {replayed.version}.")
    status, reason = replayed.outcome.status, replayed.outcome.reason
    if status in ("crashed", "invalid"):
        lines.append(f"The replay ended as {status}, and the stored run as {stored['status']}: {reason}")
        matches = matches and status == stored["status"]
    return matches, "\n".join(lines)


def _stored_trace(experiment: Experiment, stored: StoredRun) -> list[_Improvement]:
    rows = experiment.events(run=stored["run"]).rows
    return [_Improvement(row["evaluations"] or 0, row["objective"]) for row in rows if row["objective"] is not None]


def _run_again(experiment: Experiment, stored: StoredRun, spec: Spec, folder: Path) -> _Replayed:
    members = {row["position"]: row["member"] for row in experiment.stream(stored["position"]).rows}
    with closing(Supervisors(setup_for(spec, folder))) as supervisors, scratch.folder() as journal:
        supervisors.begin_survey()
        survey = with_instance_table(supervisors.wait_for_survey(), spec, folder)
        check_design(spec, survey)
        job = _job_of(stored, members.get(stored["position"]), survey)
        fairness = fairness_for(spec, survey, warm_up=bool(stored["warmed_up"]), remake=False)
        cores = this_machine().claims(1, spec.budget.threads) if stored["pinned"] else None
        address = JournalAddress(journal, "replay", jobs=1, packages=())
        (ended,) = LocalSlots(supervisors, address, fairness, cores, width=1).run_all([job])
        events, evaluations = _read_journal(journal)
    return _Replayed(job.version.version, ended.outcome, _counted_trace(events, stored), evaluations)


def _job_of(stored: StoredRun, member_name: str | None, survey: Survey) -> Job:
    version = next((each for each in survey.versions if each.solver == stored["solver"]), None)
    if version is None:
        raise InputError(f"the experiment file no longer has {stored['solver']}")
    member = next((each for each in survey.members if each.about.name == member_name), None)
    if member is None:
        raise InputError(f"the experiment file no longer has {stored['instance']}")
    return Job(
        version=version,
        member=member,
        instance=stored["instance"],
        position=stored["position"],
        repeat=stored["repeat"],
        seed=stored["seed"],
    )


def _read_journal(folder: Path) -> tuple[list[Event], int]:
    """Return the events of the one run in a journal, and how many evaluations it made."""
    events: list[Event] = []
    evaluations = 0
    for item in Drain(folder).items():
        if isinstance(item, PackedEvents):
            events += unpack_events(item.packed)
        else:
            for report in pb.RecordRequest.FromString(item).reports:
                evaluations = max(evaluations, report.end.evaluations)
    return events, evaluations


def _counted_trace(events: list[Event], stored: StoredRun) -> list[_Improvement]:
    """Return the improvements within the stored run's budget, or the last one if none came in time."""
    most_seconds = stored["budget_seconds"] or math.inf
    most_evaluations = stored["budget_evaluations"] or math.inf
    in_time, late = [], []
    for event in events:
        if math.isnan(event.objective):
            continue
        improvement = _Improvement(0 if math.isnan(event.evaluations) else event.evaluations, event.objective)
        if event.seconds <= most_seconds and improvement.evaluations <= most_evaluations:
            in_time.append(improvement)
        else:
            late.append(improvement)
    return in_time or late[-1:]


def _comparable_parts(
    stored: StoredRun, before: list[_Improvement], replayed: _Replayed
) -> tuple[list[_Improvement], list[_Improvement]]:
    """How far a run gets in its time is up to the machine, so only what both runs reached is compared."""
    again = replayed.trace
    if stored["budget_seconds"] or stored["late"]:
        last_improvements = [trace[-1].evaluations for trace in (before, again) if trace]
        reach = min(replayed.evaluations, stored["evaluations"] or 0, *last_improvements)
        if reach:
            before = [each for each in before if each.evaluations <= reach]
            again = [each for each in again if each.evaluations <= reach]
        elif before and again:
            shared = min(len(before), len(again))
            before, again = before[:shared], again[:shared]
    if stored["late"]:  # Only the last objective of a late run counts.
        before = [_Improvement(0, each.objective) for each in before[-1:]]
        again = [_Improvement(0, each.objective) for each in again[-1:]]
    return before, again


def _compare(before: list[_Improvement], again: list[_Improvement]) -> tuple[bool, str]:
    for place, (old, new) in enumerate(zip_longest(before, again), 1):
        if old != new:
            return False, f"first differs at improvement {place:,}: stored {_in_words(old)}, replayed {_in_words(new)}"
    finding = f"matches, in all {len(before):,} improvements"
    if before and before[-1].evaluations:
        return True, f"{finding}, up to evaluation {before[-1].evaluations:,.0f}"
    return True, f"{finding} (it counts no evaluations)"


def _in_words(improvement: _Improvement | None) -> str:
    if improvement is None:
        return "none"
    if improvement.evaluations:
        return f"{improvement.objective!r} at evaluation {improvement.evaluations:,.0f}"
    return repr(improvement.objective)
