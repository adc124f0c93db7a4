"""Files on their way into and out of the store. They are the server's own, never at a path that a client names."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError
from incumbent_server import analysis
from incumbent_server.analysis.answer import Answer
from incumbent_server.render.tables import as_csv
from incumbent_server.store import Store, archives

RESULTS = "results.csv"


def export(store: Store, request: pb.ExportRequest, folder: Path) -> list[tuple[str, Path]]:
    """Write the files, and return each with its experiment."""
    files = []
    with store.database.read() as session:
        for index, name in enumerate(archives.names(session, request.experiment)):
            (own := folder / str(index)).mkdir()
            archives.write(session, name, own, list(request.files))
            if not request.files or RESULTS in request.files:
                (own / RESULTS).write_text(as_csv(Answer("", archives.results(session, name))), "utf-8", newline="")
            files += [(name, path) for path in sorted(own.iterdir())]
    return files


class Spool(ExitStack):
    """An import waits on disk until it is complete, so that a slow client does not hold up the store's one writer."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store, self._folder = store, self.enter_context(store.scratch())
        self._batches: list[Path] = []
        self._archives: dict[str, Path] = {}
        self._size = 0

    def add(self, request: pb.ImportRequest) -> None:
        batch, part = request.batch.SerializeToString(), request.archive
        self._size += len(batch) + len(part.data) + 4096
        if self._size > limits.IMPORT_BYTES:
            raise InputError(f"one import is limited to {limits.IMPORT_BYTES >> 30} GiB; import it in parts")
        if batch:
            self._batches.append(self._folder / f"batch{len(self._batches)}")
            self._batches[-1].write_bytes(batch)
        if part.name in archives.FILES:
            (folder := self._archives.setdefault(part.experiment, self._folder / str(len(self._archives)))).mkdir(
                exist_ok=True
            )
            with (folder / part.name).open("ab") as file:
                file.write(part.data)

    def commit(self, last: pb.ImportRequest, token: str) -> pb.ImportResponse:
        if self._archives and self._batches:
            raise InputError("one import brings either archives or batches")
        analysis.check_defaults(last.commit.analysis)
        return self._store.import_all(last, self._read(), self._archives.values(), token)

    def _read(self) -> Iterator[pb.RecordRequest]:
        return (pb.RecordRequest.FromString(path.read_bytes()) for path in self._batches)
