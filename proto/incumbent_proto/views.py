"""How stored runs and versions are shown. The store applies this to its tables, and `sql` to a copy of them."""

TIMING_COLUMNS = {
    "cpu_clock": "false",
    "retry": "0::BIGINT",
    "wall_seconds": "NULL::DOUBLE",
    "lost_seconds": "NULL::DOUBLE",
    "disturbed": "false",
    "pinned": "NULL::BOOLEAN",
    "warmed_up": "NULL::BOOLEAN",
}
"""The columns that say how a run was timed, each with its value in SQL where a server is too old to have it."""
RUN_COLUMNS = (
    *("run", "solver", "version", "instance", "repeat", "seed", "status"),
    *("objective", "seconds", "evaluations", "events", "bound", "position", "budget_seconds", "budget_evaluations"),
    *("counted", "late", "verified", "killed", "cpu_seconds", "peak_memory", "reason"),
    *TIMING_COLUMNS,
)
"""The columns of any list of runs, in order."""
_PROVENANCE_COLUMNS = ("load", "token", "host", "user", "cpu", "cores", "os", "jobs", "git_commit", "software")
STARTED = "make_timestamp((started * 1e6)::BIGINT)"
"""A run's start as a timestamp in UTC. It is stored as seconds since 1970."""


def detail_columns(started: str = STARTED) -> tuple[str, ...]:
    """The columns that follow in a detailed list, of runs that are joined to their recorders.

    `started` is the SQL expression that gives the start in the form in which it is to be shown.
    """
    return ("params", f"{started} AS started", *_PROVENANCE_COLUMNS)


def versions_query(declarations: str, runs: str) -> str:
    """A query with a row for each version of each solver, given what follows FROM for one experiment's two tables.

    The latest version is the one that was declared last. A runner declares the versions that it is about to run, and a
    run that is recorded by hand declares its own. Planned and imported runs date a version only where no runner has
    declared it, since a late run of old code does not make that code the latest. `age` is 0 for a solver's latest
    version, 1 for the one before, and so on.
    """
    return f"""
        WITH mentions AS (
            SELECT solver, version, params, declared AS time, true AS declares, planned, stopping FROM {declarations}
            UNION ALL
            SELECT solver, version, params, started, position IS NULL AND checksum IS NULL, NULL, NULL FROM {runs}
        ), dated AS (
            SELECT solver, version, any_value(params) AS params,
                if(count(planned) > 0, min(time) FILTER (declares), min(time)) AS first_declared,
                if(count(planned) > 0, max(time) FILTER (declares), max(time)) AS last_declared,
                coalesce(arg_max(planned, time), 0) AS planned, coalesce(arg_max(stopping, time), '') AS stopping
            FROM mentions GROUP BY solver, version
        )
        SELECT *, row_number() OVER (
            PARTITION BY solver ORDER BY last_declared DESC, first_declared DESC, version DESC
        ) - 1 AS age FROM dated"""
