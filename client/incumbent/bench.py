"""A connection to a store."""

import atexit
import os
import platform
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from incumbent import queries
from incumbent.answer import FORMATS, Answer
from incumbent.channel import Channel
from incumbent.experiment import Experiment
from incumbent.instance import Instance
from incumbent.journal import Journal
from incumbent.shipper import Shipper
from incumbent_proto import limits, pb
from incumbent_proto.errors import ConflictError, Error, InputError, NotFoundError, UnavailableError
from incumbent_proto.messages import Sense, fill, to_sense

_PATIENCE = 30.0
Store = str | os.PathLike[str] | None


def connect(store: Store = None, *, token: str | None = None, patience: float | None = None) -> "Bench":
    """Connect to a folder, `grpc://HOST:PORT` or `grpcs://HOST:PORT`.

    The defaults are `INCUMBENT_STORE` (or else `./.incumbent`) and `INCUMBENT_TOKEN`. A folder is created if need be,
    and needs no token. Queries and closing wait up to `patience` seconds for what has been recorded to be delivered.
    """
    token = token or os.environ.get("INCUMBENT_TOKEN")
    try:
        patience = patience or float(os.environ.get("INCUMBENT_PATIENCE") or _PATIENCE)
    except ValueError:
        raise InputError("INCUMBENT_PATIENCE must be a number of seconds") from None
    return Bench(Channel(store_or_default(store), token and token.strip()), patience)


def store_or_default(store: Store) -> str:
    return os.fspath(store or os.environ.get("INCUMBENT_STORE") or ".incumbent")


class Bench:
    """Use it in a `with` block, or call `close`."""

    def __init__(self, channel: Channel, patience: float) -> None:
        self.channel, self._patience, self.closed = channel, patience, False
        try:
            if channel.folder:
                channel.folder.create()
            (opened,) = channel.call("Open", pb.OpenRequest(), timeout=patience)
            if channel.folder:
                journals = channel.folder.journal
            else:
                from platformdirs import user_state_path

                # Home folders are often shared between machines, and a memory map is not.
                journals = user_state_path("incumbent") / "journal" / platform.node() / opened.store.encode().hex()
            self._shipper = Shipper(channel, journals)
        except OSError as error:
            raise UnavailableError(f"cannot use {error.filename or channel.store}: {error.strerror}") from None
        self.journal = Journal(journals, self._shipper.owner)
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
            listed = [instances] if isinstance(instances, str) else instances
            pool = [item if isinstance(item, Instance) else Instance(name=str(item)) for item in listed]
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
        shard: str | None = None,
        dask: Any = None,
        progress: bool = True,
    ) -> Experiment:
        """Make the missing runs of an experiment file, or of a dict shaped like one, which may hold functions.

        `set` overrides keys, as `{"design.runs": 20}` or `["design.runs=20"]`.
        With `until_decided`, it stops as soon as one solver is better, or all are within `margin`.
        """
        from incumbent_adapters.runner import Options, run_experiment

        options = Options(jobs=jobs, set=set, until_decided=until_decided, margin=margin, shard=shard, dask=dask)
        return self.experiment(run_experiment(lambda: self, experiment, options, progress=progress).experiment)

    def import_table(self, table: Any, experiment: str, **options: Any) -> Experiment:
        """Import a data frame, an Arrow table or a dict of columns. The options are those of `incumbent import`."""
        return self.import_results([table], experiment, **options)

    def import_results(self, paths: Any, experiment: str | None = None, **options: Any) -> Experiment:
        """Import files, folders or archives of results, all or nothing, as `incumbent import` does."""
        from incumbent_adapters.importer import import_results

        sources = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        imported = import_results(self, sources, experiment, queries.checked(queries.Import, **options))
        for note in imported.notes:
            warnings.warn(note, stacklevel=2)
        return self.experiment(imported.experiments[0])

    def status(self) -> Answer:
        """List the experiments."""
        return self.ask("", queries.Status())

    def ask(self, experiment: str, query: Any, format: str = "arrow") -> Answer:
        """Send one of `incumbent.queries`, once everything that this connection has recorded is delivered."""
        self.flush()
        method = type(query).__name__
        request = getattr(pb, f"{method}Request")(experiment=experiment, format=FORMATS[format])
        return Answer(self.channel, method, fill(request, vars(query)))

    def flush(self, patience: float | None = None) -> None:
        """Wait until the server has acknowledged everything that has been recorded."""
        self._shipper.flush(patience or self._patience)

    def deliver(self, *, refused: bool = False) -> None:
        """Deliver what earlier processes have left in this machine's journal, and with `refused` what was set aside."""
        self._shipper.deliver(self._patience, refused=refused)

    def close(self) -> None:
        """Deliver what is waiting. Raises `DeliveryError` if results were refused, or still wait in the journal."""
        self.closed = True
        atexit.unregister(self._close_at_exit)
        self.journal.close()
        try:
            self._shipper.close(self._patience)
        finally:
            self.channel.close()

    def _close_at_exit(self, leaving: object = "") -> None:
        try:
            self.close()
        except Error as error:
            if str(error).partition(":")[0] != str(leaving).partition(":")[0]:  # Unless that says the same.
                print(f"incumbent: {error}", file=sys.stderr)

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is None:
            self.close()
        else:
            self._close_at_exit(error)  # A delivery error must not hide the error that is on its way out.
