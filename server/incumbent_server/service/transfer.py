"""Files on their way into and out of the store. They are the server's own, never at a path that a client names."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError
from incumbent_proto.messages import flatten
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.tables import as_csv
from incumbent_server.queries import catalogue
from incumbent_server.store import Store, exports
from incumbent_server.store.database import Session

RESULTS = "results.csv"
PART_BYTES = 1 << 20


def export(store: Store, request: pb.ExportRequest) -> Generator[pb.FilePart]:
    """Yield the parts of the files, all from one moment."""
    if unknown := set(request.files) - {*exports.FILES, RESULTS}:
        raise InputError(f"an export has no file {min(unknown)!r:.60}")
    with store.database.read() as session:
        for experiment in exports.names(session, request.experiment):
            for name in dict.fromkeys(request.files or [*exports.FILES, RESULTS]):
                for data in _file(session, experiment, name, with_texts=not request.without_texts):
                    for start in range(0, len(data), PART_BYTES):
                        yield pb.FilePart(experiment=experiment, name=name, data=data[start : start + PART_BYTES])


def _file(session: Session, experiment: str, name: str, *, with_texts: bool) -> Iterable[bytes]:
    if name == RESULTS:
        return [as_csv(WordedAnswer("", exports.results(session, experiment))).encode()]
    return exports.file(session, experiment, exports.FILES[name], with_texts=with_texts)


class Spool(ExitStack):
    """An import waits on disk until it is complete, so that a slow client does not hold up the store's one writer."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._folder = self.enter_context(store.scratch())
        self._batches: list[Path] = []
        self._archives: dict[str, Path] = {}
        self._size = 0

    def add(self, request: pb.ImportRequest) -> None:
        batch = request.batch.SerializeToString()
        part = request.archive
        self._size += len(batch) + len(part.data) + 4096  # Even an empty file takes a block of the disk.
        if self._size > limits.IMPORT_BYTES:
            raise InputError(f"one import is limited to {limits.IMPORT_BYTES >> 30} GiB; import it in parts")
        if batch:
            self._batches.append(self._folder / f"batch{len(self._batches)}")
            self._batches[-1].write_bytes(batch)
        if part.name in exports.FILES:
            folder = self._archives.setdefault(part.experiment, self._folder / str(len(self._archives)))
            folder.mkdir(exist_ok=True)
            with (folder / part.name).open("ab") as file:
                file.write(part.data)

    def commit(self, last: pb.ImportRequest, token: str) -> pb.ImportResponse:
        if self._archives and self._batches:
            raise InputError("one import brings either archives or batches")
        catalogue.check_defaults(flatten(last.commit.analysis))
        return self._store.import_all(last, self._read(), self._archives.values(), token)

    def _read(self) -> Iterator[pb.RecordRequest]:
        return (pb.RecordRequest.FromString(path.read_bytes()) for path in self._batches)
