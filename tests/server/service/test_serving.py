import math
import random
import subprocess
import sys

import duckdb
import pytest

import incumbent
from incumbent_proto import pb
from incumbent_proto.events import EVENT
from support import Project, alive, column, only, record, server_pid, stop_server, wait_for


def report(exp, run, events=(), first=0, start=True, end=None, **budget):
    begin = pb.Start(experiment=exp.name, solver=pb.Solver(name="s"), instance=pb.Instance(name=run), **budget)
    return pb.RunReport(
        run=exp.name + run,
        start=begin if start else None,
        first=first,
        events=b"".join(EVENT.pack(*event) for event in events),
        end=None if end is None else pb.End(events=end),
    )


def send(bench, *reports):
    return bench.channel.call("Record", pb.RecordRequest(reports=reports))[0]


def test_a_port_in_use_is_refused(serve, tmp_path):
    other = Project(tmp_path, tmp_path / "other", "")
    assert "in use" in other("serve", "--listen", f"127.0.0.1:{serve().port}", code=1).stderr


def test_a_loopback_store_is_reached_past_a_proxy(project, exp, serve):
    server = serve()
    project.environment |= dict.fromkeys(("http_proxy", "https_proxy", "grpc_proxy"), f"http://127.0.0.1:{server.port}")
    project.environment |= {"no_proxy": "", "INCUMBENT_TOKEN": server.token("read")}
    assert exp.name in project("status").stdout
    assert "0 experiments" in project("status", "--store", server.address).stdout


def test_eight_processes_open_a_new_folder_at_once(own_store):
    script = f"""
import incumbent, sys
print(flush=True), sys.stdin.read()
with incumbent.connect({str(own_store)!r}) as bench, bench.experiment("e", sense="min").record("s", "i") as run:
    run.report(1)
    print(bench.channel.folder.read_address().pid)
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    clients = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(8)]
    for client in clients:
        client.stdout.readline()
    for client in clients:
        client.stdin.close()
        client.stdin = None
    assert {client.communicate() for client in clients} == {(f"{server_pid(own_store)}\n".encode(), b"")}
    with incumbent.connect(own_store) as bench:
        assert column(bench.experiment("e").sample(), "repeat") == list(range(1, 9))


def test_a_batch_that_is_sent_twice_is_stored_once(bench, exp):
    whole = report(exp, "r", [(1, 1, 9, math.nan), (2, 2, 8, math.nan)], end=2)
    for _ in range(2):
        assert not send(bench, whole, whole).refusals
    assert (len(exp.runs().rows), column(exp.events(), "objective")) == (1, [9, 8])


@pytest.mark.parametrize("sense", ["min", "max"])
def test_resends_that_are_cut_differently_store_what_a_plain_loop_keeps(bench, new, sense):
    exp, rng, sign = new(sense), random.Random(1), 1 if sense == "min" else -1

    def value(trend):
        return rng.choice([math.nan, math.inf, *(sign * (rng.randint(-4, 4) + trend) for _ in range(4))])

    traces = {f"r{k}": [(t, t, value(-t), value(t)) for t in range(rng.randint(1, 40))] for k in range(30)}
    sent = dict.fromkeys(traces, 0)
    for last in [False] * 5 + [True]:
        reports = []
        for run, events in traces.items():
            first, stop = rng.randint(0, sent[run]), len(events) if last else rng.randint(sent[run], len(events))
            reports.append(report(exp, run, events[first:stop], first, end=stop if last else None, budget_seconds=30))
            sent[run] = stop
        assert not send(bench, *reports).refusals
    for run, events in traces.items():
        best, bound, kept = math.inf, -math.inf, []
        for t, _, objective, dual in events[:31]:
            better, tighter = -math.inf < sign * objective < best, bound < sign * dual < math.inf
            best, bound = sign * objective if better else best, sign * dual if tighter else bound
            kept += [(t, objective if better else None, dual if tighter else None)] * (better or tighter)
        assert [(e["seconds"], e["objective"], e["bound"]) for e in exp.events(where=f"instance={run}").rows] == kept
        if best < math.inf:
            assert only(exp.sample(where=f"instance={run}"))["value"] == sign * best


def test_a_bad_report_is_refused_alone(bench, exp):
    event = (1, 1, 9, math.nan)
    response = send(
        bench,
        report(exp, "good", [event], end=1),
        report(exp, "gap", [event], first=3),
        report(exp, "headless", [event], start=False),
        report(exp, "short", [event], end=2),
        report(exp, "backwards", [event, (0.5, 2, 8, math.nan)], end=2),
        report(exp, "budget", [event], end=1, budget_seconds=-1),
    )
    assert len(response.refusals) == 5
    assert column(exp.runs(), "instance") == ["good"]


def test_serve_takes_over_from_an_embedded_server(own_store, serve):
    with incumbent.connect(own_store) as local:
        exp, embedded = record(local.experiment("e", sense="min"), {"s": [1]}), server_pid(own_store)
        server = serve()
        wait_for(lambda: not alive(embedded))
        with incumbent.connect(server.address, token=server.token("write")) as remote:
            record(remote.experiment("e"), {"s": [2]})
        assert column(exp.sample(), "value") == [1, 2]
    assert server_pid(own_store) == server.process.pid
    assert (own_store / "address.json").stat().st_mode & 0o77 == 0
    assert "already served" in server.local("serve", "--listen", "127.0.0.1:0", code=1).stderr


def test_a_token_is_needed_and_only_its_hash_is_stored(serve, own_store):
    server = serve()
    token = server.token("read")
    for wrong in (None, "inc_wrong"):
        with pytest.raises(incumbent.AccessError, match="INCUMBENT_TOKEN"):
            incumbent.connect(server.address, token=wrong)
    with (
        incumbent.connect(server.address, token=token) as bench,
        pytest.raises(incumbent.AccessError, match="needs write"),
    ):
        bench.experiment("e", sense="min")
    assert not any(token.encode() in path.read_bytes() for path in own_store.glob("*.*"))


def test_listening_beyond_loopback_needs_tls(project):
    assert "--behind-proxy" in project("serve", "--listen", "0.0.0.0:0", code=2).stderr


def test_an_embedded_server_ends_with_its_folder(own_store):
    incumbent.connect(own_store).close()
    pid = server_pid(own_store)
    own_store.rename(own_store.with_name("moved"))
    wait_for(lambda: not alive(pid))


def test_a_folder_that_is_open_on_another_host_is_refused(own_store):
    with incumbent.connect(own_store) as bench:
        folder = bench.channel.folder
    folder.write_address(folder.read_address()._replace(host="elsewhere"))
    with pytest.raises(incumbent.UnavailableError, match="open on the host elsewhere"):
        incumbent.connect(own_store)


def test_a_store_from_a_later_release_is_refused(own_store):
    incumbent.connect(own_store).close()
    stop_server(own_store)
    with duckdb.connect(own_store / "store.duckdb") as database:
        database.execute("UPDATE store SET format = 999")
    with pytest.raises(incumbent.UnavailableError, match="upgrade Incumbent"):
        incumbent.connect(own_store)
