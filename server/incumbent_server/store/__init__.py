"""The store of record. All SQL is in this package."""

import logging
import queue
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from functools import lru_cache
from pathlib import Path

from incumbent_proto import pb
from incumbent_proto.errors import ConflictError, Error
from incumbent_server.store import experiments, snapshot
from incumbent_server.store.database import Database
from incumbent_server.store.ingest import Batch, Ingest
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.store.tokens import Tokens
from incumbent_server.store.traces import TraceCache

_GROUP_BYTES = 24 << 20
_Waiting = tuple[Batch, Future[pb.RecordResponse]]


class Store:
    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        self.database = Database(path)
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

    def record(self, request: pb.RecordRequest, token: str) -> Future[pb.RecordResponse]:
        """The future is done once the batch is durable."""
        future: Future[pb.RecordResponse] = Future()
        future.set_running_or_notify_cancel()
        self._waiting.put((Batch(request, token), future))
        return future

    def import_all(self, last: pb.ImportRequest, batches: Iterable[pb.RecordRequest], token: str) -> pb.ImportResponse:
        response = pb.ImportResponse()
        with self.database.write() as session:
            seen = experiments.declare_for_import(session, last, token)
            for batch in () if seen and last.once else batches:
                ingest = Ingest(session, [Batch(batch, token)])
                ingest.commit()
                if ingest.refusals:
                    raise ConflictError(f"nothing was imported: {next(iter(ingest.refusals.values()))}")
                response.added += ingest.added
                response.warnings.extend(list(ingest.warnings.values())[: 5 - len(response.warnings)])
        return response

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
            group = [self._waiting.get()]
            size = group[0][0].request.ByteSize()
            while size < _GROUP_BYTES and not self._waiting.empty():
                group.append(self._waiting.get())
                size += group[-1][0].request.ByteSize()
            self._commit(group)

    def _commit(self, group: list[_Waiting]) -> None:
        try:
            with self.database.write() as session:
                responses = Ingest(session, [batch for batch, _ in group]).commit()
        except Exception as error:
            if len(group) > 1 and not isinstance(error, Error):
                logging.getLogger("incumbent").exception("a group commit failed, so its batches are tried one by one")
                for waiting in group:
                    self._commit([waiting])
            else:
                for _, future in group:
                    future.set_exception(error)
        else:
            for (_, future), response in zip(group, responses, strict=True):
                future.set_result(response)
