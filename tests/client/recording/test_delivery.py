"""Under bad luck, every run arrives, or the user is told where it is."""

import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import incumbent
from incumbent import Budget, Run
from incumbent.recording.journal import Journal
from incumbent_proto import pb
from support import Project, column, only, record, server_pid, stop_server, wait_for


@pytest.fixture
def local(tmp_path, own_store):
    """A project on a store of its own, which has the empty experiment `e`."""
    with incumbent.connect(own_store) as bench:
        bench.experiment("e", sense="min")
    return Project(tmp_path, own_store, "e")


def leave_journal(folder, runs=20):
    """What a killed process leaves: runs with the objectives 0, 1, 2 and so on. Returns its one segment."""
    journal = Journal(folder, "0" * 16)
    for k in range(runs):
        start = pb.Start(experiment="e", solver={"name": "s"}, instance={"name": f"i{k:03}", "sense": pb.SENSE_MIN})
        with Run(journal, start, Budget()) as run:
            for step in range(10, -1, -1):
                run.report(k + step)
    name = journal.name
    journal.close()
    return next(folder.glob(f"{name}.*.segment"))


def values(project):
    return [row["value"] for row in project.rows("sample")]


def remove(store):
    """All at once, since a store that is in use changes while it is being removed."""
    shutil.rmtree(store.rename(store.with_name("removed")))


def elsewhere(project):
    """The same folder with another default store, which a command that is advised must not fall back on."""
    return Project(project.folder, project.folder / "another store", project.name)


def strand(server, runs=3):
    """Leaves runs in the journal of a served store, whose server is then dead."""
    bench = incumbent.connect(server.address, token=server.token(), patience=0.5)
    exp = bench.experiment("e", sense="min")
    server.local("export", "--all", "backup")
    server.process.kill()
    server.process.wait()
    record(exp, {"s": range(runs)})
    with pytest.raises(incumbent.DeliveryError, match=f"results of {runs} run"):
        bench.close()
    return bench.journal.folder


@pytest.mark.parametrize("replaced", [False, True])
def test_a_script_is_stopped_when_its_store_is_removed_or_replaced(local, own_store, replaced):
    copy, made = own_store.with_name("copy"), []
    with pytest.raises(incumbent.DeliveryError, match="removed or replaced") as raised:  # noqa: SIM117
        with incumbent.connect(own_store) as bench:
            exp = bench.experiment("e")
            for k in range(20):
                if k == 3:
                    bench.flush()
                    shutil.copytree(own_store, copy)
                if k == 5:
                    remove(own_store)
                    if replaced:
                        copy.rename(own_store)
                with exp.record("s", f"i{k:02}") as run:
                    run.report(k)
                    made.append(k)
    assert made[:6] == list(range(6))
    with incumbent.connect(own_store) as bench:
        bench.experiment("e", sense="min")
    elsewhere(local).follow(str(raised.value))
    assert values(local) == made


def test_runs_that_had_ended_are_saved_when_the_store_goes_before_they_are_sent(local, own_store):
    bench = incumbent.connect(own_store)
    exp, server = bench.experiment("e"), psutil.Process(server_pid(own_store))
    server.suspend()
    record(exp, {"s": [1, 2]})
    remove(own_store)
    server.kill()
    with pytest.raises(incumbent.DeliveryError, match="removed or replaced") as raised:
        bench.close()
    with incumbent.connect(own_store) as bench:
        bench.experiment("e", sense="min")
    elsewhere(local).follow(str(raised.value))
    assert values(local) == [1, 2]


def test_a_connection_that_only_asks_goes_on_with_the_copy(local, own_store):
    with incumbent.connect(own_store) as bench:
        stop_server(own_store)
        own_store.rename(own_store.with_name("old"))
        shutil.copytree(own_store.with_name("old"), own_store)
        assert column(bench.status(), "experiment") == ["e"]


def test_run_stops_at_once_when_its_store_is_removed(local, own_store):
    local.script("touch began; sleep 99", budget="seconds = 99", instances=20)
    with local.start("run", "experiment.toml") as runner:
        wait_for((local.folder / "began").exists)
        remove(own_store)
        said = runner.communicate(timeout=60)[1]
    assert (runner.returncode, "removed or replaced" in said, "Traceback" in said) == (1, True, False), said
    assert not own_store.exists()


def test_a_server_acknowledges_nothing_once_its_file_is_replaced(serve, own_store):
    server = serve()
    with incumbent.connect(server.address, token=server.token(), patience=0.5) as bench:
        bench.experiment("e", sense="min")
        Path(shutil.copy(own_store / "store.duckdb", own_store / "copy")).replace(own_store / "store.duckdb")
        with pytest.raises(incumbent.UnavailableError):
            bench.channel.call("Record", pb.RecordRequest(gone=["x"]))
    assert server.process.wait(30) == 1


