"""Brings imported runs and the archives of experiments into the store."""

import hashlib
import json
from pathlib import Path

import duckdb
import msgspec
import pyarrow as pa

from incumbent_proto import limits, pb
from incumbent_proto.errors import ConflictError, InputError
from incumbent_proto.messages import to_scalars
from incumbent_proto.statuses import RUNNING, STATUSES
from incumbent_proto.text import HIDDEN_TOKEN, find_tokens
from incumbent_server.store import experiments, protections, texts
from incumbent_server.store.database import Session
from incumbent_server.store.exports import FILES, ROW_GROUP
from incumbent_server.store.ingest import RESTORED, note_new_recorders
from incumbent_server.store.instances import InstanceEdits
from incumbent_server.store.stream import Design
from incumbent_server.store.texts import Texts

_OWN = "WHERE experiment = $name"
_FREE_TEXT = {"runs": ("params", "reported_reason"), "declarations": ("params",), "experiments": ("source",)}
"""The columns in which an archive may hold a token."""
_TEXT_BYTES = 8 << 20


def identify(batch: pb.RecordRequest, last: pb.ImportRequest) -> None:
    """Give imported runs their ids. Each keeps a key in its checksum, by which it is known in any experiment.

    Appended runs are new even if they tie with stored ones, so their key depends on all that came with them.
    """
    for report in batch.reports:
        key = _id(last.sources, report.run) if last.once else _id("", report.run)
        report.run = _id(last.commit.experiment, key)
        if report.HasField("start"):
            report.start.checksum = f"{key}:{report.start.checksum[:32]}"


def _id(scope: str, key: str) -> str:
    """As `left(md5(scope || key), 24)` in SQL."""
    return hashlib.md5((scope + key).encode(), usedforsecurity=False).hexdigest()[:24]


def merge(session: Session, folder: Path, target: str, token: str) -> pb.ImportResponse:
    """Add what the store lacks of an archive, under the name `target` or, if that is empty, under its own."""
    try:
        for file, table in FILES.items():
            if not (folder / file).exists():
                raise InputError(f"the archive lacks {file}")
            source = f"read_parquet({_quoted(folder / file)}, file_row_number = {table == 'events'})"
            columns = _without_tokens(session, source, _FREE_TEXT.get(table, ()))
            session.rows(f"CREATE OR REPLACE TEMP VIEW given_{table} AS SELECT {columns} FROM {source}")
        name = _merge_definition(session, target)
        _refuse_deleted_runs(session, name)
        _merge_recorders(session)
        added = _merge_runs(session, name, token)
        if added:
            _merge_events(session)
            _merge_texts(session, folder / "runs.parquet")
        restored = _merge_deletions(session, name)
        return pb.ImportResponse(added=added, warnings=[RESTORED] if restored else [])
    except (
        duckdb.DataError,
        duckdb.ProgrammingError,
        duckdb.IntegrityError,
        duckdb.IOException,
        pa.ArrowInvalid,
        msgspec.MsgspecError,
        json.JSONDecodeError,
    ) as error:
        raise InputError(f"that is not a sound archive: {str(error).splitlines()[0]}") from None


def _merge_definition(session: Session, target: str) -> str:
    """Merge all but the runs, and return the experiment's name."""
    ((own_name, sign, stored_design),) = session.rows("SELECT experiment, sign, design FROM given_experiments LIMIT 1")
    name: str = target or own_name
    limits.check_name("experiment", name)
    session.changes(name)
    _copy(session, "experiments", name, key="experiment")
    old = experiments.definition(session, name)
    if sign != old.sign or abs(sign) != 1:
        raise ConflictError(f"the archive and the experiment {name!r} have different senses")

    given = session.rows("SELECT instance, sign, best_known, features, checksum FROM given_instances")
    edits = InstanceEdits(session, name, sign, (row[0] for row in given))
    for instance, own_sign, best, features, checksum in given:
        sense = pb.SENSE_MIN if own_sign > 0 else pb.SENSE_MAX
        known = to_scalars(json.loads(features or "{}"))
        edits.merge(pb.Instance(name=instance, sense=sense, best_known=best, features=known, checksum=checksum))
    edits.save()

    _copy(session, "stream", name, key="position")
    _copy(session, "declarations", name, key="solver, version, declared")
    _copy(session, "history", name, key="time, kind")
    if stored_design:
        _merge_design(session, name, old.design, msgspec.json.decode(stored_design, type=Design))
    return name


