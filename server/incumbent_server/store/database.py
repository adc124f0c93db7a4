"""The DuckDB file: one writer at a time, and readers that each see one moment."""

import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from incumbent_proto import scratch
from incumbent_proto.errors import UnavailableError
from incumbent_proto.files import leads_to
from incumbent_server.store.revisions import Revisions
from incumbent_server.store.schema import MIGRATIONS

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "checkpoint_threshold": "64MB",  # Each checkpoint holds up a commit, and can leave holes in the file.
}

# DuckDB's cache is trimmed to this size, once so much time or so many bytes have passed.
_TRIMMED_CACHE = "32MB"
_TRIM_SECONDS = 10
_TRIM_BYTES = 32 << 20


class Session:
    """One transaction. A keyword argument that is an Arrow table is a table of that name; others fill `$name`."""

    def __init__(
        self, cursor: duckdb.DuckDBPyConnection, schemas: dict[str, pa.Schema], release_cache: Callable[[int], None]
    ) -> None:
        self._cursor = cursor
        self._schemas = schemas
        self.changed_experiments: set[str] | None = None
        """None until the write says what it changes, and it is then taken to change every experiment."""
        self.release_cache = release_cache
        """To be called between statements, with how many bytes they went through that need not stay in memory."""

    def changes(self, *experiments: str) -> None:
        """Name experiments that this write changes. A write that calls this must name all of them, in any order."""
        if self.changed_experiments is None:
            self.changed_experiments = set()
        self.changed_experiments.update(experiments)

    def rows(self, sql: str, **arguments: Any) -> list[tuple[Any, ...]]:
        return self._cursor.execute(sql, self._bind(arguments)).fetchall()

    def arrays(self, sql: str, **arguments: Any) -> dict[str, Any]:
        table = self.table(sql, **arguments)
        return {name: table[name].to_numpy() for name in table.column_names}

    def stream(self, sql: str) -> pa.RecordBatchReader:
        return self._cursor.sql(sql).to_arrow_reader(1 << 18)

    def table(self, sql: str, **arguments: Any) -> pa.Table:
        return self._cursor.sql(sql, params=self._bind(arguments)).to_arrow_table()

    def add(self, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Insert rows that all name the same columns. Other columns are NULL."""
        if rows:
            self.add_columns(table, {name: [row[name] for row in rows] for name in rows[0]})

    def add_columns(self, table: str, columns: Mapping[str, Sequence[Any]]) -> None:
        schema = self._schema(table)
        arrays = {name: pa.array(values, schema.field(name).type) for name, values in columns.items()}
        self.add_arrow(table, pa.table(arrays))

    def add_arrow(self, table: str, rows: pa.Table) -> None:
        # A transaction keeps all that is registered in it. Unlike a table, a reader lets go of what has been read.
        self._cursor.register("given", pa.RecordBatchReader.from_batches(rows.schema, iter(rows.to_batches())))
        self._cursor.execute(f"INSERT INTO {table} BY NAME FROM given")

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        """Insert rows by position. This is for migrations, which know their tables' columns and never change."""
        if rows:
            self.add_columns(table, dict(zip(self._schema(table).names, zip(*rows, strict=True), strict=True)))

    def _schema(self, table: str) -> pa.Schema:
        if table not in self._schemas:
            self._schemas[table] = self.table(f"FROM {table} LIMIT 0").schema
        return self._schemas[table]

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
        self._path = path
        self.obstacle = obstacle
        self._writing = threading.Lock()
        self._entering = threading.Lock()
        """It guards the connection and the count of open transactions."""
        self._open_transactions = 0
        self._trimmed_at = time.monotonic()
        self._bytes_since_trim = 0
        self._schemas: dict[str, pa.Schema] = {}
        self._cleanup = ExitStack()
        self.revisions = Revisions()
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
            self._trim(0)
            cursor.execute(f"SET GLOBAL enable_optimistic_write = {bulk}")
            session = Session(cursor, self._schemas, self._trim)
            yield session
            try:
                cursor.commit()
            finally:  # A commit that fails in its checkpoint has still taken place.
                self.revisions.advance(session.changed_experiments)
        if self.is_removed():
            raise UnavailableError("the store's file has been removed or replaced")

    def _trim(self, passed_bytes: int) -> None:
        """DuckDB keeps all that it has read or written in memory, up to its limit. Lowering that lets it go.

        It is called inside a transaction, and does nothing while there are others, which would run out of memory.
        """
        with self._entering, suppress(duckdb.Error):
            self._bytes_since_trim += passed_bytes
            is_due = self._bytes_since_trim > _TRIM_BYTES or time.monotonic() > self._trimmed_at + _TRIM_SECONDS
            if is_due and self._open_transactions == 1 and self._connection:
                self._trimmed_at = time.monotonic()
                self._bytes_since_trim = 0
                try:
                    self._connection.execute(f"SET memory_limit = '{_TRIMMED_CACHE}'")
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
            if self._connection is None:
                self._connection = self._connect()
            connection = self._connection
            self._open_transactions += 1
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
                self._open_transactions -= 1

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
                self._schemas.clear()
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
        self._path = folder / self._path.name
        self._is_read_only = False
        self._connection = self._connect()
        self._opened = self._path.stat()
