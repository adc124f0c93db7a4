"""Takes orders from a runner until the runner goes away."""

import os
import pickle
import signal
import sys
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from incumbent.recording.journal import Journal
from incumbent_adapters.running.supervisor import processes
from incumbent_adapters.running.supervisor.attempt import attempt
from incumbent_adapters.running.supervisor.orders import Setup
from incumbent_adapters.running.supervisor.workshop import Workshop
from incumbent_proto import scratch
from incumbent_proto.errors import Error

_LEAVING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def serve(runner: Connection) -> None:
    setup: Setup = runner.recv()
    os.chdir(setup.folder)
    sys.path[:] = [str(setup.folder), *(setup.modules or sys.path)]
    # Python takes a cached module for current if size and second match, so a quick edit could run as the old code.
    sys.dont_write_bytecode = True
    journal, tree = cache(Journal), processes.Tree(runner.fileno())
    with scratch.folder(Path(os.environ[scratch.MARK])) as folder:
        try:
            workshop = Workshop(pickle.loads(setup.spec))
            while True:
                if (job := runner.recv()) is None:
                    send(runner, workshop.survey())
                else:
                    send(runner, attempt(workshop, job, journal(*job.journal), tree, folder))
        except Error as error:
            runner.send(error)
        finally:
            for number in _LEAVING:  # It is leaving anyway, and must finish cleaning up.
                signal.signal(number, signal.SIG_IGN)
            tree.kill()


def send(runner: Connection, message: object) -> None:
    try:
        runner.send(message)
    except (pickle.PicklingError, AttributeError):  # Parameters can hold functions from a notebook.
        import cloudpickle

        runner.send_bytes(cloudpickle.dumps(message))


def leave(*_: object) -> None:
    raise processes.Abandoned


def unraisable(lost: Any) -> None:
    """A signal that lands in a finaliser is lost, but the runner's closed pipe then says the same."""
    if lost.exc_type is not processes.Abandoned:
        sys.__unraisablehook__(lost)


sys.unraisablehook = unraisable
descriptor = int(sys.argv.pop())
os.set_inheritable(descriptor, False)
for number in _LEAVING:
    signal.signal(number, leave)
with suppress(EOFError, ConnectionError, processes.Abandoned):
    serve(Connection(descriptor))
os._exit(0)  # Whatever threads the user's modules have started.
