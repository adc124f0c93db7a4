"""Takes orders from a runner until the runner goes away."""

import os
import pickle
import signal
import sys
from contextlib import ExitStack, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from incumbent.recording.journal import Journal
from incumbent_adapters.running.parent import users_code
from incumbent_adapters.running.supervisor.attempt import Attempts, blaming_the_harness
from incumbent_adapters.running.supervisor.orders import ImportOrder, JournalAddress, RunOrder, Setup
from incumbent_adapters.running.supervisor.prepared import PreparedExperiment
from incumbent_adapters.running.supervisor.tree import Abandoned, ProcessTree
from incumbent_proto import scratch
from incumbent_proto.errors import Error

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def main() -> NoReturn:
    sys.unraisablehook = _report_unraisable
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    for number in _STOP_SIGNALS:
        signal.signal(number, _abandon)
    with suppress(EOFError, ConnectionError, Abandoned):
        _serve(Connection(descriptor))
    os._exit(0)  # An ordinary exit would wait for any threads that the user's modules have started.


def _serve(runner: Connection) -> None:
    setup: Setup = runner.recv()
    users_code.enter(setup.code)
    tree = ProcessTree(runner.fileno())
    with ExitStack() as stack:
        try:
            with blaming_the_harness():
                folder = stack.enter_context(scratch.folder(Path(os.environ[scratch.MARK])))
            experiment = PreparedExperiment(setup)
            attempts = Attempts(experiment, tree, folder)
            while True:
                match runner.recv():
                    case RunOrder() as order:
                        _reply(runner, attempts.make(order, _journal_at(order.journal)))
                    case ImportOrder():
                        _reply(runner, experiment.import_solvers())
                    case _:
                        _reply(runner, experiment.survey())
        except Error as error:
            runner.send(error)
        finally:
            # It is leaving anyway, and must finish cleaning up. With SIG_IGN in place of a handler that does nothing,
            # Python would print an error for a signal that arrives during the change.
            for number in _STOP_SIGNALS:
                signal.signal(number, lambda *_: None)
            tree.kill_outsiders_too()


@cache
def _journal_at(address: JournalAddress) -> Journal:
    return Journal(address.folder, address.owner, address.jobs, packages=address.packages)


def _reply(runner: Connection, message: object) -> None:
    try:
        runner.send(message)
    except pickle.PicklingError, AttributeError:  # Parameters can hold functions from a notebook.
        import cloudpickle

        runner.send_bytes(cloudpickle.dumps(message))


def _abandon(*_: object) -> None:
    raise Abandoned


def _report_unraisable(lost: Any) -> None:
    """A signal that lands in a finaliser is lost, but the runner's closed pipe then says the same."""
    if lost.exc_type is not Abandoned:
        sys.__unraisablehook__(lost)


if __name__ == "__main__":
    main()
