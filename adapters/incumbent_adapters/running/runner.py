"""Makes the runs that an experiment still lacks."""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from incumbent import Bench
from incumbent_adapters.experiment.overrides import Overrides
from incumbent_adapters.experiment.spec import Source, Spec, load, text_of
from incumbent_adapters.running.cluster import Cluster
from incumbent_adapters.running.cores import Machine, this_machine
from incumbent_adapters.running.crashes import CrashWatch
from incumbent_adapters.running.declaration import check_design, declaration_of, with_instance_table
from incumbent_adapters.running.evidence import can_stop_early, make_fixed, out_of_reach
from incumbent_adapters.running.executor import Executor, LocalSlots
from incumbent_adapters.running.fairness import departures, fairness_for
from incumbent_adapters.running.progress import ProgressDisplay
from incumbent_adapters.running.race import Race
from incumbent_adapters.running.shard import parse_shard
from incumbent_adapters.running.supervisor.orders import JournalAddress, Survey
from incumbent_adapters.running.supervisors import Supervisors, setup_for
from incumbent_adapters.running.work import PlannedWork, WorkSource
from incumbent_proto import pb
from incumbent_proto.amounts import parse_size
from incumbent_proto.errors import InputError
from incumbent_proto.text import count, storable


@dataclass(kw_only=True, eq=False, repr=False)
class RunnerOptions:
    jobs: int | None = None
    set: Overrides = ()
    until_decided: bool = False
    margin: str | None = None
    pin: bool = True
    retry: bool = False
    shard: str | None = None
    dask: Any = None
    """A scheduler's address, or a cluster object."""


class RunnerTally(NamedTuple):
    experiment: str
    solvers: list[str]
    made: int
    stored: int
    """The planned runs that were there before."""
    failed: int
    """How many of the runs that were made or stored crashed, are invalid or were lost."""


def run_experiment(
    connect: Callable[[], Bench], source: Source, options: RunnerOptions, *, progress: bool
) -> RunnerTally:
    """`connect` is called while the solvers are being imported, since starting a store takes as long."""
    if options.jobs is not None and options.jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {options.jobs}")
    spec, folder = load(source, options.set)
    if options.margin is not None:
        parse_size("--margin", options.margin)
    shard = parse_shard(options.shard)
    if options.until_decided:
        _check_race(spec, options)
    setup = setup_for(spec, folder)

    with ExitStack() as stack:
        supervisors = stack.enter_context(closing(Supervisors(setup)))
        supervisors.begin_survey()
        bench = connect()
        survey = with_instance_table(supervisors.wait_for_survey(), spec, folder)
        check_design(spec, survey)

        machine = this_machine()
        declaration = _declaration(spec, survey, options, machine)
        declaration.source = storable(text_of(source, options.set))
        is_race = declaration.stopping == pb.STOPPING_RACING
        plan = PlannedWork(bench, declaration, survey, shard)
        stored = plan.stored
        if plan.lacking and not is_race:
            _warn(out_of_reach(declaration, survey))
        if plan.lacking and plan.measures_time:
            _warn(departures(declaration.protections, plan.protections, spec))

        fairness = fairness_for(spec, survey, warm_up=plan.protections.warm_up, remake=plan.measures_time)
        pin = declaration.protections.pin and plan.protections.pin
        executor: Executor
        if options.dask is None:
            width = _width(spec, options, machine, plan.lacking)
            cores = machine.claims(width, spec.budget.threads) if pin else None
            journal = JournalAddress(bench.journal.folder, bench.journal.owner, width, survey.imports.packages)
            executor = LocalSlots(supervisors, journal, fairness, cores, width)
            stack.callback(executor.release_cores)
        else:
            executor = stack.enter_context(closing(Cluster(options.dask, setup, bench.journal, fairness, pin=pin)))
        display = ProgressDisplay(spec.name, done=stored, total=stored + plan.lacking, visible=progress)
        with closing(display), bench.shipping_sparingly():
            work = Race(plan, display, options.margin) if is_race else plan
            statuses = _make_runs(work, executor, bench, display, CrashWatch(plan.untried))

    plan.refresh()  # A later run can refute an earlier one's proof, so the store counts the failures.
    failed = statuses["crashed"] + statuses["invalid"] if options.shard else plan.failed
    return RunnerTally(
        spec.name, list(spec.solvers), made=statuses.total(), stored=stored, failed=failed + statuses["interrupted"]
    )


def _declaration(spec: Spec, survey: Survey, options: RunnerOptions, machine: Machine) -> pb.DeclareRequest:
    """Return what the store is told of the experiment, and of how this runner would make its runs."""
    declaration = declaration_of(spec, survey)
    if options.until_decided and can_stop_early(declaration, survey):
        declaration.stopping = pb.STOPPING_RACING
    elif options.until_decided:
        print(make_fixed(declaration), file=sys.stderr)
    threads = spec.budget.threads
    has_cores = machine.claims(options.jobs or machine.slots(threads), threads) is not None
    declaration.protections.warm_up = True
    declaration.protections.pin = options.pin and (has_cores or options.dask is not None)
    declaration.retry = options.retry
    return declaration


def _width(spec: Spec, options: RunnerOptions, machine: Machine, lacking: int) -> int:
    """Return how many jobs to run at once on this machine, with a warning if they have to share cores."""
    width = min(options.jobs or machine.slots(spec.budget.threads), max(lacking, 1))
    threads = width * spec.budget.threads
    room = max(machine.room, 1)
    if lacking and threads > room and spec.budget.seconds is not None:
        _warn(f"{threads} threads share {count(room, 'core')}, so solvers get less than their time")
    return width


def _make_runs(
    work: WorkSource, executor: Executor, bench: Bench, display: ProgressDisplay, crashes: CrashWatch
) -> Counter[str]:
    """Run all that the source wants, and return how many runs ended with each status."""
    statuses: Counter[str] = Counter()
    for jobs in work.rounds():
        for ended in executor.run(jobs):
            bench.check_journal()
            for job, outcome in ended:
                statuses[outcome.status] += 1
                display.count(job, outcome)
                if message := crashes.count(job, outcome):
                    display.say(message)
                    work.give_up(job.version.solver)
                work.ended(job)
            display.refresh()
    return statuses


def _check_race(spec: Spec, options: RunnerOptions) -> None:
    if len(spec.solvers) < 2:
        raise InputError("--until-decided needs at least two solvers")
    if options.shard:
        raise InputError("a race needs one runner that sees all results; use --jobs or --dask, not --shard")


def _warn(warning: str | None) -> None:
    if warning:
        print(f"warning: {warning}", file=sys.stderr)
