"""The store's tables. Its format version is the number of migrations that have been applied."""

MIGRATIONS = [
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
    """
    -- Logs and solutions as UTF-8, in small parts. Each `kind` is 'log' or 'solution'.
    CREATE TABLE texts (
        number BIGINT NOT NULL, kind TEXT NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL USING COMPRESSION zstd
    );
    CREATE TEMP MACRO hidden(text) AS regexp_replace(text, 'inc_[A-Za-z0-9_-]{43}', 'inc_(hidden)', 'g');
    INSERT INTO texts SELECT number, kind, part, data[512 * part + 1 : 512 * part + 512] FROM (
        SELECT *, unnest(range((octet_length(data) + 511) // 512)) AS part FROM (
            SELECT number, 'log' AS kind, encode(hidden(log)) AS data FROM runs WHERE log NOT NULL
            UNION ALL SELECT number, 'solution', encode(solution) FROM runs WHERE solution NOT NULL
        )
    );
    ALTER TABLE runs DROP COLUMN log;
    ALTER TABLE runs DROP COLUMN solution;
    -- Solvers were given their runner's token, and may have printed it.
    UPDATE runs SET reason = hidden(reason), params = hidden(params) WHERE concat(reason, params) LIKE '%inc_%';
    UPDATE declarations SET params = hidden(params);
    UPDATE experiments SET source = hidden(source);
    """,
]
