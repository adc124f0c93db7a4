"""The store of record. All SQL is in this package."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from incumbent_proto import pb
from incumbent_proto.errors import ConflictError
from incumbent_server.store import archives, experiments, snapshot
from incumbent_server.store.commits import CommitQueue
from incumbent_server.store.database import Database, Session
from incumbent_server.store.ingest import Batch, Ingest
from incumbent_server.store.revisions import RevisionCache
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.store.tokens import Tokens
from incumbent_server.store.traces import TraceCache

_CACHED_SNAPSHOTS = 4
_MOST_WARNINGS = 5


class Store:
    def __init__(self, path: Path, obstacle: str | None = None) -> None:
        """With an `obstacle`, which says why the store cannot be written to, it only answers questions."""
        self._scratch = path.with_name(f"{path.name}.scratch")
        self.database = Database(path, obstacle)
        if not obstacle:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self.tokens = Tokens(self.database)
        self.traces = TraceCache(self.database)
        with self.database.read() as session:
            ((self.id,),) = session.rows("SELECT id FROM store")
        self._snapshots = RevisionCache[Snapshot](_CACHED_SNAPSHOTS)
        self._commits = CommitQueue(self.database)

    def open(self, request: pb.OpenRequest) -> pb.OpenResponse:
        with self.database.read() as session:
            response = experiments.describe(session, request.experiment) if request.experiment else pb.OpenResponse()
        response.store = self.id
        return response

    def declare(self, request: pb.DeclareRequest) -> pb.DeclareResponse:
        with self.database.write() as session:
            return experiments.declare(session, request)

    def record(self, request: pb.RecordRequest, size: int, token: str) -> Future[pb.RecordResponse]:
        """The future is done once the batch is durable."""
        return self._commits.submit(Batch(request, token), size)

    def import_all(
        self, last: pb.ImportRequest, batches: Iterable[pb.RecordRequest], folders: Iterable[Path], token: str
    ) -> pb.ImportResponse:
        """Merge the archives in `folders`, or if there are none store batches of runs, in one transaction."""
        with self.database.write(bulk=True) as session:
            parts = [archives.merge(session, folder, last.commit.experiment, token) for folder in folders]
            if not parts:
                parts = _import_batches(session, last, batches, token)
        warnings = list(dict.fromkeys(text for part in parts for text in part.warnings))
        return pb.ImportResponse(added=sum(part.added for part in parts), warnings=warnings[:_MOST_WARNINGS])

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the store's own disk, for as long as a call lasts."""
        self.database.check_writable()
        self._scratch.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Path(folder)

    def snapshot(self, name: str) -> Snapshot:
        """Return the experiment with every write that has been acknowledged."""

        def load() -> Snapshot:
            with self.database.read() as session:
                return snapshot.load(session, name)

        return self._snapshots.get(name, self.database.revisions.of(name), load)

    def close(self) -> None:
        self.database.close()


def _import_batches(
    session: Session, last: pb.ImportRequest, batches: Iterable[pb.RecordRequest], token: str
) -> list[pb.ImportResponse]:
    is_repeated = experiments.declare_for_import(session, last, token)
    if is_repeated and last.once:
        return []
    parts = []
    for batch in batches:
        archives.identify(batch, last)
        ingest = Ingest(session, [Batch(batch, token)], restoring=True)
        ingest.commit()
        if ingest.refusals:
            raise ConflictError(f"nothing was imported: {next(iter(ingest.refusals.values()))}")
        parts.append(pb.ImportResponse(added=ingest.added, warnings=list(ingest.warnings.values())))
    return parts
