"""One attempt at a run, from its start record to its end record."""

import os
import shutil
import time
from pathlib import Path

from incumbent import Budget, Run
from incumbent.recording.journal import Journal
from incumbent_adapters.experiment.budgets import budget_for
from incumbent_adapters.experiment.pool import LoadedInstance
from incumbent_adapters.plugins import CommandSolver, PythonSolver
from incumbent_adapters.running.job import Job, Outcome
from incumbent_adapters.running.supervisor.command_process import CommandProcess
from incumbent_adapters.running.supervisor.ending import end_record
from incumbent_adapters.running.supervisor.prepared import PreparedExperiment
from incumbent_adapters.running.supervisor.python_process import PythonProcess
from incumbent_adapters.running.supervisor.referee import Referee
from incumbent_adapters.running.supervisor.solver_process import SolverProcess
from incumbent_adapters.running.supervisor.tree import ProcessTree
from incumbent_adapters.running.supervisor.verification import verify_solution
from incumbent_adapters.running.supervisor.watch import watch
from incumbent_proto import pb
from incumbent_proto.statuses import STATUS_NAMES


def attempt(experiment: PreparedExperiment, job: Job, journal: Journal, tree: ProcessTree, folder: Path) -> Outcome:
    """Make a run and write it to the journal. `folder` is for its temporary files, and is removed afterwards."""
    job.version.check_unchanged()
    spec = experiment.spec
    loaded = experiment.pool.load(job.member, job.instance)
    sign = experiment.pool.sign(loaded.instance)
    budget = budget_for(spec.budget, loaded.instance, sign)
    start = _start_record(spec.name, job, loaded, budget)
    start.instance.sense = pb.SENSE_MIN if sign > 0 else pb.SENSE_MAX
    run = Run(journal, start, budget)
    try:
        process = _process_for(experiment, job, run, loaded=loaded, start=start, tree=tree, folder=folder)
        referee = Referee(run, spec.budget, tree, process.known_limits)
        log = watch(process, referee, tree, budget)
        testimony = process.conclude()
        end = end_record(run, testimony, referee, tree, is_fork=process.is_fork)
        end.log = log
        verify_solution(experiment, loaded.instance, run, testimony, end, was_stopped=referee.stopped)
        if not end.reason and run.objective is None and run.status == "finished":
            end.reason = f"it reported no solution; expected {process.expected}"
    except BaseException:
        run.end(pb.End(status=pb.RUN_STATUS_INTERRUPTED, reason="the harness was stopped"))
        raise
    finally:
        if folder.exists():
            shutil.rmtree(folder, ignore_errors=True)
    run.end(end)
    return Outcome(STATUS_NAMES[end.status], end.reason, end.log if end.reason else "")


def _start_record(experiment: str, job: Job, loaded: LoadedInstance, budget: Budget) -> pb.Start:
    return pb.Start(
        experiment=experiment,
        solver=job.version.message(),
        instance=loaded.instance.message(loaded.checksum),
        position=job.position,
        repeat=job.repeat,
        seed=job.seed,
        budget_seconds=budget.seconds,
        budget_evaluations=budget.evaluations,
        started=time.time(),
        load=os.getloadavg()[0],
    )


def _process_for(
    experiment: PreparedExperiment,
    job: Job,
    run: Run,
    *,
    loaded: LoadedInstance,
    start: pb.Start,
    tree: ProcessTree,
    folder: Path,
) -> SolverProcess:
    """Choose the kind of process. From here on, commands and Python solvers are treated alike."""
    solver = experiment.solvers[job.version.solver]
    params = solver.table.params | job.version.params
    if isinstance(solver, CommandSolver):
        return CommandProcess(solver, run, params=params, loaded=loaded, problem=experiment.pool.problem, folder=folder)
    assert isinstance(solver, PythonSolver)
    return PythonProcess(
        lambda forked_run: solver.solve(loaded.instance.data, forked_run, **params),
        run,
        start=start,
        folder=folder,
        awaits_ready=experiment.spec.budget.clock == "ready",
        runner_descriptor=tree.runner_descriptor,
    )
