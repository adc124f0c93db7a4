"""Makes the runs that an experiment still lacks."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Bench
from incumbent_adapters.experiment import spec as specs
from incumbent_adapters.experiment.budgets import budget_for
from incumbent_adapters.experiment.spec import Spec, blaming
from incumbent_adapters.running.cluster import Cluster
from incumbent_adapters.running.progress import Progress
from incumbent_adapters.running.race import Race
from incumbent_adapters.running.slots import Slots, default_jobs, setup_for
from incumbent_adapters.running.supervisor.orders import Job, Survey
from incumbent_proto import pb
from incumbent_proto.errors import InputError
from incumbent_proto.messages import SIGNS, fill, to_sense
from incumbent_proto.text import storable


class Result(NamedTuple):
    experiment: str
    solvers: list[str]
    made: int
    stored: int
    """The planned runs that were there before."""
    failed: int
    """Of all of those, how many crashed, are invalid or were lost."""


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    jobs: int | None = None
    set: specs.Overrides = ()
    until_decided: bool = False
    margin: str | None = None
    shard: str | None = None
    dask: Any = None
    """A scheduler's address, or a cluster object."""


def run_experiment(connect: Callable[[], Bench], source: specs.Source, options: Options, *, progress: bool) -> Result:
    """`connect` is called while the solvers are being imported, since starting a store takes as long."""
    if options.jobs is not None and options.jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {options.jobs}")
    spec, folder = specs.load(source, options.set)
    if options.margin is not None:
        spec.analysis.margin = options.margin
    if options.until_decided and len(spec.solvers) < 2:
        raise InputError("--until-decided needs at least two solvers")
    shard = _parse_shard(options)
    with ExitStack() as stack:
        setup = setup_for(spec, folder)
        slots: Slots | Cluster
        slots = stack.enter_context(closing(Slots(setup, spec.budget.threads)))
        slots.begin_survey()
        bench = connect()
        survey = complete(slots.survey(), spec, folder)
        request = declaration(spec, survey)
        request.source = storable(specs.text_of(source, options.set))
        race = Race(bench, request) if options.until_decided else None
        plan = _declare(bench, request)
        if options.dask is not None:
            slots = stack.enter_context(closing(Cluster(options.dask, setup, spec.budget.threads, bench.journal)))

        wanted, cores = sum(len(at.solvers) for at in plan.missing if shard(at)), default_jobs(spec.budget.threads)
        width = min(options.jobs or cores, max(wanted, 1))
        if width > cores and spec.budget.seconds is not None:
            print(f"warning: with {width} jobs on cores for {cores}, solvers get less than their time", file=sys.stderr)
        journal, stored = (bench.journal.folder, bench.journal.owner, width), plan.done
        shown = stack.enter_context(closing(Progress(spec.name, stored, stored + wanted, visible=progress)))
        statuses: Counter[str] = Counter()
        while True:
            jobs = _jobs(filter(shard, plan.missing), survey, journal)
            for ended in slots.run(race.entering(list(jobs), shown) if race else jobs, width):
                bench.check_journal()
                shown.update(ended)
                if ended:
                    statuses[ended[1].status] += 1
                if race and ended:
                    race.ended(ended[0], shown)
            if not race or race.is_over(shown):
                break
            plan = _declare(bench, request)
        if race:
            request.stopping = pb.STOPPING_STOPPED
            shown.say(race.outcome)
    failed = _declare(bench, request).failed  # A later run can refute an earlier one's proof.
    failed = statuses["interrupted"] + (statuses["crashed"] + statuses["invalid"] if options.shard else failed)
    return Result(spec.name, list(spec.solvers), statuses.total(), stored, failed)


def _parse_shard(options: Options) -> Callable[[pb.Position], bool]:
    """Which positions are this runner's."""
    parts = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", "1/1" if options.shard is None else options.shard)
    if not parts or not 0 < int(parts[1]) <= int(parts[2]):
        raise InputError(f"--shard takes I/N, with I from 1 to N; not {options.shard!r}")
    if options.shard and options.until_decided:
        raise InputError("a race needs one runner that sees all results; use --jobs or --dask, not --shard")
    return lambda at: (at.position - 1) % int(parts[2]) == int(parts[1]) - 1


def _declare(bench: Bench, request: pb.DeclareRequest) -> pb.DeclareResponse:
    bench.flush()  # An earlier runner may have left finished runs in the journal.
    response: pb.DeclareResponse = bench.channel.call("Declare", request)[0]
    return response


def complete(survey: Survey, spec: Spec, folder: Path) -> Survey:
    """Add the instance table, and check what depends on the instances."""
    members, design = survey.members, spec.design
    if spec.instances.table is not None:
        from incumbent_adapters.experiment.instance_table import annotate

        with blaming(f"instances.table {folder / spec.instances.table}"):
            members = annotate(members, folder / spec.instances.table, minimise=survey.sense == "min")
    for member in members:
        budget_for(spec.budget, member.about, SIGNS[to_sense(member.about.sense or survey.sense)])
    if members[0].generated and design.runs is None:
        raise InputError("design.runs is missing: a generator has no end, so say how many runs each solver gets")
    if not members[0].generated and design.runs and design.repeats:
        raise InputError("design: give runs (in all) or repeats (on each instance), not both")
    return survey._replace(members=members)


def declaration(spec: Spec, survey: Survey) -> pb.DeclareRequest:
    design, generated = spec.design, survey.members[0].generated
    repeats = design.repeats or (0 if design.runs else 1)
    request = pb.DeclareRequest(
        experiment=spec.name,
        sense=to_sense(survey.sense),
        objective=survey.objective,
        instances=[member.about.message(member.checksum) for member in survey.members if not member.generated],
        solvers=[pb.Solver(name=each.solver, version=each.version, params=each.params) for each in survey.versions],
        design=pb.Design(
            seed=design.seed,
            pool=[member.about.name for member in survey.members],
            generated=generated,
            runs=min(design.runs or 0, 2**53),
            repeats=min(repeats, 2**53),
            fixed=survey.fixed | ({"design.repeats": str(repeats or 1)} if generated else {}),
        ),
    )
    request.analysis.SetInParent()
    own = {name: value for name, value in vars(spec.analysis).items() if value is not None}
    with blaming("analysis"):
        fill(request.analysis, survey.analysis | own)
    return request


def _jobs(missing: Iterable[pb.Position], survey: Survey, journal: tuple[Path, str, int]) -> Iterator[Job]:
    """In the stream's order. Solvers take turns in going first, so that drift hits all alike."""
    members = {member.about.name: member for member in survey.members}
    for count, at in enumerate(missing, 1):
        turn = count % len(at.solvers)
        for solver in (*at.solvers[turn:], *at.solvers[:turn]):
            yield Job(
                survey.versions[solver], members[at.member], at.instance, at.position, at.repeat, at.seed, journal
            )
