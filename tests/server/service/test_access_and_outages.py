"""Access, outages and limits."""

import asyncio
import os
import re
import resource
import shutil
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from queue import SimpleQueue

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import faults
import incumbent
import mishaps
from incumbent_proto import limits, pb
from incumbent_proto.errors import UnavailableError
from incumbent_proto.messages import SERVICE
from incumbent_server.service.calls import Calls
from incumbent_server.service.web import Dashboard
from incumbent_server.store import Store, database
from support import ROOT, column, only, program, record, server_pid, stop_server, wait_for

TOO_WEAK = {
    **{method: {"read", "write"} for method in ("Delete", "CreateToken", "ListTokens", "RevokeToken")},
    **{method: {"read"} for method in ("Declare", "Record", "Import")},
}
"""The roles that may not call each method."""


def plain(server):
    return grpc.insecure_channel(f"127.0.0.1:{server.port}", [("grpc.enable_http_proxy", 0)])


def bearer(token):
    return [("authorization", f"Bearer {token}")] if token else []


def status_of(channel, path, token, data=b""):
    try:
        list(channel.unary_stream(path)(data, 30, bearer(token)))
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def fetch(url, token=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=dict(bearer(token)))) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_every_rpc_and_page_refuses_a_missing_revoked_or_weak_token(serve, tmp_path):
    server = serve("--web", "127.0.0.1:0")
    tokens = {role: server.token(role) for role in ("read", "write", "admin")}
    revoked = server.local("token", "create", "gone", "--role", "admin").stdout.strip()
    server.local("token", "revoke", "gone")
    assert "gone" not in server.local("token", "list").stdout
    with plain(server) as channel:
        for method in SERVICE.methods:
            path = f"/{SERVICE.full_name}/{method.name}"
            assert {status_of(channel, path, token) for token in (None, revoked)} == {"UNAUTHENTICATED"}, path
            denied = {role for role, token in tokens.items() if status_of(channel, path, token) == "PERMISSION_DENIED"}
            assert denied == TOO_WEAK.get(method.name, set()), path
        assert status_of(channel, f"/{SERVICE.full_name}/Undeclared", tokens["admin"]) == "PERMISSION_DENIED"
        assert (
            status_of(channel, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", None)
            == "UNAUTHENTICATED"
        )
        assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1

    calls = Calls()
    calls.store = Store(tmp_path / "routes.duckdb")
    paths = {route.path for route in Dashboard(calls).app().routes} - {"/login", "/logout", "/health"}
    assert len(paths) >= 6
    for path in paths:
        assert [fetch(server.web + path[1:], token)[0] for token in (None, revoked)] == [401, 401], path
        assert fetch(server.web + path[1:], tokens["read"])[0] in (200, 404), path


def test_operators_get_health_reflection_metrics_and_a_clean_stop(serve):
    server = serve("--web", "127.0.0.1:0")
    token = server.token("write")
    with incumbent.connect(server.address, token=token) as bench:
        assert only(record(bench.experiment("e", sense="min"), {"s": [1]}).runs(details=True))["token"].startswith(
            "write"
        )
    assert (fetch(server.web + "health"), server.local("health").stdout) == ((200, "ok\n"), "ok\n")
    assert all(
        line in fetch(server.web + "metrics", token)[1]
        for line in ("incumbent_events_total 1.0", "process_resident_memory")
    )

    class WithToken(grpc.StreamStreamClientInterceptor):
        def intercept_stream_stream(self, continuation, details, requests):
            return continuation(details._replace(metadata=bearer(token)), requests)

    with plain(server) as channel:
        assert (
            SERVICE.full_name
            in ProtoReflectionDescriptorDatabase(grpc.intercept_channel(channel, WithToken())).get_services()
        )
    server.process.terminate()
    assert server.process.wait() == 0
    server.local("health", code=1)


def test_tls(serve, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    server = serve("--certificate", certificate, "--key", key, "--web", "127.0.0.1:0")
    token = server.token()
    assert server.web.startswith("https://")
    for address in (server.address, server.address.replace("grpcs", "grpc")):
        with pytest.raises(incumbent.UnavailableError):
            incumbent.connect(address, token=token)
    monkeypatch.setenv("INCUMBENT_CA_FILE", str(certificate))
    with incumbent.connect(server.address, token=token) as bench:
        assert not bench.status().rows


def test_idle_streams_hold_up_neither_queries_nor_stopping(serve):
    server, idle = serve("--web", "127.0.0.1:0"), SimpleQueue()
    token = server.token()
    with plain(server) as channel:
        streams = [
            channel.stream_stream(f"/{SERVICE.full_name}/Record")(iter(idle.get, None), None, bearer(token))
            for _ in range(200)
        ]
        wait_for(lambda: "incumbent_recording_streams 200" in fetch(server.web + "metrics", token)[1])
        assert status_of(channel, f"/{SERVICE.full_name}/Status", token) == "OK"
        server.process.terminate()
        assert server.process.wait(10) == 0
        for _ in streams:
            idle.put(None)


def test_the_fault_campaign_in_short(tmp_path):
    assert faults.campaign(tmp_path, kills=3, writers=3)["acknowledged runs"] > 0


def test_the_campaign_of_mishaps_in_short(tmp_path):
    if subprocess.run([program("unshare"), "--map-root-user", "--mount", "--uts", "true"]).returncode:
        pytest.skip("this system gives users no mounts of their own")
    tallies = mishaps.campaign(tmp_path, rounds=1, writers=2)
    assert all(tally["arrived"] for tally in tallies.values())
    assert not any(tallies[name]["named"] for name in tallies if not name.startswith(("damaged", "restored")))


def test_an_outage_holds_results_in_the_journal_until_the_next_connection(serve, project):
    server = serve()
    project.environment |= {
        "INCUMBENT_STORE": server.address,
        "INCUMBENT_TOKEN": server.token(),
        "INCUMBENT_PATIENCE": "1",
    }
    project.script("""touch began; while [ ! -e away ]; do sleep 0.01; done; echo '{"objective": 1}'""", instances=5)
    with project.start("run", "experiment.toml") as runner:
        wait_for((project.folder / "began").exists)
        server.process.kill()
        project.write("away", "")
        assert runner.communicate()[1].count("results of 5 run(s) are not delivered") == 1
    assert runner.returncode == 1
    serve(port=server.port)
    assert "made 0 runs" in project.run().stderr
    assert len(project.rows()) == 5


def test_results_that_are_refused_only_for_their_token_stay_queued(serve):
    server = serve()
    bench = incumbent.connect(server.address, token=server.local("token", "create", "old").stdout.strip())
    exp = bench.experiment("e", sense="min")
    server.local("token", "revoke", "old")
    record(exp, {"s": [1]})
    with pytest.raises(incumbent.DeliveryError, match="revoked"):
        bench.close()
    with incumbent.connect(server.address, token=server.token()) as bench:
        assert column(bench.experiment("e").sample(), "value") == [1]


@pytest.mark.filterwarnings("ignore:a run was refused")
def test_what_was_set_aside_can_be_sent_again(own_store, project):
    bench = incumbent.connect(own_store)
    exp = bench.experiment("e", sense="min")
    exp.delete()
    record(exp, {"s": [1]})
    with pytest.raises(incumbent.DeliveryError, match="deliver --refused"):
        bench.close()
    project("deliver", "--refused", "--store", own_store, code=1)
    with incumbent.connect(own_store) as bench:
        exp = bench.experiment("e", sense="min")
        project("deliver", "--refused", "--store", own_store)
        assert column(exp.sample(), "value") == [1]
    assert not list(own_store.glob("journal/refused/*"))


def test_when_the_disk_is_full_results_wait_and_the_store_opens_afterwards(own_store):
    """A limit on the size of the server's files makes its writes fail as on a full disk."""

    def is_told_the_cause():
        with pytest.raises(incumbent.DeliveryError) as raised:
            bench.flush()
        return re.search("the store cannot.*File too large", str(raised.value))

    with incumbent.connect(own_store, patience=1) as bench:
        exp = record(bench.experiment("e", sense="min"), {"s": [1]})
        bench.flush(30)
        server = psutil.Process(server_pid(own_store))
        server.rlimit(resource.RLIMIT_FSIZE, (1 << 16, resource.RLIM_INFINITY))
        with exp.record("s", "long") as run:
            for n in range(300_000):
                run.report(-n / 7)
        wait_for(is_told_the_cause)  # A slow server may need more than one second to get as far as writing.
        server.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        bench.flush(30)
        stop_server(own_store)
        assert column(exp.runs(), "events") == [1, 300_000]
        assert only(exp.sql("SELECT count(*) AS n FROM events"))["n"] == 300_001


def test_a_journal_that_cannot_be_written_is_a_clear_error(exp, shared_store):
    script = f"""
import incumbent, resource
exp = incumbent.connect({str(shared_store)!r}).experiment({exp.name!r})
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    with exp.record("s", "i") as run:
        for n in range(99_999):
            run.report(-n)
except incumbent.DeliveryError as error:
    print(error)
"""
    assert "cannot write to the journal" in subprocess.check_output([sys.executable, "-c", script], text=True)
    assert only(exp.runs())["counted"] is False


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda exp: exp.record("s" * 1001, "i"), "1 to 1,000 characters"),
        (lambda exp: exp.record("s", "i").__enter__().report(1, solution="x" * limits.SOLUTION_BYTES), "the limit is"),
        (lambda exp: exp.summary(resamples=10**7), "--resamples must be <= 1000000"),
        (lambda exp: exp.curves(cuts=10**6), "1 to 1,000 points"),
        (lambda exp: exp.stream(10**9), "--n must be <="),
        (lambda exp: exp.summary(per_instance=True, resamples=10**6), "past the limit"),
        (
            lambda exp: exp.bench.channel.call("Render", pb.RenderRequest(arrow=bytes(limits.MESSAGE_BYTES))),
            "larger than max",
        ),
    ],
)
def test_limits_are_refused_clearly(own_store, call, message):
    with incumbent.connect(own_store) as bench:
        exp = record(bench.experiment("e", sense="min"), {"s": {f"i{k}": [1, 2, 3] for k in range(2500)}})
        with pytest.raises(incumbent.InputError, match=message):
            call(exp)


