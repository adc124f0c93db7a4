"""The runner's end of its supervisors: starting them, giving them orders, and ending them."""

import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from incumbent_adapters.experiment.sources import is_local
from incumbent_adapters.experiment.spec import Spec
from incumbent_adapters.running.job import LOST, EndedJob, Job
from incumbent_adapters.running.parent.orders import UsersCode
from incumbent_adapters.running.supervisor.orders import (
    ImportOrder,
    Imports,
    PackedSolver,
    RunOrder,
    Setup,
    Survey,
    SurveyOrder,
)
from incumbent_proto import scratch
from incumbent_proto.errors import Error, InputError
from incumbent_proto.text import environment_without_tokens

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "JULIA_NUM_THREADS",
)


class Supervisors:
    """Supervisors, started as they are needed. Closing this ends them and all that they have started."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._processes: dict[Connection, subprocess.Popen[bytes]] = {}
        self._scratch_folders: dict[Connection, Path] = {}
        self._idle: list[Connection] = []
        self._running: dict[Connection, Job] = {}
        scratch.clear_abandoned()

    @property
    def busy(self) -> int:
        """How many are making a run."""
        return len(self._running)

    def begin_survey(self) -> None:
        self._surveyor = self._send(SurveyOrder())

    def wait_for_survey(self) -> Survey:
        survey: Survey = self._wait_for_surveyor()
        self._dismiss_surveyor(survey.imports)
        return survey

    def import_solvers(self) -> Imports:
        """Find out what the solvers import on this machine, without a whole survey."""
        self._surveyor = self._send(ImportOrder())
        imports: Imports = self._wait_for_surveyor()
        self._dismiss_surveyor(imports)
        return imports

    def begin_run(self, order: RunOrder) -> None:
        self._running[self._send(order)] = order.job

    def ended_jobs(self, timeout: float) -> list[EndedJob]:
        """Wait until a job has ended or the time is up, and return those that have ended."""
        ended = []
        for connection in wait(list(self._running), timeout):
            assert isinstance(connection, Connection)
            outcome = self._receive(connection) or LOST
            ended.append(EndedJob(self._running.pop(connection), outcome))
        return ended

    def close(self) -> None:
        for connection in self._processes:
            connection.close()
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
        for folder in self._scratch_folders.values():
            scratch.clear(folder)

    def _wait_for_surveyor(self) -> Any:
        reply = self._receive(self._surveyor)
        if reply is None:
            raise InputError("importing the solvers or reading the instances crashed Python; its output is above")
        return reply

    def _dismiss_surveyor(self, imports: Imports) -> None:
        """End a supervisor that has imported Python solvers, with any threads and helpers that those have started."""
        if imports.has_python_solvers:
            self._idle.remove(self._surveyor)
            self._surveyor.close()
            with suppress(subprocess.TimeoutExpired):
                self._processes[self._surveyor].wait(10)

    def _send(self, order: SurveyOrder | ImportOrder | RunOrder) -> Connection:
        import cloudpickle

        connection = self._idle.pop() if self._idle else self._start()
        with suppress(ConnectionError):  # A supervisor that has died is noticed when its reply is due.
            connection.send_bytes(cloudpickle.dumps(order))
        return connection

    def _receive(self, connection: Connection) -> Any:
        """Return a supervisor's reply, or None if it has died. An error that it sends is raised."""
        try:
            reply = connection.recv()
        except EOFError, ConnectionError:
            scratch.clear(self._scratch_folders[connection])  # Its solver's processes would disturb the next runs.
            return None
        if isinstance(reply, Error):
            raise reply
        self._idle.append(connection)
        return reply

    def _start(self) -> Connection:
        connection, theirs = Pipe()
        self._scratch_folders[connection] = scratch.new_path()
        environment = {
            "PYTHONHASHSEED": "0",
            **environment_without_tokens(),
            **dict.fromkeys(_THREAD_LIMITS, str(self._setup.threads)),
            scratch.MARK: str(self._scratch_folders[connection]),
        }
        with theirs:
            self._processes[connection] = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "incumbent_adapters.running.supervisor", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # What modules print as they are imported must not mix with an answer.
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        connection.send(self._setup)
        return connection


def setup_for(spec: Spec, folder: Path) -> Setup:
    modules = _local_modules(spec)
    solvers = {
        name: PackedSolver(table.plugin, warm_up=table.warm_up is not False, pickled_table=_pickle(table, modules))
        for name, table in spec.solvers.items()
    }
    script = getattr(sys.modules["__main__"], "__file__", None)
    code = UsersCode(
        folder=folder,
        import_path=[str(Path(entry).absolute()) for entry in sys.path],
        sent_by_value=frozenset(module.__name__ for module in modules),
        script=str(Path(script).absolute()) if script and Path(script).is_file() else None,
    )
    return Setup(_pickle(msgspec.structs.replace(spec, solvers={}), modules), solvers, code, spec.budget.threads)


def _pickle(value: object, local_modules: set[ModuleType]) -> bytes:
    """Functions from the user's own modules travel by value, so what runs is what the caller has in memory."""
    import cloudpickle

    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in local_modules if module.__name__ not in registered]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(f"the experiment's functions cannot be sent to the processes that run them: {error}") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _local_modules(spec: Spec) -> set[ModuleType]:
    """Return the user's own modules that define the experiment's generator and solvers."""
    modules = set()
    for function in (spec.instances.generate, *(table.python for table in spec.solvers.values())):
        module = sys.modules.get(getattr(function, "__module__", "")) if callable(function) else None
        if module and module.__name__ != "__main__" and is_local(module.__name__, getattr(module, "__file__", None)):
            modules.add(module)
    return modules
