import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest

import incumbent
from incumbent_proto import pb
from support import column, only, record, wait_for


@contextmanager
def proxy(target):
    """Passes calls on, or answers with the status that `state["fault"]` names, as gRPC reads a proxy's HTTP errors."""
    state = {"fault": None, "faulted": 0}

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            def forward(requests, context):
                if fault := state["fault"]:
                    state["faulted"] += 1
                    if fault == "OK":
                        return
                    context.abort(grpc.StatusCode[fault], "Received http2 header with a status")
                metadata = [pair for pair in details.invocation_metadata if pair[0] == "authorization"]
                try:
                    yield from channel.stream_stream(details.method)(requests, metadata=metadata)
                except grpc.RpcError as error:
                    context.set_trailing_metadata(error.trailing_metadata())
                    context.abort(error.code(), error.details())

            return grpc.stream_stream_rpc_method_handler(forward)

    server = grpc.server(ThreadPoolExecutor(4), [Handler()])
    with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        yield f"grpc://127.0.0.1:{port}", state
        server.stop(0)


def test_what_a_proxy_answers_is_never_a_refusal(serve):
    server = serve()
    faults = ["UNIMPLEMENTED", "INTERNAL", "UNKNOWN", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "OK"]
    with (
        proxy(f"127.0.0.1:{server.port}") as (address, state),
        incumbent.connect(address, token=server.token()) as bench,
        ThreadPoolExecutor() as pool,
    ):
        exp = bench.experiment("e", sense="min")
        for fault in faults:
            state.update(fault=fault, faulted=0)
            asked = pool.submit(record(exp, {fault: [1]}).status)
            wait_for(lambda: state["faulted"] > 5)
            state["fault"] = None
            assert fault in column(asked.result(), "solver")
        state.update(fault="UNKNOWN", faulted=0)
        asked = pool.submit(exp.status)
        wait_for(lambda: state["faulted"] > 1)
        state["fault"] = None
        assert len(asked.result().rows) == len(faults)


@pytest.mark.parametrize("served", [False, True])
def test_a_query_to_a_frozen_server_ends_with_an_error(serve, own_store, served, tmp_path):
    server = serve()
    with incumbent.connect(server.address if served else own_store, token=server.token(), patience=1) as bench:
        exp = record(bench.experiment("e", sense="min"), {"s": [1]})
        bench.flush(30)
        exp.status()
        server.process.send_signal(signal.SIGSTOP)
        try:
            for ask in (exp.summary, lambda: exp.export(tmp_path / "out")):
                with pytest.raises(incumbent.UnavailableError, match="has not answered for 1 s"):
                    ask()
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert only(exp.sample())["value"] == 1


def test_a_call_may_outlast_patience_while_the_server_lives(own_store):
    def slowly():
        time.sleep(2.5)
        yield pb.RecordRequest()

    incumbent.connect(own_store).close()
    with incumbent.connect(own_store, patience=1) as bench:
        assert len(bench.channel.stream("Record", slowly())) == 1
