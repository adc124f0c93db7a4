import os
import pty
import subprocess

import pytest

from support import Project, record


def test_init_writes_an_experiment_that_runs_and_overwrites_nothing(project):
    project("init")
    assert "reverse beats swap" in project.run("--set", f"name={project.name}").stdout
    assert project.json("status")["method"]["finished"]
    assert "already there" in project("init", code=2).stderr


def test_a_terminal_gets_a_progress_bar_with_the_time_left(project):
    project.script("sleep 0.15", instances=4)
    screen, terminal = pty.openpty()
    project.environment["TERM"] = "xterm"
    with project.start("run", "experiment.toml", "--jobs", 1, stderr=terminal) as process:
        process.communicate()
    shown = os.read(screen, 1 << 16).decode()
    assert "━" in shown
    assert "left" in shown


def test_json_is_all_that_is_printed(project, exp):
    project.name = record(exp, {"a": [1, None], "b": [2, 3]}).name
    exp.status()
    answer = project.json("summary")
    assert list(answer) == ["headline", "rows", "method", "notes"]
    assert [(row["geomean"], row["low"] is None) for row in answer["rows"]][1] == ("inf", True)
    assert project("compare", exp.name, "a", "b", "--format", "markdown").stdout.startswith("| a | b | effect |")


@pytest.mark.parametrize(
    "arguments",
    [["summary", "absent"], ["summary"], ["sumary", "x"], ["runs", "x", "--store", "none"], ["run", "none.toml"]],
)
def test_wrong_input_is_one_or_two_lines_and_exit_code_2(project, bench, arguments):
    result = project(*arguments, code=2)
    assert not result.stdout
    assert result.stderr.startswith("error: ")
    assert len(result.stderr.splitlines()) <= 2
    assert not (project.folder / "none").exists()


def test_a_broken_plugin_is_reported_and_stops_no_other(project):
    project.write("site/broken-1.dist-info/METADATA", "Name: broken\nVersion: 1\n")
    project.write("site/broken-1.dist-info/entry_points.txt", "[incumbent]\nbroken = not_there\n")
    project.environment["PYTHONPATH"] = str(project.folder / "site")
    listing = project("plugins").stdout
    assert "No module named 'not_there'" in listing
    assert "jobshop" in listing


def test_the_demo_runs_from_an_installed_wheel(installed, tmp_path, own_store):
    def demo():
        environment = Project(tmp_path, own_store, "").environment
        return subprocess.run(
            [installed / "incumbent", "demo"], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )

    first, again = demo(), demo()
    assert "annealing beats both other solvers" in first.stdout
    assert (again.stdout, "made 0 runs" in again.stderr) == (first.stdout, True)
