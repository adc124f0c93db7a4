"""What depends on other runs is judged when it is read, so the order of arrival never matters."""

JUDGED_RUNS = """(
    WITH own AS (
        SELECT *, status NOT IN ('running', 'interrupted') AS is_data FROM runs WHERE experiment = $name
    ), attained AS (
        SELECT instance, min(sign * objective) AS cost FROM own WHERE verified AND is_data AND status != 'invalid'
        GROUP BY instance
    ), checked AS (
        SELECT own.*, CASE
            WHEN status = 'infeasible' AND cost IS NOT NULL THEN 'it claimed infeasibility'
            WHEN status = 'optimal' AND objective IS NULL THEN 'it claimed optimality with no objective'
            WHEN status = 'optimal' AND sign * objective - cost > coalesce(gap, 0) * greatest(abs(objective), abs(cost))
                + coalesce(absolute_gap, 0)
                + (SELECT tolerance FROM experiments WHERE experiment = $name) * greatest(abs(objective), 1)
                THEN 'it claimed that ' || objective || ' is optimal'
        END || ', but a verified solution gives ' || (sign * cost) AS refutation
        FROM own LEFT JOIN attained USING (instance)
    )
    SELECT * EXCLUDE (is_data, refutation)
        REPLACE (if(refutation IS NULL, status, 'invalid') AS status, coalesce(refutation, reason) AS reason),
        is_data AND 1 = row_number() OVER (
            PARTITION BY is_data, solver, version, instance, position,
                if(position IS NULL, (seed, budget_seconds, budget_evaluations, if(seed IS NULL, number, 0)), NULL)
            ORDER BY started, number
        ) AS counted
    FROM checked
)"""
"""The runs of the experiment `$name`.

A proof that a verified solution refutes makes its run invalid. Of runs that ended as data and duplicate one another,
the earliest counts.
"""
