import html

import pytest

from incumbent_proto import pb
from incumbent_proto.messages import fill
from support import record, trace


def test_the_best_two_are_those_over_all_groups(exp, tmp_path):
    results = {"a": (10, 10), "b": (11, 11), "c": (9, 90)}
    for solver, values in results.items():
        for group, value in enumerate(values):
            with exp.record(solver, f"i{group}", features={"group": group}) as run:
                run.report(value)
    exp.report(tmp_path / "r.html", by="group")
    assert "--solvers=a,b --normalize=best" in (tmp_path / "r.html").read_text()


def sections(exp, tmp_path, **options):
    exp.report(tmp_path / "r.html", **options)
    return (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("solvers", ["a,b", "b,a"])
def test_a_one_sided_report_has_the_verdict_of_compare(exp, tmp_path, solvers):
    record(exp, {"a": [2] * 8, "b": [1] * 8})
    headline = exp.compare(solvers=solvers, alternative="worse").headline
    assert headline in html.unescape(sections(exp, tmp_path, solvers=solvers, alternative="worse"))


@pytest.mark.parametrize("defaults", [{"by": ["size"]}, {"statistic": "iqm"}])
def test_a_default_takes_no_section_from_the_report(bench, exp, tmp_path, defaults):
    for k in range(8):
        for solver in "ab":
            trace(exp, solver, f"i{k}", [(1, 9), (2, 5)], budget="9s", features={"size": k % 2})
    declaration = pb.DeclareRequest(experiment=exp.name)
    fill(declaration.analysis, defaults)
    bench.channel.call("Declare", declaration)
    page = sections(exp, tmp_path)
    assert "Each instance" in page and "--kind=progress" in page


def test_the_best_of_many_gets_no_more_than_its_share_of_the_error_rate(exp, tmp_path):
    record(exp, {f"s{k}": [1 + k] * 9 for k in range(10)})
    assert "beats" not in exp.compare().headline
    assert "s0 beats" not in sections(exp, tmp_path)
