"""Large inputs are worked on in blocks and pieces. Here those are tiny, so that small inputs cross their edges."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from incumbent_proto import pb
from incumbent_proto.events import EVENT
from incumbent_server import arrays
from incumbent_server.present import asking
from incumbent_server.service import transfer
from incumbent_server.store import Store, archives, events, exports
from incumbent_server.values.layout import sum_by
from support import INF


def write(store, seed, runs):
    """Runs of two experiments, side by side. Returns each one's (evaluations, objective) pairs."""
    rng, traces, waiting = random.Random(seed), {}, []
    for k in range(runs):
        key = (rng.choice("eeef"), "ab"[k % 2], f"i{k // 2 % 9}", f"{seed}-{k}")
        counts = sorted(rng.sample(range(1, 100), rng.choice([0, 1, 4, 12, 12, 30])))
        traces[key] = list(zip(counts, sorted((rng.uniform(1, 9) for _ in counts), reverse=True), strict=True))
        start = pb.Start(experiment=key[0], solver={"name": key[1]}, instance={"name": key[2]}, budget_evaluations=100)
        packed = [EVENT.pack(count / 10, count, value, np.nan) for count, value in traces[key]]
        reports = [{"first": at, "events": b"".join(packed[at : at + 5])} for at in range(0, len(packed), 5)]
        reports = [{"start": start}, *reports, {"end": {"events": len(packed), "evaluations": 100}}]
        waiting.append([pb.RunReport(run=key[3], **report) for report in reports])
    while waiting:
        batch = [reports.pop(0) for reports in waiting[:8] if rng.random() < 0.7]
        store.record(pb.RecordRequest(reports=batch), 0, "").result()
        waiting = [reports for reports in waiting if reports]
    return traces


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "BLOCK", 40)
    for module in (archives, exports):
        monkeypatch.setattr(module, "ROW_GROUP", 3)
    monkeypatch.setattr(exports, "_BLOCK_BYTES", 3000)
    monkeypatch.setattr(archives, "_TEXT_BYTES", 3000)
    store = Store(tmp_path / "store.duckdb")
    for name in "ef":
        store.declare(pb.DeclareRequest(experiment=name, sense=pb.SENSE_MIN))
    yield store
    store.close()


def ask(store, query, name="e", **options):
    return asking.answered(store, store.snapshot(name), query, options).answer.table.to_pylist()


def listed(store, name, **options):
    found = {}
    for row in ask(store, "Events", name, **options):
        found.setdefault((row["solver"], row["instance"], row["run"]), []).append(
            (row["evaluations"], row["objective"])
        )
    return found


@pytest.mark.parametrize("room", [0, 2000, INF])
def test_cuts_are_right_whatever_the_cache_holds_while_runs_arrive(store, room):
    store.traces._room, traces = room, {}
    for seed in range(3):
        traces |= write(store, seed, 40)
        for name, cut in (("e", 20), ("f", 50), ("e", 70)):
            expected = [
                (*key[1:3], min((value for count, value in trace if count <= cut), default=INF))
                for key, trace in traces.items()
                if key[0] == name
            ]
            rows = ask(store, "Sample", name, at=f"{cut}evals")
            assert sorted((row["solver"], row["instance"], row["value"]) for row in rows) == sorted(expected)
    held = sum(array.nbytes for _, block in store.traces._blocks.values() for array in block)
    assert min(room / 2, 1000) <= held <= room


def copy(store, folder):
    for part in transfer.export(store, pb.ExportRequest(experiment="e")):
        with (folder / part.name).open("ab") as file:
            file.write(part.data)
    store.import_all(pb.ImportRequest(commit={"experiment": "copy"}), [], [folder], "")


def test_logs_and_solutions_of_any_length_come_back_whole(store, tmp_path):
    rng, texts = random.Random(1), {}
    for k in range(90):
        log, solution = ("".join(rng.choices("aü€😀", k=rng.choice([0, 1, 128, 512, 513, 3000]))) for _ in range(2))
        start = pb.Start(experiment=rng.choice("eef"), solver={"name": "s"}, instance={"name": str(k)})
        report = pb.RunReport(run=str(k), start=start, end={"log": log, "solution": solution})
        store.record(pb.RecordRequest(reports=[report]), 0, "").result()
        if start.experiment == "e":
            texts[str(k)] = (log or None, solution or None)
    copy(store, tmp_path)
    for name in ("e", "copy"):
        assert {
            row["instance"]: (row["log"], row["solution"]) for row in ask(store, "Runs", name, details=True)
        } == texts


def test_an_export_holds_only_a_block_of_texts_at_a_time(store, monkeypatch):
    start = pb.Start(experiment="e", solver={"name": "s"}, instance={"name": "i"})
    reports = [pb.RunReport(run=str(k), start=start, end={"solution": "x" * 2000}) for k in range(50)]
    store.record(pb.RecordRequest(reports=reports), 0, "").result()
    read, sizes = exports.texts.read, []
    monkeypatch.setattr(exports.texts, "read", lambda session, runs: sizes.append(len(runs)) or read(session, runs))
    list(transfer.export(store, pb.ExportRequest(experiment="e", without_texts=True)))
    assert not sizes
    list(transfer.export(store, pb.ExportRequest(experiment="e")))
    assert (sum(sizes), max(sizes)) == (50, 2)


def test_listings_and_archives_keep_each_trace_in_order(store, tmp_path):
    traces = {key[1:]: trace for key, trace in write(store, 1, 60).items() if key[0] == "e" and trace}
    assert listed(store, "e") == traces
    assert listed(store, "e", solvers=["b"]) == {key: trace for key, trace in traces.items() if key[0] == "b"}
    store.declare(pb.DeclareRequest(experiment="e", solvers=[{"name": "not run yet", "version": "1"}]))
    assert listed(store, "e", solvers=["not run yet"]) == {}
    copy(store, tmp_path)
    copied = listed(store, "copy")
    assert sorted((key[:2], trace) for key, trace in copied.items()) == sorted((k[:2], t) for k, t in traces.items())


@pytest.mark.parametrize(
    ("query", "options"),
    [
        *(("Curves", {"kind": kind}) for kind in ("progress", "attainment", "ert", "ecdf", "profile")),
        ("Curves", {"kind": "progress", "statistic": "median"}),
        ("Curves", {"kind": "ecdf", "restarts": True}),
        ("Compare", {"over_time": True}),
    ],
)
def test_an_answer_does_not_depend_on_the_size_of_the_pieces(store, monkeypatch, query, options):
    write(store, 2, 60)
    whole = ask(store, query, **options)
    monkeypatch.setattr(arrays, "_PIECE", 7)
    assert ask(store, query, **options) == [approx(row) for row in whole]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.booleans(), st.integers(0, 99))
def test_groups_are_sorted_and_summed_whether_or_not_they_are_of_one_size(sizes, equal, seed):
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(len(sizes)), sizes[0] if equal else sizes))
    values = rng.choice([-INF, 0, 1, 2.5, 7], (len(group), 3))
    order = arrays.order_within(values[:, 0], group)
    assert list(zip(group[order], values[order, 0], strict=True)) == sorted(zip(group, values[:, 0], strict=True))
    assert sum_by(group, values).tolist() == [values[group == g].sum(axis=0).tolist() for g in range(len(sizes))]
