import pytest

from support import column, record


@pytest.mark.parametrize("versions", ["abc", "cba", "bac"])
def test_the_latest_version_is_the_one_imported_last_as_in_answers(bench, name, versions):
    for value, version in enumerate(versions):
        table = {"solver": ["s"], "instance": ["i"], "objective": [value]}
        exp = bench.import_table(table, name, sense="min", version=version)
    assert column(exp.sample(), "value") == [2]
    assert column(exp.sql("SELECT version FROM solvers WHERE latest"), "version") == [versions[-1]]


def test_sql_sees_the_documented_tables_while_they_are_written(exp, project):
    record(exp, {"a": [3, 4]}, features={"n": 2, "it's": "x"}, version="1")
    with exp.record("b", "i000") as run:
        run.report(1)
        query = """SELECT solver, sum(e.objective * n) AS total, any_value("it's") AS t,
            any_value(status) AS s, bool_and(latest) AS l
            FROM events e JOIN runs USING (run, solver, version, instance) JOIN instances USING (instance)
            JOIN solvers USING (solver, version) GROUP BY ALL ORDER BY 1"""
        assert [list(row.values()) for row in exp.sql(query).rows] == [
            ["a", 14, "x", "finished", True],
            ["b", 2, "x", "running", True],
        ]
    assert project(
        "sql", exp.name, "SELECT count(*) AS n, 1 AS n, current_date > DATE '2000-01-01' FROM runs", "--format", "csv"
    ).stdout.endswith("3,1,True\n")
    assert "nothing" in project("sql", exp.name, "SELECT nothing FROM runs", code=2).stderr
