"""How much evidence a design can give, which is worth knowing before its runs are made."""

import math

from incumbent_adapters.running.supervisor.orders import Survey
from incumbent_proto import limits, pb
from incumbent_proto.designs import fewest_pairs, fewest_runs


def is_about_suite(declaration: pb.DeclareRequest) -> bool:
    """Then repeats are evidence. Otherwise they say more about an instance, but not about its class."""
    has_one_instance = len(declaration.design.pool) == 1 and not declaration.design.generated
    return has_one_instance or declaration.analysis.testing.scope == "suite"


def can_stop_early(declaration: pb.DeclareRequest, survey: Survey) -> bool:
    return is_about_suite(declaration) or _units(declaration, survey) >= limits.PAIRS_TO_STOP_EARLY


def make_fixed(declaration: pb.DeclareRequest) -> str:
    """Turn a race that could never stop into the plan that it would have followed, and say so."""
    design = declaration.design
    if not design.generated and (design.repeats or design.runs > len(design.pool)):
        design.runs = 0
        design.repeats = 1
    once = "" if design.generated else " once"
    return (
        f"A verdict about a class can stop early only after {limits.PAIRS_TO_STOP_EARLY} independent instances, and "
        f'this design has fewer. So all are run{once}, and then tested. With analysis.scope = "suite", repeats count.'
    )


def out_of_reach(declaration: pb.DeclareRequest, survey: Survey) -> str | None:
    """A warning if no results of this design could tell two solvers apart."""
    analysis = declaration.analysis
    alpha = analysis.inference.alpha or 0.05
    if len(declaration.solvers) < 2 and not analysis.inference.alpha:
        return None
    sides = 2 if analysis.testing.alternative in ("", "two-sided") else 1
    solvers = max(len(declaration.solvers), 2)
    pairs = solvers - 1 if analysis.testing.baseline else math.comb(solvers, 2)
    tail = alpha / sides / (1 if analysis.testing.correction == "none" else pairs)
    instances = _instances(declaration.design)
    if is_about_suite(declaration):
        planned, needed = math.ceil(_runs(declaration.design) / instances), fewest_runs(tail, instances)
        what = "runs of each solver on each instance"
    else:
        planned, needed = _units(declaration, survey), fewest_pairs(tail)
        what = "independent instances"
    if planned >= needed:
        return None
    return (
        f"this design cannot show a difference at α = {alpha:g}, which takes {needed} {what}. "
        "Its verdict will be undecided, and `compare --require no-regression` will refuse it."
    )


def _runs(design: pb.Design) -> int:
    return design.runs or design.repeats * len(design.pool)


def _instances(design: pb.Design) -> int:
    if design.generated:
        return math.ceil(design.runs / (design.repeats or 1))
    return min(len(design.pool), _runs(design))


def _units(declaration: pb.DeclareRequest, survey: Survey) -> int:
    """The families of `analysis.unit`, where there are several and they are known before any run. Else instances."""
    unit = declaration.analysis.inference.unit
    families = {member.about.features.get(unit) for member in survey.members}
    instances = _instances(declaration.design)
    return min(len(families), instances) if len(families) > 1 else instances
