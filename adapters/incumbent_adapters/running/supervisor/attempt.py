"""One attempt at a run, from its start record to its end record."""

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from incumbent import Budget, Run
from incumbent.recording.journal import Journal
from incumbent_adapters.experiment.budgets import budget_for
from incumbent_adapters.experiment.pool import LoadedInstance
from incumbent_adapters.running.job import Job, Outcome
from incumbent_adapters.running.parent.board import Board
from incumbent_adapters.running.parent.orders import RunRequest
from incumbent_adapters.running.supervisor.command_process import CommandProcess
from incumbent_adapters.running.supervisor.ending import end_record
from incumbent_adapters.running.supervisor.orders import RunOrder
from incumbent_adapters.running.supervisor.parent_process import StartError
from incumbent_adapters.running.supervisor.parents import Parents
from incumbent_adapters.running.supervisor.prepared import PreparedExperiment
from incumbent_adapters.running.supervisor.python_process import PythonProcess
from incumbent_adapters.running.supervisor.referee import Referee
from incumbent_adapters.running.supervisor.solver_process import SolverProcess
from incumbent_adapters.running.supervisor.tree import ProcessTree
from incumbent_adapters.running.supervisor.verification import verify_solution
from incumbent_adapters.running.supervisor.watch import watch
from incumbent_proto import pb, scratch
from incumbent_proto.errors import DeliveryError, Error
from incumbent_proto.messages import SENSES
from incumbent_proto.statuses import STATUS_NAMES
from incumbent_proto.text import count, storable

_LEAST_TEMPORARY_BYTES = 64 << 10
_CROWDED_SHARE = 0.25
_CROWDED_SECONDS = 0.05
"""A solver whose threads wait for one another for this share of its run, and this long, has too few cores."""


