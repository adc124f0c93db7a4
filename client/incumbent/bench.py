"""A connection to a store."""

import atexit
import math
import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from incumbent.asking import queries
from incumbent.asking.answer import FORMATS, Answer
from incumbent.connection.channel import PATIENCE, Channel
from incumbent.experiment import Experiment
from incumbent.instance import Instance
from incumbent.recording import places
from incumbent.recording.shipper import Shipper
from incumbent.recording.stranded import StrandedResults
from incumbent.recording.waiting import Waiting
from incumbent_proto import limits, pb, scratch
from incumbent_proto.errors import ConflictError, Error, InputError, NotFoundError, UnavailableError
from incumbent_proto.folder import Folder
from incumbent_proto.messages import Sense, fill, to_sense
from incumbent_proto.text import for_terminal, storable

_LONGEST_PATIENCE = 1e6
"""Locks and gRPC cannot wait for ever."""
Store = str | os.PathLike[str] | None


def connect(store: Store = None, *, token: str | None = None, patience: float | None = None) -> Bench:
    """Connect to a folder, `grpc://HOST:PORT` or `grpcs://HOST:PORT`.

    The defaults are `INCUMBENT_STORE` (or else `./.incumbent`) and `INCUMBENT_TOKEN`. A folder is created if need be,
    and needs no token. Queries and closing wait up to `patience` seconds for a server that does not answer.
    """
    token = token or os.environ.get("INCUMBENT_TOKEN")
    try:
        patience = float(patience or os.environ.get("INCUMBENT_PATIENCE") or PATIENCE)
    except ValueError, OverflowError:
        patience = math.nan
    if not patience > 0:
        raise InputError("patience and INCUMBENT_PATIENCE are a positive number of seconds")
    scratch.clear_abandoned()
    return Bench(Channel(store_or_default(store), token and token.strip(), min(patience, _LONGEST_PATIENCE)))


def store_or_default(store: Store) -> str:
    """The store that is named, or else the one of the environment, or else `.incumbent`."""
    if store == "":
        raise InputError("the store's name is empty; leave it out to use the default")
    return os.fspath(store or os.environ.get("INCUMBENT_STORE") or ".incumbent")


