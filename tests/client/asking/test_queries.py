import pytest

import incumbent
from support import record


def test_the_server_refuses_an_area_that_it_does_not_know(exp, project):
    record(exp, {"s": [1]})
    with pytest.raises(incumbent.InputError, match="primal"):
        exp.summary(area="primel")
    assert "primal" in project("summary", exp.name, "--area", "primel", code=2).stderr


def test_an_unknown_area_in_an_experiment_file_is_refused_before_any_run(project):
    project.write("solver.py", "def solve(instance, run):\n    open('ran', 'w')")
    file = project.experiment("[solvers.s]\npython = 'solver:solve'", more="[analysis]\narea = 'primel'")
    assert "primal" in project("run", file, code=2).stderr
    assert not (project.folder / "ran").exists()
