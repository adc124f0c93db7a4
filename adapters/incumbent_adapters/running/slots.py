"""The runner's end of its supervisors."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any

from incumbent_adapters.experiment import fingerprints
from incumbent_adapters.experiment.spec import Spec
from incumbent_adapters.running.supervisor.orders import Job, Outcome, Setup, Survey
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
LOST = Outcome("interrupted", "its supervisor was killed, so the next `run` makes it again", "")


class Slots:
    """Supervisors, started as they are needed. Closing it ends them and all that they have started."""

    def __init__(self, setup: Setup, threads: int) -> None:
        self._setup, self._threads = setup, threads
        self._processes: dict[Connection, subprocess.Popen[bytes]] = {}
        self._scratches: dict[Connection, Path] = {}
        self._idle: list[Connection] = []
        self._busy: dict[Connection, Any] = {}
        scratch.clear_abandoned()

    def begin_survey(self) -> None:
        self._send(None)

    def survey(self) -> Survey:
        ((_, survey),) = self._receive(None)
        if survey is LOST:
            raise InputError("importing the solvers or reading the instances crashed Python; its output is above")
        return survey  # type: ignore[no-any-return]

    def run(self, jobs: Iterator[Job], width: int) -> Iterator[tuple[Job, Outcome] | None]:
        """Make the runs, `width` at a time. Yields each as it ends, and None at least twice a second."""
        self._fill(jobs, width)
        while self._busy:
            ended = self._receive(0.5)
            yield from ended
            self._fill(jobs, width)
            yield None

    def close(self) -> None:
        for connection in self._processes:
            connection.close()
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
        for path in self._scratches.values():
            scratch.clear(path)

    def _fill(self, jobs: Iterator[Job], width: int) -> None:
        while len(self._busy) < width and (job := next(jobs, None)):
            self._send(job)

    def _send(self, job: Job | None) -> None:
        import cloudpickle

        connection = self._idle.pop() if self._idle else self._start()
        self._busy[connection] = job
        with suppress(ConnectionError):  # Receiving finds out.
            connection.send_bytes(cloudpickle.dumps(job))

    def _receive(self, timeout: float | None) -> list[tuple[Any, Any]]:
        ended = []
        for connection in wait(list(self._busy), timeout):
            assert isinstance(connection, Connection)
            try:
                reply = connection.recv()
                self._idle.append(connection)
            except (EOFError, ConnectionError):
                reply = LOST
                scratch.clear(self._scratches[connection])  # Its solver's processes would disturb the next runs.
            if isinstance(reply, Error):
                raise reply
            ended.append((self._busy.pop(connection), reply))
        return ended

    def _start(self) -> Connection:
        connection, theirs = Pipe()
        self._scratches[connection] = scratch.new_path()
        environment = {
            "PYTHONHASHSEED": "0",
            **environment_without_tokens(),
            **dict.fromkeys(_THREAD_LIMITS, str(self._threads)),
            scratch.MARK: str(self._scratches[connection]),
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
    """Functions from the user's own modules travel by value, so what runs is what the caller has in memory."""
    import cloudpickle

    functions = [spec.instances.generate, *(table.python for table in spec.solvers.values())]
    modules = {sys.modules.get(getattr(function, "__module__", "")) for function in functions if callable(function)}
    own = [
        m
        for m in modules
        if m and m.__name__ != "__main__" and fingerprints.is_local(m.__name__, getattr(m, "__file__", None))
    ]
    own = [module for module in own if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        pickled = cloudpickle.dumps(spec)
    except Exception as error:
        raise InputError(f"the experiment's functions cannot be sent to the processes that run them: {error}") from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return Setup(pickled, folder, [str(Path(entry).absolute()) for entry in sys.path])


def default_jobs(threads: int) -> int:
    """As many runs as there are real cores that this process may use."""
    import psutil

    cores = psutil.cpu_count(logical=False) or 1
    if sys.platform == "linux":
        cores = min(cores, len(os.sched_getaffinity(0)))
        with suppress(OSError, ValueError):
            quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
            cores = min(cores, quota // period)
    return max(1, cores // threads)
