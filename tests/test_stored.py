"""What a release has stored must open in every later one.

`python tests/test_stored.py` adds a sample of this version's store, journal and archive. A released one never changes.
"""

import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import pytest

import incumbent
from incumbent.journal import Journal
from incumbent.run import Budget, Run
from incumbent_proto import pb
from support import by, column, only, stop_server, trace

SAMPLES = Path(__file__).with_name("stored")
TRACES = {"a": [(0.5, 7.25), (1.5, 1e-300)], "b": [(0.25, 9.0)]}


def make(folder):
    with incumbent.connect(folder / "store") as bench:
        known = incumbent.Instance(name="i", best_known=0, features={"size": 3})
        exp = bench.experiment("e", sense="min", instances=[known])
        for solver, events in TRACES.items():
            trace(exp, solver, "i", events, seed=2**64 - 1, budget="2s", version="v1")
        with exp.record("c", "i") as run:
            run.report(1, seconds=1, evaluations=5, bound=0.5, solution=[1, 2], status="optimal", absolute_gap=1)
        exp.export(folder / "archive")
    stop_server(folder / "store")
    start = pb.Start(experiment="e", solver={"name": "waiting"}, instance={"name": "i", "sense": pb.SENSE_MIN})
    with Run(journal := Journal(folder / "store" / "journal", "0" * 16), start, Budget()) as run:
        run.report(4, seconds=1)
    journal.close()


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_store_its_journal_and_its_archive_open_whole(sample, own_store):
    with tarfile.open(sample) as packed:
        packed.extractall(own_store.parent, filter="data")
    with incumbent.connect(own_store) as bench:
        assert column(bench.experiment("e").events(solvers="waiting"), "objective") == [4]
        for exp in (bench.experiment("e"), bench.import_results(own_store.with_name("archive"), "restored")):
            runs = by(exp.runs(details=True, where="size=3"))
            for solver, events in TRACES.items():
                assert [(row["seconds"], row["objective"]) for row in exp.events(solvers=solver).rows] == events
                assert [runs[solver][key] for key in ("seed", "budget_seconds", "version")] == [2**64 - 1, 2, "v1"]
            proof = [runs["c"][key] for key in ("status", "bound", "evaluations", "solution")]
            assert proof == ["optimal", 0.5, 5, "[1,2]"]
            assert only(exp.sample(solvers="a", target="+1"))["value"] == 1.5
            assert column(exp.stream(1), "instance") == ["i"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, patch("incumbent.journal.describe_process", lambda _: pb.Recorder()):
        make(root := Path(scratch))
        SAMPLES.mkdir(exist_ok=True)
        with tarfile.open(SAMPLES / f"{version('incumbent')}.tar.xz", "w:xz") as out:
            for path in sorted(path for kind in ("*.duckdb", "*.segment", "archive/*") for path in root.rglob(kind)):
                out.add(path, path.relative_to(root))
