import random
import shutil
import signal
import subprocess
from collections import Counter

import pytest

import incumbent
from support import ROOT, by, column, corpus, program, wait_for

ECHO = """#!/bin/sh\necho '{"objective": %d}'\n"""
TWO = "[solvers.a]\ncommand = './a.sh'\n", "[solvers.b]\npython = 'b:solve'\n"


def made(result):
    return int(result.stderr.split("made ")[1].split()[0])


@pytest.fixture
def two(project):
    project.write("a.sh", ECHO % 1, executable=True)
    project.write("b.py", "def solve(instance, run):\n    from parts import helper\n    run.report(helper.VALUE)")
    project.write("parts/helper.py", "VALUE = 2")
    project.experiment("".join(TWO), instances=2)
    return project


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_resuming_makes_only_the_missing_runs(project, number):
    script = """echo $1 >> seeds; echo '{"objective": 1}'; [ $(wc -l < seeds) = 4 ] && touch stuck && sleep 99; true"""
    project.script(script, "{seed}", instances=6, budget="seconds = 99")
    with project.start("run", "experiment.toml", "--jobs", 1) as runner:
        wait_for((project.folder / "stuck").exists)
        runner.send_signal(number)
        message = runner.communicate()[1]
    assert number == signal.SIGKILL or (runner.returncode == 130 and "Traceback" not in message)
    assert len(project.rows("sample")) == 3
    assert made(project.run("--jobs", 1)) == 3
    seeds = [row["seed"] for row in project.rows("stream")]
    assert list(map(int, (project.folder / "seeds").read_text().split())) == seeds[:4] + seeds[3:]
    assert Counter(row["status"] for row in project.rows()) == {"finished": 6, "interrupted": 1}


def test_order_comments_and_location_do_not_make_new_runs(two, tmp_path_factory):
    assert made(two.run()) == 4
    two.experiment("# A comment\n" + "".join(reversed(TWO)), budget="seconds = 5.0")
    two.folder = shutil.copytree(two.folder, tmp_path_factory.mktemp("moved") / "copy")
    assert made(two.run()) == 0


@pytest.mark.parametrize(("file", "text", "solver"), [("a.sh", ECHO % 7, "a"), ("parts/helper.py", "VALUE = 7", "b")])
def test_changed_code_is_a_new_version_and_changing_back_restores_the_old(two, file, text, solver):
    two.run()
    before, original = two.rows("sample"), (two.folder / file).read_text()
    two.write(file, text, executable=True)
    assert made(two.run()) == 2
    assert [row["value"] for row in two.rows("sample", "--solvers", solver)] == [7, 7]
    two.write(file, original, executable=True)
    assert made(two.run()) == 0
    assert two.rows("sample") == before


def test_an_explicit_version_replaces_the_file_hashes_but_not_the_parameters(two):
    two.experiment("[solvers.a]\ncommand = './a.sh {x}'\nversion = '1.0'\nparams = { x = 1 }")
    two.run()
    two.write("a.sh", ECHO % 7, executable=True)
    assert made(two.run()) == 0
    assert made(two.run("--set", "solvers.a.params.x=2")) == 2


def test_a_solver_that_is_rebuilt_midway_stops_the_experiment(project):
    project.script("""echo '{"objective": 1}'; echo '# rebuilt' >> solver.sh""", instances=3)
    assert "solver.sh has changed" in project.run("--jobs", 1, code=2).stderr
    assert len(project.rows()) == 1


