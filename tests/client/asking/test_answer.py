import csv
import io
import json

from support import column, only, record


def test_tiny_values_come_back_bit_for_bit_in_every_format(exp, project):
    values = [0.1 + 0.2, 3e-12, 1e-300]
    with exp.record("s", "i") as run:
        for value in values:
            run.report(value)
    events, project.name = exp.events(), exp.name
    assert column(events, "objective") == values
    assert events.to_pandas()["objective"].tolist() == events.to_polars()["objective"].to_list() == values
    assert [row["objective"] for row in json.loads(events.to_json())["rows"]] == values
    assert [float(row["objective"]) for row in csv.DictReader(io.StringIO(events.to_csv()))] == values
    assert all(repr(value) in text for value in values for text in (events.to_markdown(), str(events)))
    assert [row["objective"] for row in project.rows("events")] == values
    assert only(exp.sample())["value"] == only(exp.runs())["objective"] == 1e-300


def test_an_answer_stays_what_it_was(exp, tmp_path):
    answer = record(exp, {"s": [1]}).sample()
    record(exp, {"s": [2]}).status()
    answer.save(tmp_path / "answer.csv")
    assert (tmp_path / "answer.csv").read_text() == "solver,instance,repeat,value\ns,i000,1,1.0\n"