class Attempts:
    """Makes the runs of one supervisor, one after another."""

    def __init__(self, experiment: PreparedExperiment, tree: ProcessTree, folder: Path) -> None:
        self._experiment = experiment
        self._tree = tree
        self._folder = folder / "run"
        self._parents = Parents(experiment, tree, folder / "warm-up")

    def make(self, order: RunOrder, journal: Journal) -> Outcome:
        """Make a run and write it to the journal. A fault of the harness interrupts the run, and is raised."""
        job = order.job
        job.version.check_unchanged()
        experiment = self._experiment
        loaded = experiment.pool.load(job.member, job.instance)
        sign = experiment.pool.sign(loaded.instance)
        budget = budget_for(experiment.spec.budget, loaded.instance, sign)
        start = _start_record(experiment.spec.name, job, loaded, budget)
        start.instance.sense = SENSES[sign]
        run = Run(journal, start, budget)
        remarks: list[str] = []
        try:
            with blaming_the_harness():
                end = self._run_solver(order, run, start, loaded, remarks)
                if end.status or run.objective is None or end.reason:
                    _check_room(self._folder)
        except BaseException as error:
            reason = storable(str(error)) if isinstance(error, Error) else "the harness was stopped"
            run.end(pb.End(status=pb.RUN_STATUS_INTERRUPTED, reason=reason))
            raise
        finally:
            if self._folder.exists():
                shutil.rmtree(self._folder, ignore_errors=True)
        run.end(end)
        return Outcome(
            STATUS_NAMES[end.status],
            end.reason,
            log=end.log if end.reason else "",
            disturbance=end.lost_seconds / end.wall_seconds if end.disturbed else 0,
            remarks=tuple(remarks),
        )

    def _run_solver(
        self, order: RunOrder, run: Run, start: pb.Start, loaded: LoadedInstance, remarks: list[str]
    ) -> pb.End:
        experiment = self._experiment
        with ExitStack() as stack:
            try:
                process = stack.enter_context(self._process(order, run, start, loaded))
            except StartError as error:
                run.report(seconds=0)
                return pb.End(status=pb.RUN_STATUS_CRASHED, reason=storable(f"it could not be started: {error}"))
            referee = Referee(
                run,
                experiment.spec.budget,
                self._tree,
                known_limits=process.known_limits,
                forked_from=process.forked_from,
                pinned_to=order.cores,
            )
            log = watch(process, referee, self._tree)
            testimony = process.conclude()
        end = end_record(run, testimony, referee, self._tree.exit_code)
        end.log = log
        end.pinned = bool(order.cores)
        if isinstance(process, PythonProcess) and run.budget.seconds:
            end.warmed_up = self._parents.is_warm(order)
        verify_solution(experiment, loaded.instance, run, testimony, end, was_stopped=referee.stopped)
        if not end.reason and run.objective is None and run.status == "finished":
            end.reason = f"it found no solution, or else did not report it; reports are {process.expected}"

        remarks += self._remarks(order, process, referee, end)
        return end

    def _remarks(self, order: RunOrder, process: SolverProcess, referee: Referee, end: pb.End) -> Iterator[str]:
        solver = order.job.version.solver
        if solver in self._parents.failed_warm_ups:
            yield f"{solver} runs without a warm-up, in which {self._parents.failed_warm_ups[solver]}"
        if end.warmed_up and isinstance(process, PythonProcess) and process.has_loaded_code:
            yield (
                f"{solver} imports or compiles during its runs, in spite of its warm-up, and that is on its clock. "
                "Do it when its module is imported, and give compiled functions their data as arguments."
            )
        own_waiting = referee.loss.own_waiting if referee.loss else 0
        if order.cores and own_waiting > max(_CROWDED_SHARE * end.wall_seconds, _CROWDED_SECONDS):
            yield (
                f"{solver} runs more threads or processes at once than fit on its {count(len(order.cores), 'core')}. "
                "A solver with a pool of its own needs budget.threads."
            )

    @contextmanager
    def _process(self, order: RunOrder, run: Run, start: pb.Start, loaded: LoadedInstance) -> Iterator[SolverProcess]:
        """Choose the kind of process, and do all that is off the clock. From here on, both kinds are treated alike."""
        experiment = self._experiment
        job = order.job
        if command := experiment.command(job.version.solver):
            params = command.table.params | job.version.params
            problem = experiment.pool.problem
            process = CommandProcess(
                command,
                run,
                params=params,
                loaded=loaded,
                problem=problem,
                folder=self._folder,
                tree=self._tree,
                cores=order.cores,
            )
            self._tree.begin()
            yield process
            return
        with closing(Board.create(self._folder)) as board:
            parent = self._parents.for_run(order, loaded)
            is_sound = False
            try:
                request = RunRequest(
                    instance=experiment.shipment(job.member, job.instance),
                    params=job.version.params,
                    start=start.SerializeToString(),
                    budget=run.budget,
                    awaits_ready=experiment.spec.budget.clock == "ready",
                    folder=self._folder,
                )
                with parent.run_process(request, order.cores) as line:
                    yield PythonProcess(parent, line, run, board=board, folder=self._folder, tree=self._tree)
                is_sound = True
            finally:
                self._parents.release(parent, is_sound=is_sound)


def _start_record(experiment: str, job: Job, loaded: LoadedInstance, budget: Budget) -> pb.Start:
    return pb.Start(
        experiment=experiment,
        solver=job.version.message(),
        instance=loaded.instance.message(loaded.checksum),
        position=job.position,
        repeat=job.repeat,
        seed=job.seed,
        retry=job.retry,
        budget_seconds=budget.seconds,
        budget_evaluations=budget.evaluations,
        cpu_clock=budget.cpu_clock,
        started=time.time(),
        load=os.getloadavg()[0],
    )


@contextmanager
def blaming_the_harness() -> Iterator[None]:
    """What the system denies the supervisor is no result of a solver."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise DeliveryError(f"the system does not let the harness go on: {error}") from None
        temporary = Path(os.environ[scratch.MARK]).parent
        raise DeliveryError(f"cannot write to {temporary}: {error.strerror}; make room there, or set TMPDIR") from None


def _check_room(folder: Path) -> None:
    """Raise `OSError` if there is no room for temporary files, since a solver that has failed may have needed some."""
    folder.mkdir(exist_ok=True)
    (folder / "room").write_bytes(bytes(_LEAST_TEMPORARY_BYTES))
