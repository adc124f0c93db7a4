"""From an experiment file and a supervisor's survey to what the store is told about the experiment."""

from pathlib import Path
from typing import Any

from incumbent_adapters.blame import blaming
from incumbent_adapters.experiment.budgets import budget_for
from incumbent_adapters.experiment.spec import Spec
from incumbent_adapters.running.supervisor.orders import Survey
from incumbent_proto import pb
from incumbent_proto.errors import InputError
from incumbent_proto.messages import SIGNS, fill, to_sense

_MOST_RUNS = 2**53
_OF_THE_OBJECTIVE = ("normalize", "shift", "floor", "margin")


def with_instance_table(survey: Survey, spec: Spec, folder: Path) -> Survey:
    """Add what `instances.table` says. The runner reads it, so that supervisors need not import Arrow."""
    if spec.instances.table is None:
        return survey
    from incumbent_adapters.experiment.instance_table import annotate

    path = folder / spec.instances.table
    with blaming(f"instances.table {path}"):
        return survey._replace(members=annotate(survey.members, path, minimise=survey.sense == "min"))


def check_design(spec: Spec, survey: Survey) -> None:
    """Check the parts of the budget and the design that depend on the instances."""
    for member in survey.members:
        budget_for(spec.budget, member.about, SIGNS[to_sense(member.about.sense or survey.sense)])
    if survey.is_generated and spec.design.runs is None:
        raise InputError("design.runs is missing: a generator has no end, so say how many runs each solver gets")
    if not survey.is_generated and spec.design.runs and spec.design.repeats:
        raise InputError("design: give runs (in all) or repeats (on each instance), not both")


def declaration_of(spec: Spec, survey: Survey) -> pb.DeclareRequest:
    request = pb.DeclareRequest(
        experiment=spec.name,
        sense=to_sense(survey.sense),
        objective=survey.objective,
        instances=[member.about.message(member.checksum) for member in survey.members if not member.generated],
        solvers=[version.message() for version in survey.versions],
        design=_design(spec, survey),
    )
    request.analysis.SetInParent()
    from_file = {name: value for name, value in vars(spec.analysis).items() if value is not None}
    with blaming("analysis"):
        fill(request.analysis, _of_problem(spec, survey) | from_file)
    return request


def _of_problem(spec: Spec, survey: Survey) -> dict[str, Any]:
    """A problem's scale is for its objective, so it must not reach the times or areas that a file asks for."""
    analysis = spec.analysis
    stops_at_target = spec.budget.target is not None and analysis.at is None
    if analysis.target is None and analysis.area is None and not stops_at_target:
        return survey.analysis
    return {name: value for name, value in survey.analysis.items() if name not in _OF_THE_OBJECTIVE}


def _design(spec: Spec, survey: Survey) -> pb.Design:
    runs = spec.design.runs or 0
    repeats = spec.design.repeats or 0
    if not runs and not repeats:
        repeats = 1
    fixed = dict(survey.fixed_settings)
    if survey.is_generated:
        fixed["design.repeats"] = str(repeats or 1)
    return pb.Design(
        seed=spec.design.seed,
        pool=[member.about.name for member in survey.members],
        generated=survey.is_generated,
        runs=min(runs, _MOST_RUNS),
        repeats=min(repeats, _MOST_RUNS),
        fixed=fixed,
    )