def test_a_pool_is_dealt_in_rounds_and_topped_up(project):
    project.script("""echo '{"objective": 1}'""", instances=7, more="[design]\nruns = 10")
    project.run()
    first = project.rows("stream")
    assert sorted(Counter(row["instance"] for row in project.rows()).values()) == [1, 1, 1, 1, 2, 2, 2]
    assert made(project.run("--set", "design.runs=20")) == 10
    assert project.rows("stream")[:10] == first
    project.write("instances/new.txt", "")
    assert made(project.run("--set", "design.runs=22")) == 2
    stream = project.rows("stream", "-n", 30)
    assert [row["instance"] for row in stream[20:22]] == ["new", "new"]
    assert all(0 < row["seed"] < 2**31 for row in stream)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("design.seed=2", "design.seed"),
        ("budget.seconds=6", "budget.seconds"),
        ("instances.sense=max", "sense"),
        (None, "'i0'"),
    ],
)
def test_a_change_that_would_mix_unlike_runs_is_refused(two, change, named):
    two.run()
    if change is None:
        two.write("instances/i0.txt", "other")
    options = ["--set", change] if change else []
    assert named in two.run(*options, code=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("budget.secnds=1", "unknown key budget.secnds; did you mean 'seconds'?"),
        ("solvers.a.param.x=1", "unknown key solvers.a.param; did you mean 'params'?"),
        ("solvers.a.ok_exit_codes=1", "solvers.a.ok_exit_codes: expected `array`"),
        ("design.runs=0", "design.runs: expected `int` >= 1"),
        ("design.runs=1000001", "the limit is 1,000,000"),
        ("budget.seconds=-1", "budget.seconds: expected a positive number"),
        ("budget.seconds=2 * size", "has no feature 'size'"),
        ("budget.memory=4", 'like "4GB"'),
        ("instances.files=none/*.txt", "instances.files: no file matches"),
        ("instances.files=['instances/i0.txt', 'other/*']", "both give an instance named 'i0'"),
        ("instances.problem=jobshp", "did you mean 'jobshop'?"),
        ("instances.problem=jobshop", "i0.txt: line 1"),
        ("instances.table=none.csv", "none.csv: No such file"),
        ("solvers.a.command=./none", "solvers.a: cannot run ./none"),
        ("solvers.a.command=sh none.sh", "there is no file none.sh"),
        ("solvers.a.command=./a.sh > out", "without a shell"),
        ("solvers.a.command=./a.sh {evaluations}", "the budget has no evaluations"),
        ("solvers.a.params.x=1", "the command has no {x}"),
        ("solvers.a.progress=(", "not a regular expression"),
        ("solvers.a.python=b:solve", "give one of"),
        ("solvers.b.python=none:solve", "solvers.b: cannot import none:solve"),
        ("solvers.b.python=broken:solve", "ZeroDivisionError: division by zero (broken.py, line 1)"),
        ("solvers.b.params.x=1", "unexpected keyword argument 'x'"),
        ("analysis.margin=big", "--margin is a positive"),
    ],
)
def test_a_mistake_is_named_before_any_run_starts(two, bench, change, message):
    two.write("broken.py", "1 / 0")
    two.write("other/i0.dat.gz", "")
    with pytest.raises(incumbent.InputError) as raised:
        bench.run(two.folder / "experiment.toml", set=[change])
    assert message in str(raised.value)
    assert two.name not in by(bench.status(), "experiment")


def test_a_table_gives_references_features_and_budgets(project, bench):
    project.write("instances.csv", "My instances\n\nInstance;Best known;clients\ni0.txt;2,5;10\ni1;5;20\nunused;1;1\n")
    body = "def solve(instance, run):\n    run.report(run.budget.evaluations)"
    file = project.function(body, instances=2, more="table = 'instances.csv'", budget="evaluations = '2.5 * clients'")
    exp = bench.run(file)
    assert column(exp.sample(normalize="best"), "value") == [10, 10]
    project.write("instances.csv", "instance,best_known,clients\ni0,25,10\ni1,5,20\n")
    assert column(bench.run(file).sample(normalize="best", where="clients<15"), "value") == [1]


