"""The DuckDB file: one writer at a time, and readers that each see one moment."""

import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from incumbent_proto import scratch
from incumbent_proto.errors import UnavailableError
from incumbent_proto.files import leads_to
from incumbent_server.store.schema import MIGRATIONS

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "checkpoint_threshold": "64MB",  # Each checkpoint holds up a commit, and can leave holes in the file.
}

_CACHE, _TRIM_SECONDS, _TRIM_BYTES = "32MB", 10, 32 << 20


class Session:
    """One transaction. A keyword argument that is an Arrow table is a table of that name; others fill `$name`."""

    def __init__(
        self, cursor: duckdb.DuckDBPyConnection, schemas: dict[str, pa.Schema], release_cache: Callable[[int], None]
    ) -> None:
        self._cursor, self._schemas = cursor, schemas
        self.release_cache = release_cache
        """To be called between statements, with how many bytes they went through that need not stay in memory."""

    def rows(self, sql: str, **arguments: Any) -> list[tuple[Any, ...]]:
        return self._cursor.execute(sql, self._bind(arguments)).fetchall()

    def arrays(self, sql: str, **arguments: Any) -> dict[str, Any]:
        table = self.table(sql, **arguments)
        return {name: table[name].to_numpy() for name in table.column_names}

    def stream(self, sql: str) -> pa.RecordBatchReader:
        return self._cursor.sql(sql).to_arrow_reader(1 << 18)

    def table(self, sql: str, **arguments: Any) -> pa.Table:
        return self._cursor.sql(sql, params=self._bind(arguments)).to_arrow_table()

    def insert(self, table: str, rows: Iterable[Sequence[Any]] | pa.Table) -> None:
        if not isinstance(rows, pa.Table):
            if not (columns := list(zip(*rows, strict=True))):
                return
            if table not in self._schemas:
                self._schemas[table] = self.table(f"FROM {table} LIMIT 0").schema
            rows = pa.table(columns, self._schemas[table])
        # A transaction keeps all that is registered in it. Unlike a table, a reader lets go of what has been read.
        self._cursor.register("given", pa.RecordBatchReader.from_batches(rows.schema, iter(rows.to_batches())))
        self._cursor.execute(f"INSERT INTO {table} FROM given")

    def _bind(self, arguments: dict[str, Any]) -> dict[str, Any]:
        for name, value in list(arguments.items()):
            if isinstance(value, pa.Table):
                self._cursor.register(name, arguments.pop(name))
        return arguments


def listed(items: Iterable[Any], kind: pa.DataType = pa.string()) -> pa.Table:  # noqa: B008
    """A table of one column, for `IN (FROM name)`. Binding a long list as a parameter is far slower."""
    return pa.table({"item": pa.array(items, kind)})


