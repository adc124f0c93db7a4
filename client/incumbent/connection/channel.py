"""Calls to a store's server, by method name, with errors of our own."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from google.protobuf.message import Message

from incumbent.connection.embedded import Embedded
from incumbent_proto import errors, pb
from incumbent_proto.folder import Folder
from incumbent_proto.messages import SERVICE

if TYPE_CHECKING:
    import grpc

_ERRORS: dict[str, type[errors.Error]] = {
    errors.InputError.status: errors.InputError,
    errors.NotFoundError.status: errors.NotFoundError,
    errors.ConflictError.status: errors.ConflictError,
    errors.RefusedError.status: errors.RefusedError,
    errors.AccessError.status: errors.AccessError,
    "RESOURCE_EXHAUSTED": errors.InputError,
    "UNAUTHENTICATED": errors.AccessError,
}
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+")
_PAUSE = 0.2
_SERVER_CHANGES = 3
"""How often one call follows a folder to a new server."""
PATIENCE = 30.0


class _Endpoint(NamedTuple):
    target: str
    """HOST:PORT."""
    token: str | None


class _Connection(NamedTuple):
    pid: int
    """The process that opened it. A forked child must neither use it nor close it."""
    target: str
    channel: grpc.Channel


class Channel:
    """The way to one store, which is a folder or an address. Threads and forked children may share it."""

    def __init__(self, store: str, token: str | None, patience: float = PATIENCE) -> None:
        self.store = store
        self.patience = patience
        self._token = token
        self.folder = None if "://" in store else Folder(Path(store).expanduser().resolve())
        if not self.folder and "@" in store:
            raise errors.InputError("a store's address holds no user or token; put the token in INCUMBENT_TOKEN")
        if not self.folder and not re.fullmatch(r"grpcs?://[^/\s]+:\d+/?", store):
            raise errors.InputError(f"a store is a folder, grpc://HOST:PORT or grpcs://HOST:PORT; not {store!r}")
        if token and not re.fullmatch(r"[!-~]+", token):
            raise errors.AccessError("the token has characters that no token has; copy it again")
        self.name = str(self.folder.path) if self.folder else store.rstrip("/")
        """The store, as it can be named from any working directory."""
        self._embedded = Embedded(self.folder) if self.folder else None
        self._mutex = threading.Lock()
        self._connection: _Connection | None = None
        self._has_answered = False

    def call(
        self, method: str, request: Message, timeout: float | None = None, gather: Callable[[Any], list[Any]] = list
    ) -> list[Any]:
        """Every response to the request. Without a `timeout`, it may take as long as the server shows signs of life.

        `gather` turns the responses into the result as they come.

        Any call can safely be repeated. It is repeated if it meets a folder's server that is closing, and, for up to
        `patience` seconds, if a served store that has answered before cannot be reached.
        """
        deadline = time.monotonic() + self.patience
        server_changes = 0
        while True:
            endpoint = self._locate()
            try:
                return gather(self._call(endpoint, method, request, timeout))
            except (errors.UnavailableError, errors.AccessError) as error:
                if self.folder:
                    server_changes += 1
                    if server_changes > _SERVER_CHANGES or self._locate() == endpoint:
                        raise
                    continue
                is_outage = self._has_answered and not error.from_store and isinstance(error, errors.UnavailableError)
                if not is_outage or timeout or time.monotonic() > deadline:
                    raise
                time.sleep(_PAUSE)

    def stream(self, method: str, requests: Iterable[Message]) -> list[Any]:
        """Every response to requests that are made as they are sent. An error in making them is raised here."""
        failures: list[Exception] = []

        def guarded() -> Iterator[Message]:
            try:
                yield from requests
            except Exception as error:  # gRPC would log it, and raise one of its own.
                failures.append(error)

        try:
            return list(self._call(self._locate(), method, guarded(), None))
        finally:
            if failures:
                raise failures[0] from None

    def parts(self, method: str, request: Message) -> Iterator[Any]:
        """The responses as they come, for those that need not fit in memory."""
        return self._call(self._locate(), method, request, None)

    def close(self) -> None:
        with self._mutex:
            if self._connection and self._connection.pid == os.getpid():
                self._connection.channel.close()
            self._connection = None
        if self._embedded:
            self._embedded.close()

    def _locate(self) -> _Endpoint:
        if self._embedded:
            address = self._embedded.address()
            return _Endpoint(f"127.0.0.1:{address.port}", address.token)
        return _Endpoint(self.store.partition("://")[2].rstrip("/"), self._token)

    def _call(
        self, endpoint: _Endpoint, method: str, request: Message | Iterator[Message], timeout: float | None
    ) -> Iterator[Any]:
        import grpc

        response_type = getattr(pb, SERVICE.methods_by_name[method].output_type.name)
        channel: Any = self._connect(endpoint.target)
        # On the wire, a single response is a stream of one.
        make_stub = channel.unary_stream if isinstance(request, Message) else channel.stream_stream
        stub = make_stub(f"/{SERVICE.full_name}/{method}", methodcaller("SerializeToString"), response_type.FromString)
        metadata = (("authorization", f"Bearer {endpoint.token}"),) if endpoint.token else ()
        call = stub(request, timeout, metadata)
        over = threading.Event()
        is_empty = True
        if timeout is None:
            threading.Thread(target=self._cancel_if_silent, args=(channel, call, over), daemon=True).start()
        try:
            for response in call:
                self._has_answered = True
                is_empty = False
                yield response
        except grpc.RpcError as error:
            raise self._explain(error, timeout or self.patience) from None
        finally:
            over.set()
            call.cancel()
        if is_empty:
            raise errors.UnavailableError(f"{self.store} gave an empty answer; is it the address of a store?")

    def _cancel_if_silent(self, channel: Any, call: Any, over: threading.Event) -> None:
        """Cancel the call if the server freezes. A busy one still answers a health check, and a frozen one does not."""
        import grpc

        with suppress(ValueError):  # The channel has been closed.
            while not over.wait(self.patience / 10):
                try:
                    channel.unary_unary("/grpc.health.v1.Health/Check")(b"", self.patience)
                except grpc.RpcError as error:
                    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                        call.cancel()

    def _explain(self, error: grpc.RpcError, waited: float) -> errors.Error:
        """Our error for one of gRPC's. A proxy's 404 or 500 is no refusal, but says that the store was not reached."""
        code = error.code().name
        detail = error.details() or code
        metadata: Any = error.trailing_metadata()
        from_store = errors.ERROR_MARK in dict(metadata or ())
        explained: errors.Error
        if code in _ERRORS:
            explained = _ERRORS[code](detail)
        elif from_store:
            explained = errors.UnavailableError(detail) if code == "UNAVAILABLE" else errors.Error(detail)
        elif code in ("DEADLINE_EXCEEDED", "CANCELLED"):
            explained = errors.UnavailableError(f"the server of {self.store} has not answered for {waited:.3g} s")
        else:
            cause = detail.rpartition(": ")[2] if code == "UNAVAILABLE" else detail
            explained = errors.UnavailableError(f"cannot reach {self.store} ({cause}); is its server running?")
        explained.from_store = from_store
        return explained

    def _connect(self, target: str) -> grpc.Channel:
        with self._mutex:
            connection = self._connection
            if connection is None or connection.pid != os.getpid() or connection.target != target:
                channel = _open_channel(target, secure=self.store.startswith("grpcs://"))
                connection = self._connection = _Connection(os.getpid(), target, channel)
            return connection.channel


def _open_channel(target: str, *, secure: bool) -> grpc.Channel:
    import grpc

    options = [
        ("grpc.max_receive_message_length", -1),
        ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(target))),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.keepalive_time_ms", 300_000),  # This notices a connection that has died in silence.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 2000),
    ]
    if secure:
        return grpc.secure_channel(target, grpc.ssl_channel_credentials(_trusted_certificates()), options)
    return grpc.insecure_channel(target, options)


def _trusted_certificates() -> bytes | None:
    """The certificates that INCUMBENT_CA_FILE names, or None to trust the system's."""
    file = os.environ.get("INCUMBENT_CA_FILE")
    if not file:
        return None
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise errors.InputError(f"INCUMBENT_CA_FILE: {error}") from None