class Bench:
    """A connection to a store, from `connect`. Use it in a `with` block, or call `close`."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.closed = False
        self._patience = channel.patience
        if channel.folder:
            _create(channel.folder)
        (opened,) = channel.call("Open", pb.OpenRequest(), timeout=self._patience)
        self._folder = channel.folder.journal if channel.folder else places.for_address(opened.store)
        self._shipper = Shipper(channel, self._folder)
        self.journal = self._shipper.journal
        self._stranded = StrandedResults(channel, self._folder, self.journal.owner)
        if channel.folder:
            places.remember(self._folder)
        self._shipper.start()
        atexit.register(self._close_at_exit)

    def experiment(
        self,
        name: str,
        *,
        sense: Sense | None = None,
        instances: Iterable[str | Instance] | None = None,
        seed: int | None = None,
    ) -> Experiment:
        """Open an experiment. `sense` is needed only to create it.

        `instances` are names, or `Instance(name=…)` with what is known about them. They are the pool that
        `Experiment.stream` deals from, with `seed`.
        """
        limits.check_name("experiment", name)
        declaration = pb.DeclareRequest(experiment=name, sense=to_sense(sense))
        if instances is not None:
            pool = _pool(instances)
            declaration.instances.extend(item.message() for item in pool)
            declaration.design.pool.extend(item.name for item in pool)
            fill(declaration.design, {"seed": seed})
            self.channel.call("Declare", declaration)
        elif seed is not None:
            raise InputError("`seed` deals the stream of `instances`, so pass those too")
        try:
            (opened,) = self.channel.call("Open", pb.OpenRequest(experiment=name))
        except NotFoundError as error:
            if sense is None:
                raise NotFoundError(f"{error}\nTo create it, pass sense='min' or sense='max'.") from None
            self.channel.call("Declare", declaration)
            return self.experiment(name)
        if sense and opened.sense != declaration.sense:
            raise ConflictError(f"the experiment {name!r} has the opposite sense; use another name")
        return Experiment(name, self, self.journal, opened.sense, dict(opened.senses))

    def run(
        self,
        experiment: str | os.PathLike[str] | Mapping[str, Any],
        *,
        jobs: int | None = None,
        set: Sequence[str] | Mapping[str, Any] = (),
        until_decided: bool = False,
        margin: str | None = None,
        pin: bool = True,
        retry: bool = False,
        shard: str | None = None,
        dask: Any = None,
        progress: bool = True,
    ) -> Experiment:
        """Make the missing runs of an experiment file, or of a dict shaped like one, which may hold functions.

        `set` overrides keys, as `{"design.runs": 20}` or `["design.runs=20"]`.
        With `until_decided`, it stops as soon as one solver is better, or all are within `margin`.
        With `retry`, runs that crashed or were disturbed are made again. `pin` gives each job cores of its own.
        """
        from incumbent_adapters.running.runner import RunnerOptions, run_experiment

        options = RunnerOptions(
            jobs=jobs, set=set, until_decided=until_decided, margin=margin, pin=pin, retry=retry, shard=shard, dask=dask
        )
        outcome = run_experiment(lambda: self, experiment, options, progress=progress)
        return self.experiment(outcome.experiment)

    def import_table(self, table: Any, experiment: str, **options: Any) -> Experiment:
        """Import a data frame, an Arrow table or a dict of columns. The options are those of `incumbent import`."""
        return self.import_results([table], experiment, **options)

    def import_results(self, paths: Any, experiment: str | None = None, **options: Any) -> Experiment:
        """Import files, folders or archives of results, all or nothing, as `incumbent import` does."""
        from incumbent_adapters.importing.importer import import_results

        sources = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        imported = import_results(self, sources, experiment, queries.build(queries.Import, **options))
        for note in imported.notes:
            warnings.warn(for_terminal(note), stacklevel=2)
        return self.experiment(imported.experiments[0])

    def status(self) -> Answer:
        """List the experiments."""
        return self.ask("", queries.Status())

    def ask(self, experiment: str, query: Any, format: str = "arrow") -> Answer:
        """Send one of `incumbent.asking.queries`, once everything that this connection has recorded is delivered."""
        self.flush()
        method = type(query).__name__
        request = getattr(pb, f"{method}Request")(experiment=experiment, format=FORMATS[format])
        return Answer(self.channel, method, fill(request, vars(query)))

    def flush(self, patience: float | None = None) -> None:
        """Wait until the server has acknowledged everything that has been recorded."""
        self._shipper.flush(patience or self._patience)
        self._stranded.warn_once()

    def shipping_sparingly(self) -> AbstractContextManager[None]:
        """For a `with` block in which solvers are timed, so that delivering their results takes little from them."""
        return self._shipper.sparingly()

    def check_journal(self) -> None:
        """Raise `DeliveryError` if the journal has been removed or replaced, as with the store's folder."""
        self._shipper.check()

    def deliver(self, *, refused: bool = False, source: str | os.PathLike[str] | None = None) -> list[Waiting]:
        """Deliver what earlier processes have left for this store, and with `refused` what it has refused.

        `source` is the folder of another journal, to deliver as well. Raises `DeliveryError` if results that may be
        meant for this store still wait anywhere on this machine. Returns what else waits, or is set aside.
        """
        if source == "":
            raise InputError("--from is empty; `incumbent deliver` lists the folders in which results wait")
        self._stranded.needs_warning = False
        folder = self._folder if source is None else self._stranded.journal_in(Path(source))
        self._shipper.deliver(self._patience, refused=refused and folder == self._folder)
        if folder != self._folder:
            shipper = Shipper(self.channel, folder)
            try:
                shipper.deliver(self._patience, refused=refused)
            finally:
                shipper.close(self._patience)
        return self._stranded.check_delivered(None if source is None else folder)

    def close(self) -> None:
        """Deliver what is waiting. Raises `DeliveryError` if any results have not arrived."""
        self.closed = True
        atexit.unregister(self._close_at_exit)
        try:
            self._shipper.close(self._patience)
            self._stranded.warn_once()
        finally:
            self.channel.close()

    def _close_at_exit(self, error_in_flight: object = "") -> None:
        """Close, and print an error in place of raising it, unless the error in flight already says the same."""
        try:
            self.close()
        except Error as error:
            if str(error).partition(":")[0] != str(error_in_flight).partition(":")[0]:
                print(f"incumbent: {error}", file=sys.stderr)

    def __enter__(self) -> Bench:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is None:
            self.close()
        else:
            self._close_at_exit(error)  # A delivery error must not hide the error that is on its way out.


def _pool(instances: Iterable[str | Instance]) -> list[Instance]:
    given = [instances] if isinstance(instances, str) else instances
    pool = [item if isinstance(item, Instance) else Instance(name=str(item)) for item in given]
    if not pool:
        raise InputError("`instances` is empty; leave it out to keep the experiment's pool as it is")
    return pool


def _create(folder: Folder) -> None:
    if storable(str(folder.path)) != str(folder.path):
        raise InputError(
            f"the database cannot be kept in {folder.path}, whose name is not UTF-8; choose another --store"
        )
    try:
        folder.create()
    except OSError as error:
        raise UnavailableError(f"cannot use the store {folder.path}: {error.strerror}") from None