class Database:
    def __init__(self, path: Path, obstacle: str | None = None) -> None:
        """With an `obstacle`, which says why the file cannot be written to, it is only read."""
        self._path, self.obstacle = path, obstacle
        self._writing = threading.Lock()
        self._entering, self._open = threading.Lock(), 0
        self._trimmed, self._passed = time.monotonic(), 0
        self._schemas: dict[str, pa.Schema] = {}
        self._cleanup = ExitStack()
        self.commits = 0
        """Advances with every commit, before it is acknowledged, so it can key a cache."""
        self._is_read_only = bool(obstacle)
        self._connection: duckdb.DuckDBPyConnection | None = self._connect()
        self._opened = path.stat()
        with self.read() as session:
            ((self.memory,),) = session.rows("SELECT parse_formatted_bytes(current_setting('memory_limit'))")
            """In bytes: four fifths of the machine's or the container's."""
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._transaction() as cursor:
            yield Session(cursor, self._schemas, self._trim)

    @contextmanager
    def write(self, *, bulk: bool = False) -> Iterator[Session]:
        """A `bulk` write goes to disk as it grows. For others that would leave holes in the file."""
        self.check_writable()
        with self._write(bulk=bulk) as session:
            yield session

    def check_writable(self) -> None:
        if self.obstacle:
            raise UnavailableError(f"the store cannot be written to: {self.obstacle}")

    def is_removed(self) -> bool:
        """Whether the file has been removed or replaced, so that what is written to it is lost."""
        return not leads_to(self._path, self._opened)

    def close(self) -> None:
        with self._writing, self._cleanup, suppress(duckdb.Error):  # On a full disk, the log of commits just stays.
            if self._connection:
                self._connection.close()

    @contextmanager
    def _write(self, *, bulk: bool) -> Iterator[Session]:
        with self._writing, self._transaction() as cursor:
            try:
                self._trim(0)
                cursor.execute(f"SET GLOBAL enable_optimistic_write = {bulk}")
                yield Session(cursor, self._schemas, self._trim)
                cursor.commit()
            finally:
                self.commits += 1
        if self.is_removed():
            raise UnavailableError("the store's file has been removed or replaced")

    def _trim(self, passed: int) -> None:
        """DuckDB keeps all that it has read or written in memory, up to its limit. Lowering that lets it go.

        It is called inside a transaction, and does nothing while there are others, which would run out of memory.
        """
        with self._entering, suppress(duckdb.Error):
            self._passed += passed
            is_due = self._passed > _TRIM_BYTES or time.monotonic() > self._trimmed + _TRIM_SECONDS
            if is_due and self._open == 1 and self._connection:
                self._trimmed, self._passed = time.monotonic(), 0
                try:
                    self._connection.execute(f"SET memory_limit = '{_CACHE}'")
                finally:
                    self._connection.execute(f"SET memory_limit = '{self.memory}B'")

    def _connect(self) -> duckdb.DuckDBPyConnection:
        try:
            return duckdb.connect(self._path, read_only=self._is_read_only, config=_CONFIG)
        except duckdb.Error as error:
            raise UnavailableError(f"the store {self._path} cannot be opened: {str(error).splitlines()[0]}") from None

    @contextmanager
    def _transaction(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._entering:
            connection = self._connection = self._connection or self._connect()
            self._open += 1
        try:
            with connection.cursor() as cursor:
                yield cursor.begin()
        except (duckdb.OperationalError, duckdb.FatalException) as error:
            # After a failed checkpoint, as on a full disk, DuckDB does nothing more until it is opened again.
            with self._entering, suppress(duckdb.Error):
                if isinstance(error, duckdb.FatalException) and connection is self._connection:
                    self._connection = None
                    connection.close()
            raise UnavailableError(f"the store cannot do this now: {str(error).splitlines()[0]}") from None
        finally:
            with self._entering:
                self._open -= 1

    def _migrate(self) -> None:
        with self.read() as session:
            created = session.rows("FROM duckdb_tables() WHERE table_name = 'store'")
            format = session.rows("SELECT format FROM store")[0][0] if created else 0
        if format > len(MIGRATIONS):
            raise UnavailableError(
                f"the store {self._path} has format {format}, and this version of Incumbent reads "
                f"up to {len(MIGRATIONS)}; upgrade Incumbent"
            )
        if format == len(MIGRATIONS):
            return
        if self._is_read_only:
            self._change_to_copy()
        with self._write(bulk=True) as session:
            for migration in MIGRATIONS[format:]:
                if callable(migration):
                    migration(session)
                else:
                    session.rows(migration)
            session.rows(f"UPDATE store SET format = {len(MIGRATIONS)}")

    def _change_to_copy(self) -> None:
        """An earlier format is read by migrating it, so a store that cannot be written to is migrated in a copy."""
        self.close()
        folder = self._cleanup.enter_context(scratch.folder())
        try:
            for file in (self._path, self._path.with_name(f"{self._path.name}.wal")):
                if file.exists():
                    shutil.copyfile(file, folder / file.name)
        except OSError as error:
            self._cleanup.close()
            raise UnavailableError(
                f"the store cannot be upgraded, since {self.obstacle}, and a copy cannot be made: {error.strerror}; "
                "set TMPDIR to a folder with room"
            ) from None
        self._path, self._is_read_only = folder / self._path.name, False
        self._connection, self._opened = self._connect(), self._path.stat()
