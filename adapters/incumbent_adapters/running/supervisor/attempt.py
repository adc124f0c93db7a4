"""One attempt at a run, from its start record to its end record."""

import json
import os
import re
import shutil
import signal
import time
from copy import copy
from pathlib import Path
from typing import Any

from incumbent import Run
from incumbent.recording.journal import Journal
from incumbent.recording.reported import decode_solution
from incumbent_adapters.experiment.budgets import budget_for
from incumbent_adapters.experiment.pool import Loaded
from incumbent_adapters.plugins import CommandSolver, PythonSolver
from incumbent_adapters.running.supervisor import processes
from incumbent_adapters.running.supervisor.forked import Forked
from incumbent_adapters.running.supervisor.orders import Job, Outcome
from incumbent_adapters.running.supervisor.watch import Watch
from incumbent_adapters.running.supervisor.workshop import Workshop, check_unchanged
from incumbent_proto import limits, pb
from incumbent_proto.messages import STATUSES, UNREAD
from incumbent_proto.text import storable


def attempt(workshop: Workshop, job: Job, journal: Journal, tree: processes.Tree, scratch: Path) -> Outcome:
    check_unchanged(job.version)
    spec, solver, loaded = (
        workshop.spec,
        workshop.solvers[job.version.solver],
        workshop.pool.load(job.member, job.instance),
    )
    sign = workshop.pool.sign(loaded.instance)
    budget = budget_for(spec.budget, loaded.instance, sign)
    start = pb.Start(
        experiment=spec.name,
        solver=pb.Solver(name=job.version.solver, version=job.version.version, params=job.version.params),
        instance=loaded.instance.message(loaded.checksum),
        position=job.position,
        repeat=job.repeat,
        seed=job.seed,
        budget_seconds=budget.seconds,
        budget_evaluations=budget.evaluations,
        started=time.time(),
        load=os.getloadavg()[0],
    )
    start.instance.sense = pb.SENSE_MIN if sign > 0 else pb.SENSE_MAX
    run, folder = Run(journal, start, budget), scratch / "run"
    try:
        if isinstance(solver, CommandSolver):
            solver = copy(solver)
            watch = _run_command(workshop, solver, loaded, run, tree, folder)
        else:
            assert isinstance(solver, PythonSolver)
            forked, waits = Forked(folder), spec.budget.clock == "ready"
            watch = Watch(run, spec.budget, tree, forked, told={"seconds", "evaluations", "target"})

            def solve(run: Run) -> None:
                solver.solve(loaded.instance.data, run, **solver.table.params)

            watch.follow(*forked.start(solve, start, budget, tree.runner, waits=waits))
            run.report(seconds=run.clock, evaluations=forked.evaluations)
        end = _judge(solver, watch, run, tree)
        written = _written_solution(solver, folder / "solution", end) if isinstance(solver, CommandSolver) else None
        _verify(workshop, loaded, watch, run, end, written, sign)
        if not end.reason and run.objective is None and run.status == "finished":
            expected = (
                solver.expected
                if isinstance(solver, CommandSolver)
                else "calls of run.report, or of a function from run.wrap"
            )
            end.reason = f"it reported no solution; expected {expected}"
    except BaseException:
        run.end(pb.End(status=pb.RUN_STATUS_INTERRUPTED, reason="the harness was stopped"))
        raise
    finally:
        if folder.exists():
            shutil.rmtree(folder, ignore_errors=True)
    run.end(end)
    status = next(name for name, number in STATUSES.items() if number == end.status)
    return Outcome(status, end.reason, end.log if end.reason else "")


def _run_command(
    workshop: Workshop, solver: CommandSolver, loaded: Loaded, run: Run, tree: processes.Tree, folder: Path
) -> Watch:
    budget, params = run.budget, solver.table.params
    words = solver.command(loaded.instance.data, params, budget)
    used = {name for word in words for name in re.findall(r"\{(\w+)\}", word)}
    values: dict[str, Any] = {**params, "seed": run.seed, "seconds": budget.seconds, "evaluations": budget.evaluations}
    values |= {"threads": budget.threads, "solution": folder / "solution"}
    if "instance" in used:
        values["instance"] = file = workshop.file_for(solver, loaded)
        if not isinstance(file, Path):
            folder.mkdir()
            values["instance"] = folder / f"instance{file[0]}"
            values["instance"].write_bytes(file[1])
    if "solution" in used:
        folder.mkdir(exist_ok=True)
    placeholder = re.compile("|".join(re.escape(f"{{{name}}}") for name in values))
    arguments = [placeholder.sub(lambda match: _argument(values[match[0][1:-1]]), word) for word in words]
    watch = Watch(run, workshop.spec.budget, tree, solver, told=used & {"seconds", "evaluations"})
    try:
        child = processes.spawn(arguments)
    except (OSError, ValueError) as error:
        tree.follow(0)
        watch.failure = f"it could not be started: {error}"
    else:
        watch.follow(*child)
    return watch


