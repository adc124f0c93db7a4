"""What a runner does to keep the clock fair, given its options and what the experiment began with."""

from incumbent_adapters.experiment.spec import Spec
from incumbent_adapters.running.job import Fairness, Spare
from incumbent_adapters.running.supervisor.orders import Survey
from incumbent_proto import pb


def fairness_for(spec: Spec, survey: Survey, *, warm_up: bool, remake: bool) -> Fairness:
    warm_up = warm_up and spec.budget.has_time_limit and survey.imports.has_python_solvers
    return Fairness(warm_up=warm_up, spares=_spares(survey) if warm_up else (), remake=remake)


def departures(wanted: pb.Protections, kept: pb.Protections, spec: Spec) -> str | None:
    """Return a warning if the runs will not be made as the options ask, or as the stored ones were."""
    if kept.pin and not wanted.pin:
        return "the stored runs had cores of their own and these will not, so their times may not compare"
    lacking = []
    if wanted.pin and not kept.pin:
        lacking.append("pinning")
    if not kept.warm_up and spec.budget.has_time_limit:
        lacking.append("warm-ups")
    if lacking:
        return f"this experiment began without {' or '.join(lacking)}, and stays so; a new one has no such limit"
    return None


def _spares(survey: Survey) -> tuple[Spare, ...]:
    """Return two instances that are as unlike as can be told. Generated ones are not part of the stream."""
    members = sorted(survey.members, key=lambda member: member.path.stat().st_size if member.path else 0)
    first = members[0]
    if survey.is_generated:
        return Spare(first, f"{first.about.name}-warm-up"), Spare(members[-1], f"{members[-1].about.name}-warm-up-2")
    others = [member for member in members if member.checksum != first.checksum]
    return tuple(Spare(member, member.about.name) for member in (first, others[-1])) if others else ()
