"""Adds a sample of what a release stores in a whole study. Run it once for each release, with that release installed.

    python tests/stored/make_study.py

The sample has a store, its backup, the experiment files, its tokens, and the rows that the release listed for it.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import incumbent

SOLVERS = """
import os
import random


def search(instance, run, skill):
    rng, cost = random.Random(run.seed), run.wrap(lambda x: 100 + instance * x[0] ** skill, solution=True)
    print(f"größe {instance}, skill {skill}")
    cost([rng.random()])
    if skill == 2 and run.seed % 4 == 0:
        os._exit(3)
    while True:
        cost([rng.random()])


def size(seed):
    return 10 + seed % 90
"""
EXPERIMENT = """
name = "{name}"
instances = {{ generate = "solvers:size", sense = "min" }}
design = {{ runs = {runs} }}
budget = {{ evaluations = 20 }}
solvers.search = {{ python = "solvers:search", grid = {{ skill = {skills} }} }}
"""
TABLE = """solver,instance,size,run,seconds,objective,best_known
tabu,p1,10,1,1.5,95,100
tabu,p1,10,1,4,99,100
tabu,p2,20,1,2,180,200
genetic,p1,10,1,3,90,100
genetic,p2,20,1,8,200,200
"""
KILLED = """
import incumbent, os, signal
bench = incumbent.connect()
exp = bench.experiment("recorded")
bench.flush()
os.kill(bench.channel.folder.read_address().pid, signal.SIGKILL)
bench._shipper._closed.set()
for instance in ("long", "cut"):
    with exp.record("waiting", instance) as run:
        for step in range(3000):
            run.report(-step, evaluations=step + 1, seconds=step)
        if instance == "cut":
            os.kill(os.getpid(), signal.SIGKILL)
"""


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "incumbent_cli", *arguments], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr  # Crashed runs give 1.
    return done.stdout.strip()


def listed(experiment):
    tables = {name: experiment.sql(f"FROM {name} ORDER BY ALL").rows for name in ("instances", "solvers")}
    queries = {"runs": experiment.runs(details=True), "events": experiment.events(), "status": experiment.status()}
    return tables | {name: answer.rows for name, answer in queries.items()}


def make():
    Path("solvers.py").write_text(SOLVERS)
    Path("planned.toml").write_text(EXPERIMENT.format(name="planned", runs=12, skills=[1, 2, 3]))
    Path("race.toml").write_text(EXPERIMENT.format(name="race", runs=200, skills=[1, 9]))
    Path("table.csv").write_text(TABLE)
    tokens = {role: command("token", "create", role, "--role", role) for role in ("read", "write", "admin")}
    tokens["revoked"] = command("token", "create", "revoked")
    command("token", "revoke", "revoked")
    command("run", "planned.toml", "--jobs", "1")
    command("delete", "planned", "--solver", "search/skill=3", "--yes")
    Path("planned.toml").write_text(EXPERIMENT.format(name="planned", runs=16, skills=[1, 2]))
    command("run", "planned.toml", "--jobs", "1")
    command("run", "race.toml", "--until-decided", "--jobs", "1")
    command("import", "table.csv", "-e", "imported", "--sense", "max", "--features", "size", "--budget", "10s")
    with suppress(incumbent.DeliveryError), warnings.catch_warnings(action="ignore"), incumbent.connect() as bench:
        recorded = bench.experiment("recorded", sense="min")
        with recorded.record("large", "i", version="v1", params={"t": 0.5}) as run:
            run.report(7, solution="ü€😀" * 5000)
        with suppress(RuntimeError), recorded.record("leaky", "i") as run:
            raise RuntimeError(f"INCUMBENT_TOKEN={tokens['write']}")
        with bench.experiment("gone", sense="min").record("early", "i") as run:
            run.report(1)
        gone = bench.experiment("gone")
        gone.delete()
        with gone.record("refused", "i") as run:
            run.report(2)
        names = ("planned", "race", "imported", "recorded")
        rows = {name: listed(bench.experiment(name)) for name in names}
    Path("listed.json").write_text(json.dumps({"tokens": tokens, "experiments": rows}))
    command("export", "--all", "backup")
    # A server that ends cleanly leaves everything in the database file. The next is killed with a write-ahead log.
    os.kill(json.loads(Path(".incumbent/address.json").read_text())["pid"], 15)
    while Path(".incumbent/store.duckdb.wal").exists():
        time.sleep(0.1)
    command("token", "create", "last")
    subprocess.run([sys.executable, "-c", KILLED])
    for name in ("address.json", "server.log"):
        Path(".incumbent", name).unlink()


if __name__ == "__main__":
    sample = Path(__file__).absolute().with_name(f"{version('incumbent')}-study.tar.xz")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make()
        with tarfile.open(sample, "x:xz") as out:
            for path in sorted(Path().iterdir()):
                out.add(path)
