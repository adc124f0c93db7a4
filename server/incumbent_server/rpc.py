"""The gRPC service. It only translates, and checks permissions."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from incumbent_proto import pb
from incumbent_proto.errors import AccessError, Error, InputError, UnavailableError
from incumbent_proto.messages import SERVICE
from incumbent_server import analysis, render, transfer
from incumbent_server.analysis.deletion import delete
from incumbent_server.store import Store
from incumbent_server.store.tokens import ROLES, Holder

log = logging.getLogger("incumbent")
Context = grpc.aio.ServicerContext[Any, Any]
_PART_BYTES = 1 << 20

NEEDED_ROLE = {
    **dict.fromkeys(("Open", "Render", "Export", "ServerReflectionInfo", *analysis.QUERIES), "read"),
    **dict.fromkeys(("Declare", "Record", "Import"), "write"),
    **dict.fromkeys(("Delete", "CreateToken"), "admin"),
}
"""A method that is not listed here is closed to everyone."""


class Service:
    store: Store

    def __init__(self, owner_token: str) -> None:
        self.owner_token = owner_token
        self.guard = _Guard(self.authorise)
        self._health = health.aio.HealthServicer()
        self._readers = ThreadPoolExecutor(max(2, min(os.cpu_count() or 2, 8)), "query")
        self._calls, self._last_call = 0, time.monotonic()

    async def attach(self, server: grpc.aio.Server, store: Store) -> None:
        self.store = store
        store.tokens.admit(self.owner_token, Holder("owner", "admin"))
        handlers = {
            "Open": self._unary(store.open),
            "Declare": self._unary(self._declare),
            "Record": self._record,
            "Import": self._import,
            "Export": self._export,
            "Delete": self._delete,
            "Render": partial(self._answer, render.again),
            "CreateToken": self._unary(lambda r: pb.CreateTokenResponse(token=store.tokens.create(r.name, r.role))),
            **dict.fromkeys(analysis.QUERIES, partial(self._answer, self._query)),
        }
        kinds = {False: "unary", True: "stream"}
        methods = {
            method.name: getattr(
                grpc, f"{kinds[method.client_streaming]}_{kinds[method.server_streaming]}_rpc_method_handler"
            )(
                handlers[method.name],
                getattr(pb, method.input_type.name).FromString,
                getattr(pb, method.output_type.name).SerializeToString,
            )
            for method in SERVICE.methods
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE.full_name, methods)])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        await self._health.set(SERVICE.full_name, "SERVING")
        reflection.enable_server_reflection([SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server)

    async def drain(self) -> None:
        await self._health.enter_graceful_shutdown()

    def idle_seconds(self) -> float:
        return 0 if self._calls else time.monotonic() - self._last_call

    def authorise(self, method: str, metadata: Any) -> Holder:
        header = dict(tuple(item) for item in metadata or ()).get("authorization", "")
        holder = self.store.tokens.holder(header.partition(" ")[2])
        if holder is None:
            cause = "the token is unknown or revoked" if header else "the store needs a token"
            raise _UnknownTokenError(f"{cause}; set INCUMBENT_TOKEN to one from `incumbent token create`")
        needed = NEEDED_ROLE.get(method)
        if needed is None or ROLES.index(holder.role) < ROLES.index(needed):
            raise AccessError(f"the token {holder.name!r} has the role {holder.role}, and {method} needs {needed}")
        return holder

    def _declare(self, request: pb.DeclareRequest) -> pb.DeclareResponse:
        analysis.check_defaults(request.analysis)
        return self.store.declare(request)

    def _query(self, request: Any) -> tuple[pb.Head, bytes]:
        return render.answer(analysis.ask(self.store, request), request.format)

    def _unary(self, function: Callable[[Any], Any]) -> Callable[[Any, Context], Awaitable[Any]]:
        async def handle(request: Any, context: Context) -> Any:
            async with self._call(context):
                return await asyncio.to_thread(function, request)

        return handle

    async def _answer(
        self, function: Callable[[Any], tuple[pb.Head, bytes]], request: Any, context: Context
    ) -> AsyncIterator[pb.Answer]:
        async with self._call(context):
            head, data = await asyncio.wrap_future(self._readers.submit(function, request))
            for part in _parts(head, data):
                yield part

    async def _record(
        self, batches: AsyncIterator[pb.RecordRequest], context: Context
    ) -> AsyncIterator[pb.RecordResponse]:
        async with self._call(context):
            async for batch in batches:
                # A stream can outlive its token.
                holder = self.authorise("Record", context.invocation_metadata())
                yield await asyncio.wrap_future(self.store.record(batch, holder.name))

    async def _import(self, requests: AsyncIterator[pb.ImportRequest], context: Context) -> pb.ImportResponse:
        async with self._call(context):
            with transfer.Spool(self.store) as spool:
                async for request in requests:
                    spool.add(request)
                    if request.HasField("commit"):
                        holder = self.authorise("Import", context.invocation_metadata())
                        return await asyncio.to_thread(spool.commit, request, holder.name)
            raise InputError("the import ended without its last message, so nothing was stored")

    async def _export(self, request: pb.ExportRequest, context: Context) -> AsyncIterator[pb.FilePart]:
        async with self._call(context):
            with self.store.scratch() as folder:
                files = await asyncio.wrap_future(self._readers.submit(transfer.export, self.store, request, folder))
                for experiment, path in files:
                    with path.open("rb") as file:
                        for data in iter(partial(file.read, _PART_BYTES), b""):
                            yield pb.FilePart(experiment=experiment, name=path.name, data=data)

    async def _delete(self, request: pb.DeleteRequest, context: Context) -> pb.DeleteResponse:
        async with self._call(context):
            holder = self.authorise("Delete", context.invocation_metadata())
            return await asyncio.to_thread(delete, self.store, request, holder.name)

    @asynccontextmanager
    async def _call(self, context: Context) -> AsyncIterator[None]:
        self._calls += 1
        try:
            yield
        except Error as error:
            await context.abort(grpc.StatusCode[error.status], str(error)[:2000])
        except (MemoryError, OSError) as error:
            await context.abort(grpc.StatusCode[UnavailableError.status], f"the store cannot do this now: {error!r}")
        except Exception as error:
            log.exception("a call failed")
            await context.abort(grpc.StatusCode.INTERNAL, f"the server failed, and has logged why: {error!r:.300}")
        finally:
            self._calls, self._last_call = self._calls - 1, time.monotonic()


class _UnknownTokenError(AccessError):
    status = "UNAUTHENTICATED"


class _Guard(grpc.aio.ServerInterceptor):
    """Refuses a call before its request is read."""

    def __init__(self, authorise: Callable[[str, Any], Holder]) -> None:
        self._authorise = authorise

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        service, _, method = handler_call_details.method.rpartition("/")
        try:
            if service != f"/{health.SERVICE_NAME}":
                self._authorise(method, handler_call_details.invocation_metadata)
        except AccessError as error:
            status, text = grpc.StatusCode[error.status], str(error)

            async def refuse(_: object, context: Context) -> None:
                await context.abort(status, text)

            return grpc.stream_stream_rpc_method_handler(refuse)
        return await continuation(handler_call_details)


def _parts(head: pb.Head, data: bytes) -> Iterator[pb.Answer]:
    yield pb.Answer(head=head, data=data[:_PART_BYTES])
    for start in range(_PART_BYTES, len(data), _PART_BYTES):
        yield pb.Answer(data=data[start : start + _PART_BYTES])