def _merge_design(session: Session, name: str, old: Design | None, given: Design) -> None:
    """The larger plan holds, provided that both deal the same stream."""
    design = experiments.redesign(name, old, given)
    if old and old.size > design.size:
        design = msgspec.structs.replace(old, fixed=design.fixed)
    design.protections = protections.merged(session, name, old, given)
    differing = session.rows(
        """FROM stream a JOIN given_stream b USING (position)
        WHERE a.experiment = $name AND (a.instance, a.repeat) != (b.instance, b.repeat) LIMIT 1""",
        name=name,
    )
    if differing:
        raise ConflictError(f"the archive deals other instances than {name!r} does; import it under another name")
    experiments.replan(session, name, design)


def _refuse_deleted_runs(session: Session, name: str) -> None:
    ((gone,),) = session.rows(
        f"""SELECT count(*) FROM runs {_OWN}
        AND run IN (SELECT unnest([run, left(md5($name || run), 24)]) FROM given_deleted)""",
        name=name,
    )
    if gone:
        raise ConflictError(
            f"{name!r} has {gone:,} run(s) that were deleted before the archive was made; "
            "delete them here too, or import the archive under another name"
        )


def _merge_recorders(session: Session) -> None:
    added = session.rows(
        """INSERT INTO recorders BY NAME FROM given_recorders WHERE recorder NOT IN (SELECT recorder FROM recorders)
        RETURNING recorder"""
    )
    note_new_recorders(session, [recorder for (recorder,) in added])


def _merge_runs(session: Session, name: str, token: str) -> int:
    """Add the runs that the store lacks, leave them in the temporary table `new_runs`, and return their number.

    A run keeps its id unless another experiment has it, and its repeat unless a recorded run has taken that.
    """
    session.rows(
        f"""CREATE OR REPLACE TEMP TABLE new_runs AS
        WITH renamed AS (
            SELECT * EXCLUDE (counted, reported_status, reported_reason, log, solution) REPLACE (
                $name AS experiment, reported_status AS status, reported_reason AS reason,
                if(token = $token, token, left(concat($token, ' (archive of ', token, ')'), 300)) AS token,
                CASE WHEN checksum IS NOT NULL THEN left(md5($name || split_part(checksum, ':', 1)), 24)
                    WHEN run IN (SELECT run FROM runs WHERE experiment != $name) THEN left(md5($name || run), 24)
                    ELSE run END AS run
            ), number AS old_number
            FROM given_runs WHERE reported_status != '{RUNNING}'
                AND left(md5($name || run), 24) NOT IN (SELECT run FROM runs {_OWN})
        ), taken AS (
            SELECT solver, version, instance, max(repeat) AS highest FROM runs {_OWN} GROUP BY ALL
        )
        SELECT renamed.* REPLACE (
            (SELECT last_run FROM store) + row_number() OVER (ORDER BY old_number) AS number,
            if(position IS NULL AND min(repeat) OVER cell <= highest,
                highest + row_number() OVER (cell ORDER BY repeat), repeat) AS repeat
        )
        FROM renamed LEFT JOIN taken USING (solver, version, instance) WHERE run NOT IN (SELECT run FROM runs)
        WINDOW cell AS (PARTITION BY solver, version, instance)""",
        name=name,
        token=token,
    )
    if session.rows(
        f"""FROM new_runs
        LEFT JOIN (SELECT number AS old_number, count(*) AS found FROM given_events GROUP BY 1) USING (old_number)
        LEFT JOIN (SELECT instance, sign AS known FROM instances {_OWN}) USING (instance)
        WHERE status NOT IN {STATUSES} OR known IS DISTINCT FROM sign OR coalesce(found, 0) != events LIMIT 1""",
        name=name,
    ):
        raise InputError("that is not a sound archive: its runs do not match its instances and events")
    # The columns that an archive of format 1 lacks take their defaults.
    ((added,),) = session.rows("INSERT INTO runs BY NAME SELECT * EXCLUDE old_number FROM new_runs ORDER BY number")
    if session.rows(
        f"FROM runs {_OWN} AND (cpu_clock IS NULL OR retry IS NULL OR disturbed IS NULL) LIMIT 1", name=name
    ):
        raise InputError("that is not a sound archive: its runs do not say how they were timed")
    session.rows(f"UPDATE store SET last_run = last_run + {added}")
    return int(added)


