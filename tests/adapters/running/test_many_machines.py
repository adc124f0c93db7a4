import os
import signal

import psutil
from distributed import LocalCluster

from support import alive, wait_for

SOLVER = """
import os, pathlib, random, time
def solve(instance, run, skill):
    rng, f = random.Random(run.seed), run.wrap(float)
    f(9)
    if skill == 2 and instance.name == "i3.txt" and pathlib.Path("trap").exists():
        pathlib.Path("trap").unlink()
        pathlib.Path("pid").write_text(str(os.getpid()))
        time.sleep(99)
    while True:
        f(rng.random() ** skill)
"""


def test_jobs_shards_and_dask_with_a_killed_worker_give_the_same_runs(project, bench):
    def made(suffix):
        exp = bench.experiment(project.name + suffix)
        assert [row["status"] for row in exp.runs().rows] == ["finished"] * 24
        return exp.events().table.drop_columns(["run", "seconds"]).to_pylist()

    project.write("solver.py", SOLVER)
    tables = "[solvers.s]\npython = 'solver:solve'\ngrid = { skill = [1, 2] }"
    project.experiment(tables, "evaluations = 99", instances=5, more="[design]\nruns = 12")
    project.run("--jobs", 2)
    for shard in ("3/3", "1/3", "2/3"):
        assert "made 8 runs" in project.run("--shard", shard, "--set", f"name={project.name}s").stderr
    assert "from 1 to N" in project.run("--shard", "0/3", code=2).stderr

    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **local
    ) as cluster:
        project.write("trap", "")
        with project.start(
            "run", "experiment.toml", "--dask", cluster.scheduler_address, "--set", f"name={project.name}d"
        ) as driver:
            solver = int(wait_for(lambda: (file := project.folder / "pid").exists() and file.read_text()))
            os.kill(psutil.Process(solver).parent().ppid(), signal.SIGKILL)
            said = driver.communicate()
        assert driver.returncode == 0, said
    assert made("") == made("s") == made("d")
    assert not alive(solver)
