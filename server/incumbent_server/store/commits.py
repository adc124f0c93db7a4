"""Group commit: the batches that arrive during one commit share the next."""

import logging
import queue
import threading
from concurrent.futures import Future
from typing import NamedTuple

from incumbent_proto import pb
from incumbent_proto.errors import Error
from incumbent_server.store.database import Database
from incumbent_server.store.ingest import Batch, Ingest

log = logging.getLogger("incumbent")
_GROUP_BYTES = 24 << 20


class _Waiting(NamedTuple):
    batch: Batch
    size: int
    future: Future[pb.RecordResponse]


class CommitQueue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: queue.SimpleQueue[_Waiting] = queue.SimpleQueue()
        threading.Thread(target=self._commit_forever, name="commit", daemon=True).start()

    def submit(self, batch: Batch, size: int) -> Future[pb.RecordResponse]:
        """Queue a batch of so many bytes. The future is done once it is durable, and cannot be cancelled."""
        future: Future[pb.RecordResponse] = Future()
        future.set_running_or_notify_cancel()
        self._waiting.put(_Waiting(batch, size, future))
        return future

    def _commit_forever(self) -> None:
        while True:
            self._commit(self._next_group())

    def _next_group(self) -> list[_Waiting]:
        group = [self._waiting.get()]
        size = group[0].size
        while size < _GROUP_BYTES and not self._waiting.empty():
            group.append(self._waiting.get())
            size += group[-1].size
        return group

    def _commit(self, group: list[_Waiting]) -> None:
        try:
            with self._database.write() as session:
                responses = Ingest(session, [waiting.batch for waiting in group]).commit()
        except Exception as error:
            if len(group) > 1 and not isinstance(error, Error):
                log.exception("a group commit failed, so its batches are tried one by one")
                for waiting in group:
                    self._commit([waiting])
            else:
                for waiting in group:
                    waiting.future.set_exception(error)
        else:
            for waiting, response in zip(group, responses, strict=True):
                waiting.future.set_result(response)
