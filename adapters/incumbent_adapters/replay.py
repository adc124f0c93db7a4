"""`replay`: makes a stored run again, without storing it, and compares the two traces."""

import math
import tempfile
from contextlib import closing
from pathlib import Path

from incumbent import Bench
from incumbent.reader import Events, Reader, segments
from incumbent_adapters import spec as specs
from incumbent_adapters.runner import complete
from incumbent_adapters.slots import Slots, setup_for
from incumbent_adapters.supervisor.orders import Job
from incumbent_proto import pb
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
    members = {row["position"]: row["member"] for row in experiment.stream(stored["position"]).rows}
    with (
        closing(Slots(setup_for(spec, folder), spec.budget.threads)) as slots,
        tempfile.TemporaryDirectory() as journal,
    ):
        slots.begin_survey()
        survey = complete(slots.survey(), spec, folder)
        version = next((each for each in survey.versions if each.solver == stored["solver"]), None)
        member = next((each for each in survey.members if each.about.name == members.get(stored["position"])), None)
        if not version or not member:
            raise InputError(f"the experiment file no longer has {stored['instance'] if version else stored['solver']}")
        job = Job(
            version,
            member,
            stored["instance"],
            stored["position"],
            stored["repeat"],
            stored["seed"],
            (Path(journal), "replay", 1),
        )
        (outcome,) = (ended[1] for ended in slots.run(iter([job]), 1) if ended)
        again, length = _read(
            Path(journal), stored["budget_seconds"] or math.inf, stored["budget_evaluations"] or math.inf
        )
    before = [
        (row["evaluations"] or 0, row["objective"])
        for row in experiment.events(run=stored["run"]).rows
        if row["objective"] is not None
    ]

    if stored["budget_seconds"] or stored["late"]:  # How far a run gets in its time is up to the machine.
        reach = min(length, stored["evaluations"] or 0, *(trace[-1][0] for trace in (before, again) if trace))
        if reach:
            before, again = ([event for event in trace if event[0] <= reach] for trace in (before, again))
        elif before and again:
            before, again = before[: len(again)], again[: len(before)]
    what = f"{stored['solver']} on {stored['instance']}, seed {stored['seed']}"
    remark = f"\nThe stored run is of version {stored['version']}, and the file now gives {version.version}." * (
        version.version != stored["version"]
    )
    remark += f"\nThe replay {outcome.status}: {outcome.reason}" * (outcome.status in ("crashed", "invalid"))
    if stored["late"]:
        before, again = ([(0.0, value) for _, value in trace[-1:]] for trace in (before, again))
    if before == again:
        extent = (
            f", up to evaluation {before[-1][0]:,.0f}" if before and before[-1][0] else " (it counts no evaluations)"
        )
        return True, f"{what}: the replay matches, in all {len(before):,} improvements{extent}.{remark}"
    place = next(
        (k for k, (one, other) in enumerate(zip(before, again, strict=False)) if one != other),
        min(len(before), len(again)),
    )
    first, second = (
        f"{trace[place][1]!r} at evaluation {trace[place][0]:,.0f}".removesuffix(" at evaluation 0")
        if place < len(trace)
        else "none"
        for trace in (before, again)
    )
    return (
        False,
        f"{what}: the replay first differs at improvement {place + 1:,}: stored {first}, replayed {second}.{remark}",
    )


def _read(journal: Path, seconds: float, evaluations: float) -> tuple[Trace, int]:
    """The improvements within the budget, or else the last one, and the run's length."""
    events, length = [], 0
    for paths in segments(journal).values():
        reader = Reader()
        for item in (item for path in paths for item in reader.read(path)):
            if isinstance(item, Events):
                events += [event for event in EVENT.iter_unpack(item.packed) if not math.isnan(event[2])]
            else:
                length = max(
                    [length, *(report.end.evaluations for report in pb.RecordRequest.FromString(item).reports)]
                )
    in_time = [event for event in events if event[0] <= seconds and not event[1] > evaluations] or events[-1:]
    return [(0 if math.isnan(count) else count, objective) for _, count, objective, _ in in_time], length
