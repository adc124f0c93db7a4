import re

import pytest

import incumbent
from incumbent_proto import pb
from incumbent_proto.messages import SERVICE, fill
from incumbent_server.queries.catalogue import QUERIES, query_for
from incumbent_server.values.parsing import names_of
from support import only, record, trace


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("compare", {"statistic": "median", "effect": "ratio"}, "--statistic would change nothing"),
        ("summary", {"par": 10}, "--par would change nothing"),
        ("summary", {"target": 1, "ties": 0.1}, "--ties would change nothing"),
        ("rank", {"baseline": "a"}, "--baseline would change nothing"),
        ("compare", {"over_time": True, "margin": "1%"}, "compare --over-time takes no --margin"),
        ("curves", {"kind": "profile", "normalize": "gap"}, "--normalize would change nothing"),
        ("curves", {"kind": "ecdf", "ties": 0.1}, "curves --kind ecdf takes no --ties"),
        ("curves", {"targets": "coco"}, "--targets is for --kind ert and ecdf"),
        ("summary", {"wide": True, "alpha": 0.1}, "summary --wide takes no --alpha"),
        ("sample", {"resamples": 999}, "sample takes no --resamples"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(exp, query, options, message):
    record(exp, {"a": [1, 2], "b": [2, 3]})
    with pytest.raises(incumbent.InputError, match=message):
        getattr(exp, query)(**options)


def declare(bench, exp, **defaults):
    declaration = pb.DeclareRequest(experiment=exp.name)
    fill(declaration.analysis, defaults)
    bench.channel.call("Declare", declaration)


def test_a_floor_stays_with_the_measure_that_it_was_meant_for(bench, exp):
    trace(exp, "s", "i", [(0.25, 1)], budget="1s", best_known=1)
    declare(bench, exp, floor=5.0, normalize="none")
    assert (only(exp.sample())["value"], only(exp.curves("cactus"))["y"]) == (5, 0.25)
    declare(bench, exp, floor=5.0, target="0%")
    assert only(exp.sample())["value"] == only(exp.curves("cactus"))["y"] == 5
    assert only(exp.curves(cuts="1s", normalize="none"))["y"] == 1
    declare(bench, exp, floor=5.0, area="primal")
    assert (only(exp.sample())["value"], only(exp.sample(area="aocc"))["value"]) == (5, 0.75)


@pytest.mark.parametrize("clock", [{}, {"clock": "evaluations"}])
def test_a_floor_for_evaluations_is_not_applied_to_seconds(bench, exp, clock):
    with exp.record("s", "i", budget="100evals") as run:
        run.report(1, seconds=0.5, evaluations=10)
    declare(bench, exp, target="1", floor=30.0, **clock)
    assert only(exp.sample())["value"] == only(exp.sample(clock="evaluations"))["value"] == 30
    assert only(exp.sample(clock="seconds"))["value"] == only(exp.sample(target=1, at="2s"))["value"] == 0.5


def test_a_report_keeps_a_shift_for_times_from_its_curves_of_quality(exp, tmp_path):
    for solver in "ab":
        trace(exp, solver, "i", [(0.25, 2), (0.5, 1)], budget="1s")
    exp.report(tmp_path / "r.html", target="1%", shift=10)
    commands = re.findall(r"^incumbent .*", (tmp_path / "r.html").read_text(), re.MULTILINE)
    (progress,) = (command for command in commands if "--kind=progress" in command)
    assert "--shift" not in progress
    assert any("summary" in command and "--shift" in command for command in commands)


def test_an_option_from_a_later_release_is_refused(bench, exp):
    record(exp, {"a": [1]})
    request = pb.DeleteRequest(experiment=exp.name, solvers=["a"], confirm=1)
    request.MergeFromString(b"\xf8\x07\x01")  # Field 127 is set to 1.
    with pytest.raises(incumbent.InputError, match="does not know"):
        bench.channel.call("Delete", request)
    assert len(exp.runs().rows) == 1


def test_a_query_skips_the_defaults_that_it_does_not_take(bench, exp):
    declare(bench, exp, statistic="median", margin="1%", normalize="none")
    record(exp, {"a": [1, 2, 9], "b": [2, 3, 4]})
    assert exp.summary().method["statistic"] == "median"
    assert exp.compare().method["margin"] == "1%"
    assert len(exp.curves("profile").rows) > 0
    assert only(exp.sample(solvers="a", where="instance=i002"))["value"] == 9


def fields_of(message):
    for field in message.fields:
        if field.message_type:
            yield from fields_of(field.message_type)
        else:
            yield field.name


@pytest.mark.parametrize("rpc", QUERIES)
def test_every_option_that_the_server_takes_can_be_sent(rpc):
    kinds = ("progress", "ert", "ecdf", "attainment", "profile", "cactus", "scaling")
    forms = [{}, {"wide": True}, {"over_time": True}, *({"kind": kind} for kind in kinds)]
    sent = set(fields_of(SERVICE.methods_by_name[rpc].input_type))
    assert {name for form in forms for name in names_of(query_for(rpc, form).options)} <= sent
