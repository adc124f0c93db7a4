import pytest

from support import column


@pytest.mark.parametrize("versions", ["abc", "cba", "bac"])
def test_the_latest_version_is_the_one_imported_last_as_in_answers(bench, name, versions):
    for value, version in enumerate(versions):
        table = {"solver": ["s"], "instance": ["i"], "objective": [value]}
        exp = bench.import_table(table, name, sense="min", version=version)
    assert column(exp.sample(), "value") == [2]
    assert column(exp.sql("SELECT version FROM solvers WHERE latest"), "version") == [versions[-1]]
