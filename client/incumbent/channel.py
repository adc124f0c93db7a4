"""Calls to a store's server, by method name, with errors of our own."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from incumbent import embedded
from incumbent_proto import errors, pb
from incumbent_proto.folder import Folder
from incumbent_proto.messages import SERVICE

if TYPE_CHECKING:
    import grpc

_ERRORS: dict[str, type[errors.Error]] = {
    **{
        kind.status: kind
        for kind in (errors.InputError, errors.NotFoundError, errors.ConflictError, errors.RefusedError)
    },
    "RESOURCE_EXHAUSTED": errors.InputError,
    **dict.fromkeys(("UNAUTHENTICATED", "PERMISSION_DENIED"), errors.AccessError),
    **dict.fromkeys(("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED"), errors.UnavailableError),
}
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+")


class Channel:
    def __init__(self, store: str, token: str | None) -> None:
        self.store, self._token = store, token
        self.folder = None if "://" in store else Folder(Path(store).expanduser().resolve())
        if not self.folder and not re.fullmatch(r"grpcs?://[^/\s]+:\d+/?", store):
            raise errors.InputError(f"a store is a folder, grpc://HOST:PORT or grpcs://HOST:PORT; not {store!r}")
        if token and not re.fullmatch(r"[!-~]+", token):
            raise errors.AccessError("the token has characters that no token has; copy it again")
        self._mutex = threading.Lock()
        self._open: tuple[tuple[int, str], grpc.Channel] | None = None

    def call(
        self, method: str, request: Message, timeout: float | None = None, gather: Callable[[Any], list[Any]] = list
    ) -> list[Any]:
        """Every response to the request. All calls can be repeated, so one that meets a closing server is."""
        for _ in range(3 if self.folder else 0):
            address = self._locate()
            try:
                return gather(self._call(*address, method, request, timeout))
            except (errors.UnavailableError, errors.AccessError):
                if self._locate() == address:
                    raise
        return gather(self._call(*self._locate(), method, request, timeout))

    def stream(self, method: str, requests: Iterable[Message]) -> list[Any]:
        """The same for requests that are made as they are sent. An error in making them is raised here."""
        failures: list[Exception] = []

        def guarded() -> Iterator[Message]:
            try:
                yield from requests
            except Exception as error:  # gRPC would log it, and raise one of its own.
                failures.append(error)

        try:
            return list(self._call(*self._locate(), method, guarded(), None))
        finally:
            if failures:
                raise failures[0] from None

    def parts(self, method: str, request: Message) -> Iterator[Any]:
        """The responses as they come, for those that need not fit in memory."""
        return self._call(*self._locate(), method, request, None)

    def close(self) -> None:
        with self._mutex:
            if self._open and self._open[0][0] == os.getpid():
                self._open[1].close()
            self._open = None

    def _locate(self) -> tuple[str, str | None]:
        if self.folder:
            address = embedded.join(self.folder)
            return f"127.0.0.1:{address.port}", address.token
        return self.store.partition("://")[2].rstrip("/"), self._token

    def _call(
        self, target: str, token: str | None, method: str, request: Message | Iterator[Message], timeout: float | None
    ) -> Iterator[Any]:
        import grpc

        # On the wire, any call's responses are a stream.
        output = getattr(pb, SERVICE.methods_by_name[method].output_type.name)
        channel: Any = self._connect(target)
        path = f"/{SERVICE.full_name}/{method}"
        metadata = (("authorization", f"Bearer {token}"),) if token else ()
        shape = channel.unary_stream if isinstance(request, Message) else channel.stream_stream
        try:
            yield from shape(path, methodcaller("SerializeToString"), output.FromString)(request, timeout, metadata)
        except grpc.RpcError as error:
            kind, detail = _ERRORS.get(error.code().name, errors.Error), error.details() or error.code().name
            if kind is errors.UnavailableError and not detail.startswith("the store"):
                detail = f"cannot reach {self.store} ({detail.rpartition(': ')[2]}); is its server running?"
            raise kind(detail) from None

    def _connect(self, target: str) -> "grpc.Channel":
        import grpc

        with self._mutex:
            if not self._open or self._open[0] != (os.getpid(), target):
                options = [
                    ("grpc.max_receive_message_length", -1),
                    ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(target))),
                    ("grpc.use_local_subchannel_pool", 1),
                    ("grpc.keepalive_time_ms", 300_000),  # Notices a connection that has died in silence.
                    ("grpc.initial_reconnect_backoff_ms", 100),
                    ("grpc.max_reconnect_backoff_ms", 2000),
                ]
                secure = self.store.startswith("grpcs://")
                self._open = (
                    (os.getpid(), target),
                    grpc.secure_channel(target, grpc.ssl_channel_credentials(_trusted()), options)
                    if secure
                    else grpc.insecure_channel(target, options),
                )
            return self._open[1]


def _trusted() -> bytes | None:
    """The certificates to trust, where they are not the system's."""
    try:
        return Path(file).read_bytes() if (file := os.environ.get("INCUMBENT_CA_FILE")) else None
    except OSError as error:
        raise errors.InputError(f"INCUMBENT_CA_FILE: {error}") from None
