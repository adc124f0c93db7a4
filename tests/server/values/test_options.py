import pytest

import incumbent
from incumbent_proto import pb
from incumbent_proto.messages import SERVICE, fill
from incumbent_server.queries.catalogue import QUERIES, query_for
from support import only, record


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("compare", {"statistic": "median"}, "compare takes no --statistic"),
        ("compare", {"over_time": True, "margin": "1%"}, "compare --over-time takes no --margin"),
        ("curves", {"kind": "profile", "normalize": "gap"}, "curves --kind profile takes no --normalize"),
        ("summary", {"wide": True, "alpha": 0.1}, "summary --wide takes no --alpha"),
        ("sample", {"resamples": 999}, "sample takes no --resamples"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(exp, query, options, message):
    record(exp, {"a": [1, 2], "b": [2, 3]})
    with pytest.raises(incumbent.InputError, match=message):
        getattr(exp, query)(**options)


def test_a_query_skips_the_defaults_that_it_does_not_take(bench, exp):
    declaration = pb.DeclareRequest(experiment=exp.name)
    fill(declaration.analysis, {"statistic": "median", "margin": "1%", "normalize": "none"})
    bench.channel.call("Declare", declaration)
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
    assert {name for form in forms for name in query_for(rpc, form).takes} <= sent
