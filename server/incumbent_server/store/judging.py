"""What depends on other runs is judged when it is read, so the order of arrival never matters."""

from incumbent_proto.statuses import INCOMPLETE

JUDGED_RUNS = f"""(
    WITH data AS NOT MATERIALIZED (FROM runs WHERE experiment = $name AND status NOT IN {INCOMPLETE}),
    attained AS (
        SELECT instance, min(sign * objective) AS cost FROM data
        WHERE verified AND status != 'invalid' GROUP BY instance
    ), proofs AS (
        SELECT number, CASE
            WHEN status = 'infeasible' THEN 'it claimed infeasibility'
            WHEN objective IS NULL THEN 'it claimed optimality with no objective'
            WHEN sign * objective - cost > coalesce(gap, 0) * greatest(abs(objective), abs(cost))
                + coalesce(absolute_gap, 0)
                + (SELECT tolerance FROM experiments WHERE experiment = $name) * greatest(abs(objective), 1)
                THEN 'it claimed that ' || objective || ' is optimal'
        END || ', but a verified solution gives ' || (sign * cost) AS refutation
        FROM data JOIN attained USING (instance) WHERE status IN ('optimal', 'infeasible')
    ), duplicates AS (
        SELECT number FROM data WHERE position IS NOT NULL OR seed IS NOT NULL
        QUALIFY 1 < row_number() OVER (
            PARTITION BY solver, version, instance, position,
                if(position IS NULL, (seed, budget_seconds, budget_evaluations), NULL)
            ORDER BY started, number
        )
    )
    SELECT runs.* REPLACE (if(refutation IS NULL, status, 'invalid') AS status, coalesce(refutation, reason) AS reason),
        status NOT IN {INCOMPLETE} AND number NOT IN (FROM duplicates) AS counted
    FROM runs LEFT JOIN proofs USING (number) WHERE experiment = $name
)"""
"""The runs of the experiment `$name`.

A proof that a verified solution refutes makes its run invalid. Of runs that ended as data and duplicate one another,
the earliest counts.
"""
