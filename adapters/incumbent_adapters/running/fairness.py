"""What a runner does to keep the clock fair, given its options and what the experiment began with."""

from contextlib import suppress

from incumbent_adapters.experiment.pool import Member
from incumbent_adapters.experiment.spec import Spec
from incumbent_adapters.running.job import Fairness
from incumbent_adapters.running.supervisor.orders import Survey
from incumbent_proto import pb
from incumbent_proto.amounts import parse_amount
from incumbent_proto.errors import InputError


def fairness_for(spec: Spec, survey: Survey, *, warm_up: bool, remake: bool) -> Fairness:
    warm_up = warm_up and spec.budget.has_time_limit and survey.imports.has_python_solvers
    return Fairness(warm_up=warm_up, spares=_spares(survey) if warm_up else (), remake=remake and _measures_time(spec))


def departures(wanted: pb.Protections, kept: pb.Protections, spec: Spec) -> str | None:
    """Return a warning if the runs will not be made as the options ask, or as the stored ones were."""
    if not _measures_time(spec):
        return None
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


def _measures_time(spec: Spec) -> bool:
    """Whether the budget is a time, or the default answers are about one."""
    if spec.budget.has_time_limit or spec.analysis.clock == "seconds":
        return True
    with suppress(InputError):
        return parse_amount(str(spec.analysis.at)).unit == "seconds"
    return False


def _spares(survey: Survey) -> tuple[Member, ...]:
    """Return what to warm up on: a generator, or the two smallest instances, so that any run finds another."""
    if survey.is_generated:
        return (survey.members[0],)
    by_size = sorted(survey.members, key=lambda member: member.path.stat().st_size if member.path else 0)
    different = [member for member in by_size if member.checksum != by_size[0].checksum]
    return (by_size[0], *different[:1])