@pytest.mark.parametrize("still_held", [True, False])
def test_a_restore_under_a_living_connection_loses_nothing_in_silence(serve, own_store, still_held):
    def restart(between):
        server.process.terminate()
        server.process.wait()
        between()
        return serve(port=server.port)

    server, backup = serve(), own_store.with_name("backup")
    bench = incumbent.connect(server.address, token=server.token())
    exp = record(bench.experiment("e", sense="min"), {"before": [1]})
    bench.flush()
    server = restart(lambda: shutil.copytree(own_store, backup))
    with exp.record("between", "i") as forgotten:
        forgotten.report(2)
    with exp.record("between", "j") as run:
        run.report(3, solution=None if still_held else "x" * 100_000)  # That starts the next segment.
    bench.flush()
    server = restart(lambda: (shutil.rmtree(own_store), backup.rename(own_store)))
    record(exp, {"after": [4]})
    if still_held:
        bench.close()
        assert len(server.local("sample", "e", "--format", "csv").stdout.splitlines()) == 1 + 4
    else:
        with pytest.raises(incumbent.DeliveryError, match=rf"no longer has .*{forgotten.id[:8]}"):
            bench.close()


@pytest.mark.parametrize("same_address", [True, False])
def test_runs_that_wait_for_a_store_that_was_restored_are_named_with_their_command(serve, own_store, same_address):
    strand(server := serve())
    shutil.rmtree(own_store)
    server.local("import", "backup")
    server = serve(port=server.port if same_address else 0)
    remote = Project(server.local.folder, server.address, "e")
    remote.environment["INCUMBENT_TOKEN"] = server.token()
    assert "up to 3 runs of 'e'" in remote("status").stderr
    done = remote("deliver", code=1)
    assert "Nothing waits" not in done.stdout + done.stderr
    assert "Nothing waits" in remote.follow(done.stderr)[0].stdout
    assert values(remote) == [0, 1, 2]


def test_runs_that_wait_under_another_host_name_are_named_with_their_command(serve):
    journal = strand(server := serve())
    journal.parent.rename(journal.parent.with_name("an earlier container"))
    server = serve()
    remote = Project(server.local.folder, server.address, "e")
    remote.environment["INCUMBENT_TOKEN"] = server.token()
    remote.follow(remote("deliver", code=1).stderr)
    assert values(remote) == [0, 1, 2]


def test_deliver_lists_what_waits_for_other_stores_and_sends_none_of_it_astray(local, own_store, project, tmp_path):
    leave_journal(own_store / "journal", 2)
    project("token", "create", project.name)
    listed = project("deliver").stdout
    assert "Nothing waits" not in listed
    del project.environment["INCUMBENT_STORE"]
    assert project("deliver", code=1).stdout == listed
    project.follow(listed)
    assert values(local) == [0, 1]
    assert "nothing waits in" in local("deliver", "--from", tmp_path, code=2).stderr


HARMS = {
    "a zeroed sector": lambda data: data[:4096] + bytes(512) + data[4608:],
    "a zeroed first sector": lambda data: bytes(512) + data[512:],
    "a bad first byte": lambda data: b"X" + data[1:],
    "a cut tail": lambda data: data[: len(data.rstrip(b"\0")) - 700],
}


@pytest.mark.parametrize("harm", HARMS)
def test_the_sound_part_of_a_damaged_journal_arrives_and_work_goes_on(local, own_store, harm):
    segment = leave_journal(own_store / "journal")
    segment.write_bytes(damaged := HARMS[harm](segment.read_bytes()))
    assert segment.name in local("status").stderr
    found = values(local)
    assert set(found) <= set(range(20))
    assert len(found) >= (20 if harm == "a bad first byte" else 18)
    assert (own_store / "journal/damaged" / segment.name).read_bytes() == damaged
    assert segment.name in local("deliver").stdout
    with incumbent.connect(own_store) as bench:
        assert only(record(bench.experiment("e"), {"new": [7]}).sample(solvers="new"))["value"] == 7


@pytest.mark.parametrize("original", ["whole", "stale", "gone"])
def test_a_copy_that_a_sync_tool_left_is_delivered_and_set_aside(local, own_store, original):
    segment = leave_journal(own_store / "journal")
    copy = Path(shutil.copy(segment, segment.with_stem(f"{segment.stem} (1)")))
    if original == "stale":
        segment.write_bytes(segment.read_bytes()[:3000])
    elif original == "gone":
        segment.unlink()
    assert copy.name in local("status").stderr
    assert values(local) == list(range(20))
    assert (own_store / "journal/damaged" / copy.name).exists()