def test_one_tokens_queries_leave_room_for_anothers():
    async def main():
        calls, release = Calls(), threading.Event()
        hogs = [asyncio.ensure_future(calls.query("hog", release.wait)) for _ in range(50)]
        await asyncio.sleep(0)
        assert await asyncio.wait_for(calls.query("other", int), 20) == 0
        release.set()
        await asyncio.gather(*hogs)

    asyncio.run(main())


def test_a_store_migrates_forward_whole_or_not_at_all(tmp_path, monkeypatch):
    def format_after(*scripts):
        monkeypatch.setattr(database, "MIGRATIONS", [*current, *scripts])
        opened = database.Database(tmp_path / "store.duckdb")
        with opened.read() as session:
            found = session.rows("SELECT format FROM store")[0][0]
        opened.close()
        return found

    current, step = database.MIGRATIONS, "ALTER TABLE runs ADD COLUMN extra TEXT"
    assert format_after() == len(current)
    with pytest.raises(Exception, match="nonsense"):
        format_after(step, "SELECT nonsense")
    assert format_after(step) == len(current) + 1
    with pytest.raises(UnavailableError, match="upgrade"):
        format_after()


def test_a_client_in_another_language_needs_only_the_proto_file(serve, tmp_path):
    server, folder = serve(), shutil.copytree(ROOT / "examples/node-client", tmp_path / "node")
    subprocess.run(
        [program("npm"), "install", "--silent", "--no-audit", "--no-fund", "--no-update-notifier"],
        cwd=folder,
        check=True,
    )
    command = [
        program("node"),
        "client.js",
        f"127.0.0.1:{server.port}",
        ROOT / "proto/incumbent_proto/v1/incumbent.proto",
    ]
    environment = os.environ | {"INCUMBENT_TOKEN": server.token("write"), "no_proxy": "127.0.0.1"}
    assert subprocess.check_output(command, cwd=folder, env=environment, text=True).startswith("patient beats hasty")
