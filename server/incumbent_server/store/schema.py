"""The store's tables. Its format version is the number of migrations that have been applied."""

import hashlib
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from incumbent_server.store.database import Session


def _set_texts_apart(session: Session) -> None:
    """Move logs and solutions to a table of their own, and hide the tokens that solvers were given and have printed.

    A migration never changes, so it uses nothing that may. Cutting in SQL takes several times the memory.
    """
    hashes = {hash for (hash,) in session.rows("SELECT hash FROM tokens")}

    def hidden(text: str) -> str:
        """Only the store's own tokens, so that nothing else can be changed by mistake."""
        for word in re.findall(r"(?=(inc_[A-Za-z0-9_-]{43}))", text):
            if hashlib.sha256(word.encode()).hexdigest() in hashes:
                text = text.replace(word, "inc_(hidden)")
        return text

    session.rows(
        """
        -- Logs and solutions as UTF-8, in small parts. Each `kind` is 'log' or 'solution'.
        CREATE TABLE texts (
            number BIGINT NOT NULL, kind TEXT NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL USING COMPRESSION zstd
        )"""
    )
    numbers = [number for (number,) in session.rows("SELECT number FROM runs ORDER BY number")]
    for start in range(0, len(numbers), 256):
        block = numbers[start : start + 256]
        parts = []
        for number, log, solution in session.rows(
            f"SELECT number, log, solution FROM runs WHERE number BETWEEN {block[0]} AND {block[-1]}"
        ):
            for kind, text in (("log", hidden(log or "")), ("solution", solution or "")):
                data = text.encode()
                parts += [(number, kind, at // 512, data[at : at + 512]) for at in range(0, len(data), 512)]
            if len(parts) > 20_000:
                session.insert("texts", parts)
                parts = []
        session.insert("texts", parts)
    session.rows("ALTER TABLE runs DROP COLUMN log; ALTER TABLE runs DROP COLUMN solution")
    free_text = (("runs", "reason"), ("runs", "params"), ("declarations", "params"), ("experiments", "source"))
    for table, column in free_text:
        for (text,) in session.rows(f"SELECT DISTINCT {column} FROM {table} WHERE contains({column}, 'inc_')"):
            if hidden(text) != text:
                session.rows(f"UPDATE {table} SET {column} = $new WHERE {column} = $old", new=hidden(text), old=text)


MIGRATIONS: list[str | Callable[[Session], None]] = [
    """
    CREATE TABLE store (id TEXT NOT NULL, format INTEGER NOT NULL, last_run BIGINT NOT NULL);
    INSERT INTO store VALUES (uuid()::TEXT, 0, 0);

    CREATE TABLE tokens (name TEXT NOT NULL, role TEXT NOT NULL, hash TEXT NOT NULL, created DOUBLE NOT NULL);

    -- A sign is 1 to minimise and -1 to maximise. Times are Unix times. `analysis` and `design` are JSON.
    CREATE TABLE experiments (
        experiment TEXT NOT NULL, sign TINYINT NOT NULL, objective TEXT, analysis TEXT, design TEXT,
        source TEXT, tolerance DOUBLE NOT NULL, created DOUBLE NOT NULL
    );
    CREATE TABLE instances (
        experiment TEXT NOT NULL, instance TEXT NOT NULL, sign TINYINT NOT NULL,
        best_known DOUBLE, features TEXT, checksum TEXT
    );
    -- Each declaration of a version by a runner, with the last position planned for it. Other versions are in `runs`.
    CREATE TABLE declarations (
        experiment TEXT NOT NULL, solver TEXT NOT NULL, version TEXT NOT NULL, params TEXT,
        declared DOUBLE NOT NULL, planned BIGINT NOT NULL, stopping TEXT NOT NULL
    );
    CREATE TABLE stream (
        experiment TEXT NOT NULL, position BIGINT NOT NULL, member TEXT NOT NULL, instance TEXT NOT NULL,
        repeat BIGINT NOT NULL, planned BOOLEAN NOT NULL
    );
    -- What was done to an experiment, other than adding runs: each `kind` is 'plan', 'import' or 'delete'.
    CREATE TABLE history (
        experiment TEXT NOT NULL, time DOUBLE NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL, token TEXT
    );
    -- So that a late journal cannot bring a run back.
    CREATE TABLE deleted (experiment TEXT NOT NULL, run TEXT NOT NULL);
    CREATE TABLE recorders (
        recorder TEXT NOT NULL, host TEXT, user TEXT, cpu TEXT, cores BIGINT, os TEXT, git_commit TEXT,
        jobs BIGINT, software TEXT
    );

    -- One row for each attempt. `number` is never used twice. `received` counts the events sent, `events` those kept,
    -- and `overdue` is the best objective that came after the budget.
    CREATE TABLE runs (
        number BIGINT NOT NULL, run TEXT NOT NULL, experiment TEXT NOT NULL, solver TEXT NOT NULL,
        version TEXT NOT NULL, params TEXT, instance TEXT NOT NULL, sign TINYINT NOT NULL, position BIGINT,
        repeat BIGINT NOT NULL, seed UBIGINT, budget_seconds DOUBLE, budget_evaluations BIGINT,
        started DOUBLE NOT NULL, recorder TEXT, token TEXT, load DOUBLE, checksum TEXT,
        status TEXT NOT NULL, reason TEXT, objective DOUBLE, bound DOUBLE, overdue DOUBLE, late BOOLEAN NOT NULL,
        seconds DOUBLE, evaluations BIGINT, received BIGINT NOT NULL, events BIGINT NOT NULL,
        cpu_seconds DOUBLE, peak_memory UBIGINT, verified BOOLEAN NOT NULL, killed BOOLEAN NOT NULL, gap DOUBLE,
        absolute_gap DOUBLE, log TEXT, solution TEXT
    );
    -- A run's events stand in the order in which they happened.
    CREATE TABLE events (number BIGINT NOT NULL, seconds DOUBLE, evaluations BIGINT, objective DOUBLE, bound DOUBLE);
    """,
    _set_texts_apart,
    """
    -- With `cpu_clock`, the run's `budget_seconds` and `seconds`, and those of its events, are CPU time. `retry` counts
    -- the crashes after which the run was asked for again. NULL is what was not measured, or does not apply.
    ALTER TABLE runs ADD COLUMN cpu_clock BOOLEAN DEFAULT false;
    ALTER TABLE runs ADD COLUMN retry BIGINT DEFAULT 0;
    ALTER TABLE runs ADD COLUMN wall_seconds DOUBLE;
    ALTER TABLE runs ADD COLUMN lost_seconds DOUBLE;
    ALTER TABLE runs ADD COLUMN disturbed BOOLEAN DEFAULT false;
    ALTER TABLE runs ADD COLUMN pinned BOOLEAN;
    ALTER TABLE runs ADD COLUMN warmed_up BOOLEAN;
    """,
]
