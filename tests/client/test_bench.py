import inspect
import subprocess
import sys

import pytest

import incumbent
import incumbent_adapters
from support import column


def test_an_own_loop_can_follow_the_stream(new):
    exp = new(instances=["a", incumbent.Instance(name="b", best_known=4, sense="max")], seed=7)
    for at in exp.stream(4).rows:
        with exp.record("s", at["instance"], seed=at["seed"]) as run:
            run.report(1)
            run.report(2)
    assert column(exp.sample(normalize="best"), "value") == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda bench, exp: bench.experiment("absent"), incumbent.NotFoundError, "pass sense"),
        (lambda bench, exp: bench.experiment(exp.name, sense="max"), incumbent.ConflictError, "sense"),
        (lambda bench, exp: exp.record("s", "i", budget="10"), incumbent.InputError, "5000evals"),
        (lambda bench, exp: exp.record("s", "i", seed=-1), incumbent.InputError, "seed"),
        (lambda bench, exp: exp.record("", "i"), incumbent.InputError, "solver needs a name"),
        (lambda bench, exp: exp.summary(), incumbent.NotFoundError, "no runs"),
        (lambda bench, exp: exp.summary(normalise="gap"), incumbent.InputError, "did you mean 'normalize'"),
        (lambda bench, exp: exp.summary(alpha=2), incumbent.InputError, "--alpha must be"),
        (lambda bench, exp: incumbent.connect("http://x"), incumbent.InputError, "grpc://"),
    ],
)
def test_errors_are_typed_and_name_the_way_out(bench, exp, call, error, text):
    with pytest.raises(error, match=text):
        call(bench, exp)


def test_importing_the_client_is_light():
    script = "import incumbent, sys; print({'grpc', 'pyarrow', 'numpy', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()\n"


@pytest.mark.parametrize(("kind", "first"), [(incumbent.Experiment, "name"), (incumbent_adapters.Solver, "table")])
def test_classes_that_name_a_type_only_for_checkers_have_a_signature(kind, first):
    assert next(iter(inspect.signature(kind).parameters)) == first
