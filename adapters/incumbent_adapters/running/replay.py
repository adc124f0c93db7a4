"""`replay`: makes a stored run again, without storing it, and compares the two traces."""

import math
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any

from incumbent import Bench, Experiment
from incumbent.recording.reader import Drain, Events
from incumbent_adapters.experiment import spec as specs
from incumbent_adapters.running.runner import complete
from incumbent_adapters.running.slots import Slots, setup_for
from incumbent_adapters.running.supervisor.orders import Job, Outcome
from incumbent_proto import pb, scratch
from incumbent_proto.errors import InputError
from incumbent_proto.messages import EVENT

Trace = list[tuple[float, float]]
"""Evaluations and objective. Where evaluations were not counted, they are 0."""


def replay(bench: Bench, source: specs.Source, prefix: str, overrides: specs.Overrides) -> tuple[bool, str]:
    """Whether the traces match, and a sentence that says so, or where they first differ."""
    spec, folder = specs.load(source, overrides)
    experiment = bench.experiment(spec.name)
    stored, *others = experiment.runs(run=prefix).rows
    if others or not stored["position"]:
        raise InputError(f"{prefix!r} must be the start of one run's id, and of a run that `incumbent run` made")
    version, outcome, again, length = _run(experiment, stored, spec, folder)
    events = experiment.events(run=stored["run"]).rows
    before = [(row["evaluations"] or 0, row["objective"]) for row in events if row["objective"] is not None]
    matches, finding = _compare(*_comparable(stored, before, again, length))
    lines = [f"{stored['solver']} on {stored['instance']}, seed {stored['seed']}: the replay {finding}."]
    if version != stored["version"]:
        lines.append(f"The stored run is of version {stored['version']}, and the file now gives {version}.")
    if outcome.status in ("crashed", "invalid"):
        lines.append(
            f"The replay ended as {outcome.status}, and the stored run as {stored['status']}: {outcome.reason}"
        )
        matches &= outcome.status == stored["status"]
    return matches, "\n".join(lines)


def _run(
    experiment: Experiment, stored: dict[str, Any], spec: specs.Spec, folder: Path
) -> tuple[str, Outcome, Trace, int]:
    """The version that the file now gives, how its run ended, its trace and its length."""
    members = {row["position"]: row["member"] for row in experiment.stream(stored["position"]).rows}
    with (
        closing(Slots(setup_for(spec, folder), spec.budget.threads)) as slots,
        scratch.folder() as journal,
    ):
        slots.begin_survey()
        survey = complete(slots.survey(), spec, folder)
        version = next((each for each in survey.versions if each.solver == stored["solver"]), None)
        member = next((each for each in survey.members if each.about.name == members.get(stored["position"])), None)
        if not version or not member:
            raise InputError(f"the experiment file no longer has {stored['instance'] if version else stored['solver']}")
        place = (stored[name] for name in ("instance", "position", "repeat", "seed"))
        job = Job._make((version, member, *place, (journal, "replay", 1)))
        (outcome,) = (ended[1] for ended in slots.run(iter([job]), 1) if ended)
        budget = (stored[name] or math.inf for name in ("budget_seconds", "budget_evaluations"))
        return version.version, outcome, *_read(journal, *budget)


def _comparable(stored: dict[str, Any], before: Trace, again: Trace, length: int) -> tuple[Trace, Trace]:
    """How far a run gets in its time is up to the machine, so only what both runs reached is compared."""
    if stored["budget_seconds"] or stored["late"]:
        if reach := min(length, stored["evaluations"] or 0, *(trace[-1][0] for trace in (before, again) if trace)):
            before, again = ([event for event in trace if event[0] <= reach] for trace in (before, again))
        elif before and again:
            before, again = before[: len(again)], again[: len(before)]
    if stored["late"]:
        return [(0, value) for _, value in before[-1:]], [(0, value) for _, value in again[-1:]]
    return before, again


def _compare(before: Trace, again: Trace) -> tuple[bool, str]:
    for place, events in enumerate(zip_longest(before, again), 1):
        if events[0] != events[1]:
            stored, replayed = (
                f"{event[1]!r} at evaluation {event[0]:,.0f}".removesuffix(" at evaluation 0") if event else "none"
                for event in events
            )
            return False, f"first differs at improvement {place:,}: stored {stored}, replayed {replayed}"
    extent = f", up to evaluation {before[-1][0]:,.0f}" if before and before[-1][0] else " (it counts no evaluations)"
    return True, f"matches, in all {len(before):,} improvements{extent}"


def _read(journal: Path, seconds: float, evaluations: float) -> tuple[Trace, int]:
    """The improvements within the budget, or else the last one, and the run's length."""
    events, length = [], 0
    for item in Drain(journal).items():
        if isinstance(item, Events):
            events += [event for event in EVENT.iter_unpack(item.packed) if not math.isnan(event[2])]
        else:
            length = max([length, *(report.end.evaluations for report in pb.RecordRequest.FromString(item).reports)])
    in_time = [event for event in events if event[0] <= seconds and not event[1] > evaluations] or events[-1:]
    return [(0 if math.isnan(count) else count, objective) for _, count, objective, _ in in_time], length