def _written_solution(solver: CommandSolver, file: Path, end: pb.End) -> str | None:
    size = file.stat().st_size if file.is_file() else 0
    written = solver.solution(file) if 0 < size <= limits.SOLUTION_BYTES else None
    if max(size, len(written.encode()) if written else 0) > limits.SOLUTION_BYTES:
        end.reason = end.reason or f"{UNREAD}its solution, which is past the limit of {limits.SOLUTION_BYTES >> 20} MiB"
        return None
    return written


def _argument(value: object) -> str:
    """A whole number has no decimal point, so that a program can read it as an integer."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return json.dumps(value, default=str) if isinstance(value, bool | list | dict) else str(value)


def _judge(solver: object, watch: Watch, run: Run, tree: processes.Tree) -> pb.End:
    command, code = isinstance(solver, CommandSolver), tree.exit_code or 0
    end = pb.End(log=watch.log, killed=watch.killed, cpu_seconds=tree.cpu_seconds, reason=watch.unreadable)
    if peak := tree.peak_memory(forked=not command):
        end.peak_memory = peak
    failure, seconds = watch.failure, watch.seconds
    if said := watch.end:
        # Threads or exit handlers that linger after the solver has returned are not part of the run.
        seconds, end.killed = said.seconds, False
        failure = failure or said.reason
        run.gap, run.absolute_gap = said.gap, said.absolute_gap
        run.status = next(name for name, number in STATUSES.items() if number == said.status)
        run.report(
            seconds=max(seconds, run.clock), evaluations=said.evaluations if said.HasField("evaluations") else None
        )
    elif code < 0 and not (watch.stopped and -code in (signal.SIGTERM, signal.SIGKILL)):
        failure = failure or f"it was killed by signal {-code} ({signal.strsignal(-code)})"
    elif code > 0 and not watch.stopped:
        accepted = (*solver.ok_exit_codes, *solver.table.ok_exit_codes) if isinstance(solver, CommandSolver) else ()
        failure = failure or ("" if code in accepted else f"it exited with code {code}")
    run.report(seconds=max(seconds, run.clock))
    if (limit := run.budget.memory) and end.peak_memory > limit:
        failure = failure or f"it used {end.peak_memory / 1e6:,.0f} MB, and budget.memory is {limit / 1e6:,.0f} MB"
    end.killed |= run.budget.is_far_exceeded(None, run.evaluations)
    if failure:
        end.status, end.reason = pb.RUN_STATUS_CRASHED, storable(failure)
    return end


def _verify(
    workshop: Workshop, loaded: Loaded, watch: Watch, run: Run, end: pb.End, written: str | None, sign: int
) -> None:
    """Check the final solution, written or else reported, outside the solver and off its clock."""
    end.solution, problem, spec = written or "", workshop.pool.problem, workshop.spec
    if not problem or not spec.instances.verify or (written is None and run.solution is None):
        return
    try:
        solution = decode_solution(run.solution or b"") if written is None else written
        actual = problem.verify(loaded.instance.data, solution)
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        fault = f"is infeasible: {error}" if isinstance(error, ValueError) else f"made the verifier fail: {error!r}"
        end.status, end.reason = pb.RUN_STATUS_INVALID, f"its solution {fault}"[:1000]
        return
    if actual is None:
        return
    if run.objective is None:
        run.report(actual)
    tolerance = limits.TOLERANCE if spec.analysis.tolerance is None else spec.analysis.tolerance

    def bears_out(claim: float | None) -> bool:
        return claim is not None and sign * (actual - claim) <= tolerance * max(abs(claim), 1)

    end.verified = bears_out(run.objective)
    # A solver that is stopped may have announced an improvement, and not yet handed over its solution.
    earlier = run.solution_objective if written is None else watch.previous
    if not end.verified and not (watch.stopped and bears_out(earlier)):
        end.status = pb.RUN_STATUS_INVALID
        end.reason = f"it claimed {run.objective or 0:.15g}, but its solution gives {actual:.15g}"
