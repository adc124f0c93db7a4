"""The gRPC service. It only translates, and checks permissions."""

import asyncio
import logging
import os
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from incumbent_proto import pb
from incumbent_proto.errors import ERROR_MARK, AccessError, Error, InputError, UnavailableError
from incumbent_proto.events import EVENT
from incumbent_proto.messages import SERVICE, flatten
from incumbent_proto.text import count
from incumbent_server.present import asking, formats, report_files
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.queries import catalogue
from incumbent_server.service import metrics, transfer
from incumbent_server.service.calls import Calls
from incumbent_server.service.transfer import PART_BYTES

log = logging.getLogger("incumbent")
Context = grpc.aio.ServicerContext[Any, Any]
Rendered = tuple[pb.Head, bytes]
_AHEAD_BYTES = 20 << 20
_STALL_SECONDS = 300
"""An export holds a transaction, which keeps the database from tidying up."""
_OWN_ERROR = ((ERROR_MARK, "1"),)
_SERVER = os.urandom(8).hex()


class Service:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._store = calls.store
        self._health = health.aio.HealthServicer()

    async def attach(self, server: grpc.aio.Server) -> None:
        store = self._store
        unary: dict[str, Callable[[Any, str], Any]] = {
            "Open": lambda request, _: store.open(request),
            "Declare": self._declare,
            "Delete": partial(asking.delete, store),
            "CreateToken": lambda request, _: self._create_token(request),
            "RevokeToken": lambda request, _: self._revoke(request.name),
        }
        answering: dict[str, Callable[[Any], Rendered]] = {
            "Render": formats.again,
            "Report": partial(report_files.write, store),
            "ListTokens": self._list_tokens,
            **dict.fromkeys(catalogue.QUERIES, self._query),
        }
        handlers: dict[str, Any] = {
            **{name: partial(self._unary, name, function) for name, function in unary.items()},
            **{name: partial(self._answer, name, function) for name, function in answering.items()},
            "Record": self._record,
            "Import": self._import,
            "Export": self._export,
        }
        methods = {method.name: _method_handler(method, handlers[method.name]) for method in SERVICE.methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE.full_name, methods)])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        await self._health.set(SERVICE.full_name, "SERVING")
        reflection.enable_server_reflection([SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server)

    async def drain(self) -> None:
        await self._health.enter_graceful_shutdown()

    def _query(self, request: Any) -> Rendered:
        return formats.answer(asking.ask(self._store, request), request.format)

    def _declare(self, request: pb.DeclareRequest, _: str) -> pb.DeclareResponse:
        catalogue.check_defaults(flatten(request.analysis))
        return self._store.declare(request)

    def _create_token(self, request: pb.CreateTokenRequest) -> pb.CreateTokenResponse:
        return pb.CreateTokenResponse(token=self._store.tokens.create(request.name, request.role))

    def _revoke(self, name: str) -> pb.RevokeTokenResponse:
        self._store.tokens.revoke(name)
        return pb.RevokeTokenResponse()

    def _list_tokens(self, request: pb.ListTokensRequest) -> Rendered:
        table = self._store.tokens.listed()
        return formats.answer(WordedAnswer(f"the store has {count(len(table), 'token')}", table), request.format)

    async def _unary(self, method: str, function: Callable[[Any, str], Any], data: bytes, context: Context) -> Any:
        async with self._call(method, context) as token:
            request = _parse(method, data)
            response = await asyncio.to_thread(function, request, token)
            if "Token" in method or (method == "Delete" and request.HasField("confirm")):
                log.info("%s of %r by %r", method, getattr(request, "name", None) or request.experiment, token)
            return response

    async def _answer(
        self, method: str, function: Callable[[Any], Rendered], data: bytes, context: Context
    ) -> AsyncIterator[pb.Answer]:
        async with self._call(method, context) as token:
            head, rendered = await self._calls.query(token, function, _parse(method, data))
            yield pb.Answer(head=head, data=rendered[:PART_BYTES])
            for start in range(PART_BYTES, len(rendered), PART_BYTES):
                yield pb.Answer(data=rendered[start : start + PART_BYTES])

    async def _record(self, batches: AsyncIterator[bytes], context: Context) -> AsyncIterator[pb.RecordResponse]:
        """Each group of batches is a call of its own: a stream can outlive its token, and an idle one is no work."""
        metrics.streams["Record"] += 1
        try:
            async with aclosing(_read_ahead(batches)) as groups:
                async for group in groups:
                    async with self._call("Record", context) as token:
                        pending = []
                        try:
                            while group:
                                pending.append(self._submit(group.popleft(), token))
                        finally:  # The batches before a malformed one are acknowledged.
                            for future in pending:
                                yield _acknowledge(await asyncio.wrap_future(future), token)
        finally:
            metrics.streams["Record"] -= 1

    def _submit(self, data: bytes, token: str) -> Future[pb.RecordResponse]:
        batch = _parse("Record", data)
        metrics.totals.update(batches=1, events=sum(len(report.events) for report in batch.reports) // EVENT.size)
        return self._store.record(batch, len(data), token)

    async def _import(self, requests: AsyncIterator[bytes], context: Context) -> pb.ImportResponse:
        async with self._call("Import", context):
            with transfer.Spool(self._store) as spool:
                async for data in requests:
                    request = _parse("Import", data)
                    spool.add(request)
                    if request.HasField("commit"):
                        # The token may have been revoked while the import was on its way.
                        token = self._calls.authorise("Import", _token(context.invocation_metadata())).name
                        return await asyncio.to_thread(spool.commit, request, token)
            raise InputError("the import ended without its last message, so nothing was stored")

    async def _export(self, data: bytes, context: Context) -> None:
        async with self._call("Export", context) as token:
            parts = transfer.export(self._store, _parse("Export", data))
            while part := await self._calls.query(token, next, parts, None):
                try:
                    await asyncio.wait_for(context.write(part), _STALL_SECONDS)
                except TimeoutError:
                    parts.close()
                    raise UnavailableError(f"the export was not read for {_STALL_SECONDS} s, so it ends") from None

    @asynccontextmanager
    async def _call(self, method: str, context: Context) -> AsyncIterator[str]:
        """Yields the name of the caller's token, and turns errors into statuses."""
        began = time.monotonic()
        status, text = "OK", ""
        try:
            with self._calls.at_work():
                yield self._calls.authorise(method, _token(context.invocation_metadata())).name
        except Error as error:
            status, text = error.status, str(error)
        except (MemoryError, OSError) as error:
            cause = "it is out of memory" if isinstance(error, MemoryError) else error.strerror or str(error)
            status, text = UnavailableError.status, f"the store cannot do this now: {cause}"
        except Exception as error:
            log.exception("%s failed", method)
            status, text = "INTERNAL", f"the server failed, and has logged why: {error!r:.300}"
        metrics.calls[method, status] += 1
        metrics.seconds[method] += time.monotonic() - began
        if status == UnavailableError.status:
            log.error("%s: %s", method, text)
        if status != "OK":
            # The text travels in a header, whose size is limited.
            text = text.encode(errors="replace")[:2000].decode(errors="ignore")
            await context.abort(grpc.StatusCode[status], text, _OWN_ERROR)


class Guard(grpc.aio.ServerInterceptor):
    """Refuses a call before its request is read."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any) -> Any:
        method = handler_call_details.method.rpartition("/")[2][:100]
        try:
            self._calls.authorise(method, _token(handler_call_details.invocation_metadata))
        except AccessError as error:
            status, text = error.status, str(error)
            metrics.calls["refused", status] += 1

            async def refuse(_: object, context: Context) -> None:
                await context.abort(grpc.StatusCode[status], text, _OWN_ERROR)

            return grpc.stream_stream_rpc_method_handler(refuse)
        return await continuation(handler_call_details)


def _method_handler(method: Any, handler: Callable[..., Any]) -> Any:
    """The handler gets its request as bytes and parses it itself, so that a malformed one gets a clear error."""
    requests = "stream" if method.client_streaming else "unary"
    responses = "stream" if method.server_streaming else "unary"
    make = getattr(grpc, f"{requests}_{responses}_rpc_method_handler")
    return make(handler, response_serializer=getattr(pb, method.output_type.name).SerializeToString)


async def _read_ahead(messages: AsyncIterator[bytes]) -> AsyncGenerator[deque[bytes]]:
    """Yield what has arrived since the last group was taken, so that a fast sender's batches share a commit."""
    arrived: deque[bytes] = deque()
    size = 0
    filled, taken = asyncio.Event(), asyncio.Event()

    async def read() -> None:
        nonlocal size
        async for data in messages:
            arrived.append(data)
            filled.set()
            size += len(data) + 1024  # Even an empty message takes memory.
            if size > _AHEAD_BYTES:
                taken.clear()
                await taken.wait()

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: filled.set())
    try:
        while arrived or not reader.done():
            if not arrived:
                filled.clear()
                await filled.wait()
                continue
            group, arrived = arrived, deque()
            size = 0
            taken.set()
            yield group
        reader.result()
    finally:
        reader.cancel()


def _acknowledge(response: pb.RecordResponse, token: str) -> pb.RecordResponse:
    """Name this server in the response, and count and log its refusals."""
    response.server = _SERVER
    metrics.totals.update(refused_runs=len(response.refusals))
    if response.refusals:
        log.warning("refused %d run(s) from %r: %r", len(response.refusals), token, response.refusals[0].text)
    return response


def _token(metadata: Any) -> str:
    return next((str(value).partition(" ")[2] for key, value in metadata or () if key == "authorization"), "")


def _parse(method: str, data: bytes) -> Any:
    kind = SERVICE.methods_by_name[method].input_type.name
    try:
        return getattr(pb, kind).FromString(data)
    except DecodeError:
        raise InputError(f"the request is no {kind}") from None
