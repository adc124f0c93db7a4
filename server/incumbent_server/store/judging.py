"""What depends on other runs is judged when it is read, so the order of arrival never matters."""

from typing import Any

import pyarrow as pa

from incumbent_proto.statuses import INCOMPLETE, PROOFS, STATUSES
from incumbent_server.store.claims import USUAL_GAP, Claims, Judgement
from incumbent_server.store.database import Session

JUDGED_RUNS = f"""(
    WITH duplicates AS (
        SELECT number FROM runs
        WHERE experiment = $name AND status NOT IN {INCOMPLETE} AND (position IS NOT NULL OR seed IS NOT NULL)
        QUALIFY 1 < row_number() OVER (
            PARTITION BY solver, version, instance, position,
                if(position IS NULL, (seed, budget_seconds, budget_evaluations), NULL)
            ORDER BY started, number
        )
    )
    SELECT runs.* REPLACE (
            coalesce(judgements.status, runs.status) AS status,
            coalesce(judgements.reason, runs.reason) AS reason,
            if(doubt = 'wrong', NULL, bound) AS bound
        ),
        runs.status NOT IN {INCOMPLETE} AND number NOT IN (FROM duplicates) AS counted,
        coalesce(doubt, 'none') AS doubt
    FROM runs LEFT JOIN judgements USING (number) WHERE experiment = $name
)"""
"""The runs of an experiment, each with its `doubt`. A query that uses it takes the arguments from `judging`.

A run whose claim is wrong has no proof and no bound. Of runs that ended as data and duplicate one another, the earliest
counts.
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
