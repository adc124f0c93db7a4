"""No write leaves a cache stale, and a write to one experiment leaves the caches of the others alone."""

import asyncio
import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from starlette.requests import Request

from incumbent_proto import pb
from incumbent_proto.errors import Error
from incumbent_proto.events import EVENT
from incumbent_server.present.asking import delete
from incumbent_server.service import transfer
from incumbent_server.service.calls import Calls
from incumbent_server.service.web import Dashboard
from incumbent_server.store import Store, attempts, snapshot
from incumbent_server.store.revisions import RevisionCache

NAMES = ("e", "f", "new")
TABLES = ("experiments", "instances", "declarations", "stream", "history", "runs")


def report(run, experiment="e", *, ended=True, instance=None, **start):
    return pb.RunReport(
        run=run,
        start=pb.Start(experiment=experiment, solver={"name": "s"}, instance=instance or {"name": "i"}, **start),
        events=EVENT.pack(1, 1, 5, np.nan),
        end=pb.End(events=1) if ended else None,
    )


def record(store, *reports, **request):
    return store.record(pb.RecordRequest(reports=reports, **request), 0, "").result()


def declare(store, name="e", **fields):
    store.declare(pb.DeclareRequest(experiment=name, **fields))


def import_runs(store, *reports):
    last = pb.ImportRequest(commit={"experiment": "e"}, sources="files")
    store.import_all(last, [pb.RecordRequest(reports=reports)], [], "")


def merge(store, source, target):
    with transfer.Spool(store) as spool:
        for part in transfer.export(source, pb.ExportRequest(experiment="e")):
            spool.add(pb.ImportRequest(archive=part))
        spool.commit(pb.ImportRequest(commit={"experiment": target}), "")


def merge_from_elsewhere(store, target, **request):
    with store.scratch() as folder:
        other = Store(folder / "other.duckdb")
        declare(other, sense=pb.SENSE_MIN)
        record(other, report("far", recorder="of f"), **request)
        merge(store, other, target)
        other.close()


def refused_declaration(store):
    with pytest.raises(Error):
        declare(store, objective="cost", solvers=[{"name": ""}])


def unannounced(store):
    with store.database.write() as session:
        session.rows("UPDATE experiments SET objective = 'cost'")


LATE_RECORDER = [pb.Recorder(id="of f", cpu="a model")]
WRITES = {
    "a run": (lambda s: record(s, report("x")), "e"),
    "runs of two experiments": (lambda s: record(s, report("x"), report("y", "f")), "e f"),
    "events": (lambda s: record(s, pb.RunReport(run="open e", first=1, events=EVENT.pack(2, 2, 4, np.nan))), "e"),
    "an end": (lambda s: record(s, pb.RunReport(run="open e", end={"events": 1})), "e"),
    "a resend": (lambda s: record(s, report("done e")), ""),
    "a check": (lambda s: record(s, check=["done e"]), ""),
    "a refused run on a new instance": (
        lambda s: record(s, pb.RunReport(run="x", start=report("x", instance={"name": "j"}).start, end={"events": 9})),
        "e",
    ),
    "a recorder that is gone": (lambda s: record(s, gone=["of f"]), "f"),
    "a recorder after its runs": (lambda s: record(s, recorders=LATE_RECORDER), "f"),
    "a new experiment": (lambda s: declare(s, "new", sense=pb.SENSE_MAX), "new"),
    "an instance": (lambda s: declare(s, instances=[{"name": "i", "best_known": 1}]), "e"),
    "defaults": (lambda s: declare(s, objective="cost"), "e"),
    "a plan": (lambda s: declare(s, design={"pool": ["i"], "runs": 3}, solvers=[{"name": "s", "version": "1"}]), "e"),
    "a refused declaration": (refused_declaration, ""),
    "an import": (lambda s: import_runs(s, report("x")), "e"),
    "an import that names another experiment": (lambda s: import_runs(s, report("x", "f")), "e f"),
    "an archive under a new name": (lambda s: merge(s, s, "new"), "new"),
    "an archive under its own name": (lambda s: merge_from_elsewhere(s, ""), "e"),
    "an archive with another's recorder": (lambda s: merge_from_elsewhere(s, "e", recorders=LATE_RECORDER), "e f"),
    "a deletion that is not confirmed": (lambda s: delete(s, pb.DeleteRequest(experiment="e", whole=True), ""), ""),
    "a deletion of a run": (lambda s: delete(s, pb.DeleteRequest(experiment="e", run="done", confirm=1), ""), "e"),
    "a deletion of all": (lambda s: delete(s, pb.DeleteRequest(experiment="e", whole=True, confirm=2), ""), "e"),
    "a token": (lambda s: (s.tokens.create("t", "read"), s.tokens.revoke("t")), ""),
    "a write that does not say what it changes": (unannounced, "e f new"),
}
"""Each kind of write, with the experiments whose revision it advances."""


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "store.duckdb")
    for name in "ef":
        declare(store, name, sense=pb.SENSE_MIN)
        record(store, report(f"done {name}", name), report(f"open {name}", name, ended=False, recorder=f"of {name}"))
    yield store
    store.close()


