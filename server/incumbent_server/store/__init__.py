"""The store of record. All SQL is in this package."""

import logging
import queue
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from incumbent_proto import pb
from incumbent_proto.errors import ConflictError, Error
from incumbent_server.store import archives, experiments, snapshot
from incumbent_server.store.database import Database
from incumbent_server.store.ingest import Batch, Ingest
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.store.tokens import Tokens
from incumbent_server.store.traces import TraceCache

_GROUP_BYTES = 24 << 20
_Waiting = tuple[Batch, Future[pb.RecordResponse], int]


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
        self._snapshot = lru_cache(maxsize=4)(self._load)
        self._waiting: queue.SimpleQueue[_Waiting] = queue.SimpleQueue()
        threading.Thread(target=self._commit_forever, name="commit", daemon=True).start()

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
        future: Future[pb.RecordResponse] = Future()
        future.set_running_or_notify_cancel()
        self._waiting.put((Batch(request, token), future, size))
        return future

    def import_all(
        self, last: pb.ImportRequest, batches: Iterable[pb.RecordRequest], folders: Iterable[Path], token: str
    ) -> pb.ImportResponse:
        """Store batches of runs, or merge the archives in `folders`, in one transaction."""
        with self.database.write(bulk=True) as session:
            merged = [archives.merge(session, folder, last.commit.experiment, token) for folder in folders]
            if merged or (experiments.declare_for_import(session, last, token) and last.once):
                batches = ()
            for batch in batches:
                archives.identify(batch, last)
                ingest = Ingest(session, [Batch(batch, token)], restoring=True)
                ingest.commit()
                if ingest.refusals:
                    raise ConflictError(f"nothing was imported: {next(iter(ingest.refusals.values()))}")
                merged.append((ingest.added, list(ingest.warnings.values())))
        warnings = list(dict.fromkeys(text for _, texts in merged for text in texts))
        return pb.ImportResponse(added=sum(count for count, _ in merged), warnings=warnings[:5])

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the store's own disk, for as long as a call lasts."""
        self.database.check_writable()
        self._scratch.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Path(folder)

    def snapshot(self, name: str) -> Snapshot:
        return self._snapshot(name, self.database.commits)

    def close(self) -> None:
        self.database.close()

    def _load(self, name: str, commits: int) -> Snapshot:
        with self.database.read() as session:
            return snapshot.load(session, name)

    def _commit_forever(self) -> None:
        """Group commit: whatever arrives during one commit shares the next."""
        while True:
            self._commit(self._gather())

    def _gather(self) -> list[_Waiting]:
        group = [self._waiting.get()]
        size = group[0][2]
        while size < _GROUP_BYTES and not self._waiting.empty():
            group.append(self._waiting.get())
            size += group[-1][2]
        return group

    def _commit(self, group: list[_Waiting]) -> None:
        try:
            with self.database.write() as session:
                responses = Ingest(session, [batch for batch, *_ in group]).commit()
        except Exception as error:
            if len(group) > 1 and not isinstance(error, Error):
                logging.getLogger("incumbent").exception("a group commit failed, so its batches are tried one by one")
                for waiting in group:
                    self._commit([waiting])
            else:
                for _, future, _ in group:
                    future.set_exception(error)
        else:
            for (_, future, _), response in zip(group, responses, strict=True):
                future.set_result(response)
