def test_the_best_two_are_those_over_all_groups(exp, tmp_path):
    results = {"a": (10, 10), "b": (11, 11), "c": (9, 90)}
    for solver, values in results.items():
        for group, value in enumerate(values):
            with exp.record(solver, f"i{group}", features={"group": group}) as run:
                run.report(value)
    exp.report(tmp_path / "r.html", by="group")
    assert "--solvers=a,b --normalize=best" in (tmp_path / "r.html").read_text()