def stored(store, name):
    """All that the tables hold about an experiment."""
    with store.database.read() as session:
        own = "WHERE experiment = $name ORDER BY ALL"
        joined = ("events JOIN runs USING (number)", "recorders JOIN runs USING (recorder)")
        return [session.rows(f"FROM {table} {own}", name=name) for table in (*TABLES, *joined)]


def contents(load):
    try:
        return repr(dataclasses.asdict(load()))
    except Error:
        return None


@pytest.mark.parametrize("kind", WRITES)
def test_a_write_advances_the_revision_of_what_it_changes_and_no_other(store, kind):
    write, expected = WRITES[kind]
    revisions = store.database.revisions
    before = {name: (revisions.of(name), stored(store, name)) for name in NAMES}
    cached = {name: store.snapshot(name) for name in "ef"}
    write(store)
    advanced = {name for name in NAMES if revisions.of(name) != before[name][0]}
    assert {name for name in NAMES if stored(store, name) != before[name][1]} <= advanced == set(expected.split())
    for name in NAMES:
        with store.database.read() as session:
            assert contents(lambda: store.snapshot(name)) == contents(lambda: snapshot.load(session, name))
    assert all(store.snapshot(name) is cached[name] for name in cached.keys() - advanced)


def test_a_page_is_made_again_only_when_what_it_shows_has_changed(store):
    calls = Calls()
    calls.store = store
    dashboard = Dashboard(calls)

    def visit(address, known=""):
        path, _, query = address.partition("?")
        scope = {"type": "http", "path": path, "query_string": query.encode()}
        request = Request(scope | {"headers": [(b"x-known-state", known.encode())]})
        response = asyncio.run(dashboard._page(request, ""))
        text = response.body.decode()
        return SimpleNamespace(status=response.status_code, state=text.partition('data-state="')[2].partition('"')[0])

    addresses = ["/", "/experiment?name=e", "/experiment?name=f", "/experiment?name=new"]
    states = {address: visit(address).state for address in addresses}
    assert [visit(*each).status for each in states.items()] == [204, 204, 204, 204]
    record(store, report("x"))
    assert [visit(*each).status for each in states.items()] == [200, 200, 204, 404]
    assert visit("/experiment?name=e").state != states["/experiment?name=e"]


def test_new_revisions_of_one_key_do_not_push_other_keys_out():
    cache = RevisionCache(2)
    quiet = cache.get("quiet", 1, object)
    assert [cache.get("busy", revision, lambda: revision) for revision in range(5)] == [0, 1, 2, 3, 4]
    assert cache.get("quiet", 1, object) is quiet
    cache.get("third", 1, object)
    assert cache.get("busy", 4, lambda: "computed again") == "computed again"


def test_a_row_has_every_column_of_the_table(store):
    with store.database.read() as session:
        assert set(attempts.COLUMNS) == set(session.table("FROM runs").column_names)
