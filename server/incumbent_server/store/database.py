"""The DuckDB file: one writer at a time, and readers that each see one moment."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from incumbent_proto.errors import UnavailableError
from incumbent_server.store.schema import MIGRATIONS

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "checkpoint_threshold": "64MB",  # Each checkpoint holds up a commit, and can leave holes in the file.
}

_CACHE, _TRIM_SECONDS = "32MB", 10


class Session:
    """One transaction. A keyword argument that is an Arrow table is a table of that name; others fill `$name`."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection, schemas: dict[str, pa.Schema]) -> None:
        self._cursor, self._schemas = cursor, schemas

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
        self.rows(f"INSERT INTO {table} FROM given", given=rows)

    def _bind(self, arguments: dict[str, Any]) -> dict[str, Any]:
        for name, value in list(arguments.items()):
            if isinstance(value, pa.Table):
                self._cursor.register(name, arguments.pop(name))
        return arguments


def listed(items: Iterable[Any], kind: pa.DataType = pa.string()) -> pa.Table:  # noqa: B008
    """A table of one column, for `IN (FROM name)`. Binding a long list as a parameter is far slower."""
    return pa.table({"item": pa.array(items, kind)})


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._writing = threading.Lock()
        self._entering, self._open, self._trimmed = threading.Lock(), 0, time.monotonic()
        self._schemas: dict[str, pa.Schema] = {}
        self.commits = 0
        """Advances with every commit, before it is acknowledged, so it can key a cache."""
        self._connection = self._connect()
        with self.read() as session:
            ((self.memory,),) = session.rows("SELECT parse_formatted_bytes(current_setting('memory_limit'))")
            """In bytes: four fifths of the machine's or the container's."""
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._transaction() as cursor:
            yield Session(cursor, self._schemas)

    @contextmanager
    def write(self, *, bulk: bool = False) -> Iterator[Session]:
        """A `bulk` write goes to disk as it grows. For others that would leave holes in the file."""
        with self._writing:
            self._trim()
            with self._transaction() as cursor:
                try:
                    cursor.execute(f"SET GLOBAL enable_optimistic_write = {bulk}")
                    yield Session(cursor, self._schemas)
                    cursor.commit()
                finally:
                    self.commits += 1

    def close(self) -> None:
        with self._writing:
            self._connection.close()

    def _trim(self) -> None:
        """DuckDB keeps all that it has written in memory, up to its limit. Lowering that for a moment lets it go."""
        with self._entering, suppress(duckdb.Error):
            if not self._open and time.monotonic() > self._trimmed + _TRIM_SECONDS:
                self._trimmed = time.monotonic()
                try:
                    self._connection.execute(f"SET memory_limit = '{_CACHE}'")
                finally:
                    self._connection.execute(f"SET memory_limit = '{self.memory}B'")

    def _connect(self) -> duckdb.DuckDBPyConnection:
        try:
            return duckdb.connect(self._path, config=_CONFIG)
        except duckdb.Error as error:
            raise UnavailableError(f"the store {self._path} cannot be opened: {error}") from None

    @contextmanager
    def _transaction(self) -> Iterator[duckdb.DuckDBPyConnection]:
        connection = self._connection
        with self._entering:
            self._open += 1
        try:
            with connection.cursor() as cursor:
                yield cursor.begin()
        except (duckdb.OperationalError, duckdb.FatalException) as error:
            if isinstance(error, duckdb.FatalException) and connection is self._connection:
                # After a failed checkpoint, as on a full disk, DuckDB does nothing more until it is opened again.
                with suppress(duckdb.Error):
                    connection.close()
                self._connection = self._connect()
            raise UnavailableError(f"the store cannot do this now: {str(error).splitlines()[0]}") from None
        finally:
            with self._entering:
                self._open -= 1

    def _migrate(self) -> None:
        with self.write() as session:
            created = session.rows("FROM duckdb_tables() WHERE table_name = 'store'")
            format = session.rows("SELECT format FROM store")[0][0] if created else 0
            if format > len(MIGRATIONS):
                raise UnavailableError(
                    f"the store {self._path} has format {format}, and this version of Incumbent reads "
                    f"up to {len(MIGRATIONS)}; upgrade Incumbent"
                )
            for applied, script in enumerate(MIGRATIONS[format:], format + 1):
                session.rows(f"{script}; UPDATE store SET format = {applied}")