@pytest.mark.parametrize("name", ["notes.segment", "a-b.99999999999.segment", "refused/1.batch"])
@pytest.mark.parametrize("contents", [b"", b"\xff" * 99])
def test_a_file_that_is_no_journal_is_set_aside(local, own_store, name, contents):
    local.write(f"store/journal/{name}", "").write_bytes(contents)
    assert Path(name).name in local("deliver", "--refused", code=1).stderr
    assert "Nothing waits" in local("deliver", "--refused").stdout


def test_a_journal_whose_segments_were_removed_is_not_taken_for_delivered(local, own_store):
    leave_journal(own_store / "journal").unlink()
    assert "has been removed" in local("deliver", code=1).stderr


def test_a_first_segment_that_was_removed_is_not_taken_for_delivered(local, own_store):
    leave_journal(own_store / "journal", 300)
    (first := min(own_store.glob("journal/*.segment"))).unlink()
    assert f"{first.name} has been removed" in local("deliver", code=1).stderr


def test_segments_that_were_delivered_are_not_taken_for_lost(local, own_store):
    script = """
import incumbent, os
bench = incumbent.connect()
exp = bench.experiment("e")
for k in range(9):
    with exp.record("s", "i") as run:
        run.report(k, solution="x" * 100_000)
bench.flush()
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], env=local.environment, check=True)
    assert not list(own_store.glob("journal/*.00000000.segment"))
    done = local("deliver")
    assert (done.stdout, done.stderr) == ("Nothing waits any more.\n", "")


def test_own_segments_that_are_removed_during_an_outage_are_saved(serve):
    server = serve()
    bench = incumbent.connect(server.address, token=server.token(), patience=0.5)
    exp = bench.experiment("e", sense="min")
    server.process.kill()
    server.process.wait()
    record(exp, {"s": [1, 2]})
    min(bench.journal.folder.glob("*.segment")).unlink()
    with pytest.raises(incumbent.DeliveryError, match="removed or replaced") as raised:
        bench.close()
    server = serve(port=server.port)
    remote = Project(server.local.folder, server.address, "e")
    remote.environment["INCUMBENT_TOKEN"] = server.token()
    remote.follow(str(raised.value))
    assert values(remote) == [1, 2]


def test_deliver_touches_no_file_that_is_not_a_journals(local, own_store):
    files = [local.write(name, "mine") for name in ("uv.lock", "video.segment", "store/journal/a (1).lock")]
    for source in (".", ""):
        local("deliver", "--from", source, code=2)
    assert "Nothing waits" in local("deliver").stdout
    assert all(file.exists() for file in files)


def test_deliver_does_not_speak_for_a_process_that_is_running(local, own_store):
    with incumbent.connect(own_store) as bench:
        exp = record(bench.experiment("e"), {"s": [1]})
        assert "A running process" in local("deliver").stdout
        assert not bench.deliver()
    assert only(exp.sample())["value"] == 1, "questions can still be asked after closing"


def test_a_journal_from_a_later_release_stays_where_it_is(local, own_store):
    later = leave_journal(own_store / "journal")
    later.write_bytes(data := b"INCJRNL3" + later.read_bytes()[8:])
    leave_journal(own_store / "journal", 2)
    assert "upgrade Incumbent" in local("status").stderr
    assert "upgrade Incumbent" in local("deliver", code=1).stderr
    assert (values(local), later.read_bytes()) == ([0, 1], data)


def test_a_damaged_address_does_not_lock_the_store(local, own_store):
    (own_store / "address.json").write_bytes(b"\0" * 20)
    assert "1 experiment" in local("status").stdout


def test_a_run_that_was_given_up_can_still_end(bench, exp):
    start = pb.Start(experiment=exp.name, solver={"name": "s"}, instance={"name": "i"}, recorder=exp.name)
    bench.channel.call("Record", pb.RecordRequest(reports=[{"run": exp.name, "start": start}], gone=[exp.name]))
    assert only(exp.runs())["status"] == "interrupted"
    bench.channel.call("Record", pb.RecordRequest(reports=[{"run": exp.name, "end": {}}]))
    assert (only(exp.runs())["status"], only(exp.runs())["reason"]) == ("finished", None)


def test_a_script_that_ends_without_closing_says_what_waits(serve):
    server = serve()
    script = f"""
import incumbent, os
exp = incumbent.connect({server.address!r}, token={server.token()!r}, patience=0.5).experiment("e", sense="min")
os.kill({server.process.pid}, 9)
with exp.record("s", "i") as run:
    run.report(1)
"""
    assert (
        "incumbent deliver --from"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
