"""What depends on other runs is judged when it is read, so the order of arrival never matters."""

from typing import Any, Literal, get_args

import pyarrow as pa

from incumbent_proto.statuses import INCOMPLETE, PROOFS, STATUSES
from incumbent_server.store.claims import USUAL_GAP, Claims, Judgement
from incumbent_server.store.database import Session

Standing = Literal["counted", "incomplete", "disturbed", "retried", "duplicate"]
"""An attempt counts; or has not run its course; or was disturbed, and another counts in its place; or crashed, and was
made again on request; or repeats another for no reason."""
STANDINGS: tuple[Standing, ...] = get_args(Standing)

_SAME_RUN = """solver, version, instance, position,
    if(position IS NULL, (seed, budget_seconds, budget_evaluations, cpu_clock), NULL)"""
JUDGED_RUNS = f"""(
    WITH attempts AS (
        SELECT number, started, status = 'crashed' AS crashed, min(number) OVER same_run AS same,
            if(position IS NULL, 0, retry) AS retry, position IS NOT NULL AND disturbed AS disturbed,
            lost_seconds / wall_seconds AS lost_share
        FROM runs
        WHERE experiment = $name AND status NOT IN {INCOMPLETE} AND (position IS NOT NULL OR seed IS NOT NULL)
        WINDOW same_run AS (PARTITION BY {_SAME_RUN}) QUALIFY count(*) OVER same_run > 1
    ), within_retries AS (
        SELECT *, 1 = row_number() OVER (
            PARTITION BY same, retry ORDER BY disturbed, if(disturbed, lost_share, 0), started, number
        ) AS chosen FROM attempts
    ), across_retries AS (
        SELECT *, coalesce(
            min(retry) FILTER (chosen AND NOT crashed) OVER (PARTITION BY same), max(retry) OVER (PARTITION BY same)
        ) AS counted_retry FROM within_retries
    ), standings AS (
        SELECT number, CASE
            WHEN chosen AND retry = counted_retry THEN 'counted'
            WHEN chosen AND retry < counted_retry THEN 'retried'
            WHEN disturbed THEN 'disturbed'
            ELSE 'duplicate' END AS among_attempts,
            retry > min(retry) OVER (PARTITION BY same) AS is_later_retry
        FROM across_retries
    )
    SELECT runs.* REPLACE (
            coalesce(judgements.status, runs.status) AS status,
            coalesce(judgements.reason, runs.reason) AS reason,
            if(doubt = 'wrong', NULL, bound) AS bound
        ),
        if(runs.status IN {INCOMPLETE}, 'incomplete', coalesce(among_attempts, 'counted')) AS standing,
        standing = 'counted' AS counted,
        counted AND coalesce(is_later_retry, false) AS crashed_before,
        coalesce(doubt, 'none') AS doubt
    FROM runs LEFT JOIN judgements USING (number) LEFT JOIN standings USING (number) WHERE experiment = $name
)"""
"""An experiment's runs, each with its `standing` and `doubt`. A query that uses it takes the arguments from `judging`.

A run whose claim is wrong has no proof and no bound. Of the complete attempts at a position, one is chosen for each
`retry`, whatever its result: the earliest that was not disturbed, or else the one that lost the least share of its
time. Of those, the first that did not crash counts, or else the last. So a retry only ever replaces a crash, and the
run that counts in its place has `crashed_before`. Of unplanned runs that share a seed, the earliest counts.
"""
_VALID = f"experiment = $name AND status NOT IN {(*INCOMPLETE, 'invalid')}"
_CLAIMING = f"{_VALID} AND (status IN {PROOFS} OR bound IS NOT NULL)"
_JUDGEMENTS = pa.schema({name: pa.int64() if name == "number" else pa.string() for name in Judgement._fields})


def judging(session: Session, name: str) -> dict[str, Any]:
    """Return the arguments of `JUDGED_RUNS` for an experiment."""
    has_claims = session.rows(f"SELECT 1 FROM runs WHERE {_CLAIMING} LIMIT 1", name=name)
    judgements = _claims(session, name).judgements() if has_claims else []
    return {"name": name, "judgements": pa.Table.from_pylist([each._asdict() for each in judgements], _JUDGEMENTS)}


def _claims(session: Session, name: str) -> Claims:
    runs = session.arrays(
        f"""SELECT number, dense_rank() OVER (ORDER BY instance) AS instance, hash(solver) >> 12 AS solver,
            list_position({list(STATUSES)}, status) - 1 AS status, runs.sign::DOUBLE AS sign, verified,
            coalesce(runs.sign * objective, 'nan') AS cost, coalesce(runs.sign * bound, 'nan') AS bound,
            coalesce(runs.sign * best_known, 'nan') AS known, coalesce(absolute_gap, 0) AS absolute_gap,
            coalesce(gap, if(runs.checksum IS NULL, 0, {USUAL_GAP})) AS gap
        FROM runs JOIN instances USING (experiment, instance)
        WHERE {_VALID} AND instance IN (SELECT instance FROM runs WHERE {_CLAIMING})""",
        name=name,
    )
    ((tolerance, has_objectives),) = session.rows(
        f"""SELECT tolerance, EXISTS (FROM runs WHERE {_VALID} AND objective IS NOT NULL)
        FROM experiments WHERE experiment = $name""",
        name=name,
    )
    return Claims(**runs, tolerance=tolerance, has_objectives=has_objectives)
