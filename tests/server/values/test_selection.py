from support import column, only, record


def test_what_is_left_out_is_counted(exp):
    record(exp, {"a": [1, 2, 3], "b": [2, 4]}, best_known=1.5)
    for solver in "ab":
        with exp.record(solver, "impossible") as run:
            run.report(status="infeasible")
    answer = exp.summary()
    assert column(answer, "instances") == [2, 2]
    assert all(
        text in " ".join(answer.notes) for text in ("not every solver", "proven infeasible", "a beat the best-known")
    )


def test_an_old_versions_claim_of_unboundedness_hides_no_instance(exp):
    with exp.record("s", "i001", version="old") as run:
        run.report(status="unbounded")
    assert only(record(exp, {"s": [1, 2]}).summary())["instances"] == 2