def test_a_dict_of_functions_with_a_generator_and_grids(bench, name):
    def make(seed, size):
        return incumbent.Instance([random.Random(seed).random()] * size, features={"double": 2 * size}, best_known=1)

    def solver(offset):
        return lambda instance, run, scale=1: run.report(offset + scale * sum(instance))

    def experiment(offset, generate=make):
        solvers = {"plain": solver(offset), "tuned": {"python": solver(1), "grid": {"scale": [2, 3]}}}
        instances = {"generate": generate, "grid": {"size": [1, 2]}, "sense": "min"}
        return {
            "name": name,
            "instances": instances,
            "design": {"runs": 6},
            "budget": {"evaluations": 9},
            "solvers": solvers,
        }

    exp = bench.run(experiment(1), jobs=2)
    values = {label: column(exp.sample(solvers=label), "value") for label in ("plain", "tuned/scale=3")}
    assert len(set(values["plain"])) == 6
    assert values["tuned/scale=3"] == pytest.approx([3 * value - 2 for value in values["plain"]])
    assert column(exp.summary(solvers="plain", by="size,double"), "instances") == [3, 3]
    assert len(bench.run(experiment(1)).runs().rows) == 18
    assert len(bench.run(experiment(2)).runs().rows) == 24

    def make(seed, size):
        return [seed] * size

    with pytest.raises(incumbent.ConflictError, match=r"instances\.generate"):
        bench.run(experiment(1, make))
    with pytest.raises(incumbent.InputError, match="two different instances"):
        bench.run(experiment(1, lambda seed, size: random.SystemRandom().random()))


def test_generated_text_reaches_a_command_as_a_file(project, bench):
    project.write("gen.py", "def make(seed):\n    return '{\"objective\": %d}' % seed")
    tables = "[design]\nruns = 3\n[budget]\nseconds = 5\n[solvers.cat]\ncommand = 'cat {instance}'"
    file = project.write(
        "e.toml", f"name = '{project.name}'\n[instances]\ngenerate = 'gen:make'\nsense = 'min'\n{tables}"
    )
    assert len(set(column(bench.run(file).sample(), "value")) - {float("inf")}) == 3


@pytest.mark.parametrize("served", [False, True])
def test_a_c_solver_meets_a_python_solver_on_real_instances(project, serve, served):
    shutil.copytree(ROOT / "examples/c-solver", project.folder, dirs_exist_ok=True)
    subprocess.run([program("cc"), "-O2", "-o", "solver", "solver.c", "-lm"], cwd=project.folder, check=True)
    if served:
        server = serve()
        project.environment |= {"INCUMBENT_STORE": server.address, "INCUMBENT_TOKEN": server.token("write")}
    changes = [f"name={project.name}", "instances.params={}", f"instances.files={corpus('jobshop/orlib/*')}"]
    changes += [f"instances.table={corpus('jobshop/bounds.csv')}", "budget.seconds=0.1"]
    assert "c beats python on this class" in project.run(*(f"--set={change}" for change in changes)).stdout
    assert [row["verified"] for row in project.rows()] == [True] * 40
    assert min(row["value"] for row in project.rows("sample", "--normalize", "best")) == 1


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("command = 'sh run.sh x.cfg'\nsources = 'run.sh'", "solvers.s.command=sh run.sh y.cfg"),
        ("command = 'sh run.sh x.cfg y.cfg'", "solvers.s.command=sh run.sh y.cfg x.cfg"),
        ("python = 'pkg.x:solve'", "solvers.s.python=pkg.y:solve"),
        ("command = 'sh run.sh'", None),
    ],
)
def test_another_solver_is_never_taken_for_the_same_version(project, table, change):
    project.write("run.sh", "sh ./inner.sh")
    project.write("inner.sh", ECHO % 1)
    project.write("pkg/__init__.py", "from . import x, y")
    for name in "xy":
        project.write(f"{name}.cfg", name)
        project.write(f"pkg/{name}.py", f"def solve(instance, run):\n    run.report({ord(name)})")
    project.experiment(f"[solvers.s]\n{table}")
    project.run()
    if not change:
        project.write("inner.sh", ECHO % 2)
    options = ["--set", change] if change else []
    assert made(project.run(*options)) == 1


def test_naming_the_instances_from_python_keeps_the_plan(two, bench):
    bench.run(two.folder / "experiment.toml")
    assert column(bench.experiment(two.name, instances=["i0", "i1"]).status(), "planned") == [2, 2]
    with pytest.raises(incumbent.ConflictError, match="experiment file"):
        bench.experiment(two.name, instances=["i0"])
