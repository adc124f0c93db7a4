import csv
import random

import pytest

from incumbent_adapters.problems import taillard
from incumbent_adapters.problems.jobshop import JobShop, JobShopProblem
from support import by, corpus

PROBLEM = JobShopProblem()
SHOP = JobShop([[(0, 3), (1, 2)], [(1, 4), (0, 1)]], 2)


@pytest.mark.parametrize(
    "text",
    [
        "# two jobs\n2 2\n0 3 1 2\n1 4 0 1\n",
        "\ufeff instance tiny\r\n +++\r\n A 2x2 instance\r\n 2\t2\r\n\r\n 1 3 2 2 \r\n 2 4 1 1",
        "Nb of jobs, Nb of Machines\n2 2 1 1 6 6\nTimes\n3 2\n4 1\nMachines\n1 2\n2 1\n",
        "2 2\n3 2\n4 1\n1 2\n2 1\n",
    ],
)
def test_the_usual_layouts_read_alike(tmp_path, text):
    (tmp_path / "tiny").write_text(text)
    read = PROBLEM.read(tmp_path / "tiny")
    assert (read[0] if isinstance(read, list) else read).data == SHOP


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no job shop"),
        ("2 2\n0 3 1 2\n", "ends before"),
        ("2 2\n0 3 1 2\n1 4 0\n", "line 3 has 3 numbers"),
        ("2 2\n0 3 1 2\n1 4 0 -1\n", "line 3 must hold"),
        ("2 2\n0 3 1 2\n5 4 0 1\n", "more than its 2 machines"),
    ],
)
def test_a_malformed_file_is_explained(tmp_path, text, cause):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(ValueError, match=cause):
        PROBLEM.read(tmp_path / "bad")


def test_the_generator_remakes_taillards_published_instances():
    published = {i.name: i.data for file in corpus("jobshop/taillard").iterdir() for i in PROBLEM.read(file)}
    published |= {name: PROBLEM.read(corpus(f"jobshop/orlib/{name}")).data for name in ("ta41", "ta70")}
    assert len(published) == 22
    for name, shop in published.items():
        assert taillard.generate(*taillard.PUBLISHED[name][:4]) == shop.jobs
    with corpus("jobshop/bounds.csv").open() as file:
        bounds = {row["instance"]: int(row["upper_bound"]) for row in csv.DictReader(file)}
    assert all(each.best_known == bounds[name] for name, each in taillard.PUBLISHED.items())


@pytest.mark.parametrize("seed", range(1, 9))
def test_verification_agrees_with_a_check_of_every_time_step(seed):
    rng, shop = random.Random(seed), PROBLEM.generate(seed, jobs=3, machines=3).data
    for _ in range(30):
        order = rng.sample(shop.order(), 9)
        starts = shop.schedule(order)
        assert PROBLEM.verify(shop, starts) == shop.makespan(order)
        starts[rng.randrange(3)][rng.randrange(3)] += rng.randint(-40, 40)
        steps = [
            (job, k, machine, t)
            for job, operations in enumerate(shop.jobs)
            for k, (machine, duration) in enumerate(operations)
            for t in range(starts[job][k], starts[job][k] + duration)
        ]
        in_order = all(a[3] < b[3] for a, b in zip(steps, steps[1:], strict=False) if a[0] == b[0])  # noqa: RUF007
        if in_order and len({step[2:] for step in steps}) == len(steps) and min(step[3] for step in steps) >= 0:
            assert PROBLEM.verify(shop, starts) == max(step[3] for step in steps) + 1
        else:
            with pytest.raises(ValueError, match=r"overlap|cannot before"):
                PROBLEM.verify(shop, starts)


def test_a_solver_that_lies_is_caught(project, bench):
    def claims(objective, starts):
        return lambda shop, run: run.report(objective, solution=starts)

    project.write("write.sh", 'echo "0 4 0 4" > $1')
    solvers = {
        "honest": claims(6, [[0, 4], [0, 4]]),
        "liar": claims(5, [[0, 4], [0, 4]]),
        "overlap": claims(5, [[0, 3], [0, 4]]),
        "short": claims(5, [[0, 4]]),
        "garbage": claims(6, {"a": None}),
        "bare": claims(6, None),
        "file": {"command": f"sh {project.folder}/write.sh {{solution}}"},
    }
    instances = {"problem": "jobshop", "files": project.write("tiny.txt", PROBLEM.write(SHOP)[1])}
    exp = bench.run({"name": project.name, "instances": instances, "budget": {"seconds": 9}, "solvers": solvers})
    runs = by(exp.runs())
    assert {name for name, run in runs.items() if run["status"] == "invalid"} == {"liar", "overlap", "short"}
    assert runs["garbage"]["reason"] == "its solution was not verified: it has {'a': None} where a list should be"
    assert {name for name, run in runs.items() if run["verified"]} == {"honest", "file"}
    assert runs["liar"]["reason"] == "it claimed 5, but its solution gives 6"
    assert {row["value"] for row in exp.sample(normalize="best").rows} == {1, float("inf")}