def _merge_events(session: Session) -> None:
    """They are copied in parts, so that each sort is small."""
    ((size,),) = session.rows("SELECT count(*) FROM given_events")
    step = 16 * ROW_GROUP
    for start in range(0, size, step):
        session.rows(
            f"""INSERT INTO events BY NAME SELECT r.number, e.seconds, e.evaluations, e.objective, e.bound
            FROM given_events e JOIN new_runs r ON e.number = r.old_number
            WHERE file_row_number >= {start} AND file_row_number < {start + step} ORDER BY file_row_number"""
        )


def _merge_deletions(session: Session, name: str) -> int:
    """Take over the archive's deletions, and return how many runs that were deleted here it brings back."""
    ((restored,),) = session.rows("DELETE FROM deleted WHERE run IN (SELECT run FROM new_runs)")
    _copy(session, "deleted", name, key="run", condition="run NOT IN (SELECT run FROM runs)")
    return int(restored)


def _merge_texts(session: Session, path: Path) -> None:
    """Copy the new runs' logs and solutions. Arrow reads them, because it can take a few rows at a time."""
    from pyarrow import parquet

    numbers = dict(session.rows("SELECT old_number, number FROM new_runs"))
    waiting: list[Texts] = []
    size = 0
    with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        for batch in file.iter_batches(16, columns=Texts._fields, use_threads=False):
            if any(batch[kind].null_count < len(batch) for kind in texts.KINDS):
                rows = map(Texts, *(batch[name].to_pylist() for name in Texts._fields), strict=True)
                waiting += [row._replace(number=numbers[row.number]) for row in rows if row.number in numbers]
                size += batch.nbytes
            if size > _TEXT_BYTES:
                texts.add(session, waiting)
                waiting = []
                size = 0
    texts.add(session, waiting)


def _without_tokens(session: Session, source: str, columns: tuple[str, ...]) -> str:
    """Return what to select from one of the archive's tables so that the tokens in these columns are hidden."""
    if not columns:
        return "*"
    joined = f"concat_ws(' ', {', '.join(columns)})"
    found = session.rows(f"SELECT DISTINCT {joined} FROM {source} WHERE contains({joined}, 'inc_')")
    pattern = "|".join({token for (text,) in found for token in find_tokens(text)})
    hidden = (f"regexp_replace({column}, '{pattern}', '{HIDDEN_TOKEN}', 'g') AS {column}" for column in columns)
    return f"* REPLACE ({', '.join(hidden)})" if pattern else "*"


def _copy(session: Session, table: str, name: str, *, key: str, condition: str = "true") -> None:
    """Copy the rows of one of the archive's tables whose key the experiment lacks."""
    session.rows(
        f"""INSERT INTO {table} BY NAME FROM (SELECT * REPLACE ($name AS experiment) FROM given_{table})
        ANTI JOIN (FROM {table} {_OWN}) USING ({key}) WHERE {condition}""",
        name=name,
    )


def _quoted(path: Path) -> str:
    return "'{}'".format(str(path).replace("'", "''"))
