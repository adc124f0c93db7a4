"""Calls to a store's server, by method name, with errors of our own."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from incumbent.connection.embedded import Embedded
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
}
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+")
_PAUSE = 0.2
PATIENCE = 30.0


class Channel:
    def __init__(self, store: str, token: str | None, patience: float = PATIENCE) -> None:
        self.store, self._token, self.patience = store, token, patience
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
        self._open: tuple[tuple[int, str], grpc.Channel] | None = None
        self._has_answered = False

    def call(
        self, method: str, request: Message, timeout: float | None = None, gather: Callable[[Any], list[Any]] = list
    ) -> list[Any]:
        """Every response to the request. Without a `timeout`, it may take as long as the server shows signs of life.

        All calls can be repeated. So one is if it meets a folder's server that is closing, and, for up to `patience`
        seconds, if a store that has answered before cannot be reached.
        """
        deadline, changes = time.monotonic() + self.patience, 0
        while True:
            address = self._locate()
            try:
                return gather(self._call(*address, method, request, timeout))
            except (errors.UnavailableError, errors.AccessError) as error:
                if self.folder:
                    changes += 1
                    if changes > 3 or self._locate() == address:
                        raise
                    continue
                may_pass = self._has_answered and not error.from_store and isinstance(error, errors.UnavailableError)
                if not may_pass or timeout or time.monotonic() > deadline:
                    raise
                time.sleep(_PAUSE)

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
        if self._embedded:
            self._embedded.close()

    def _locate(self) -> tuple[str, str | None]:
        if self._embedded:
            address = self._embedded.address()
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
        call = shape(path, methodcaller("SerializeToString"), output.FromString)(request, timeout, metadata)
        over, is_empty = threading.Event(), True
        if timeout is None:
            threading.Thread(target=self._cancel_if_silent, args=(channel, call, over), daemon=True).start()
        try:
            for response in call:
                self._has_answered, is_empty = True, False
                yield response
        except grpc.RpcError as error:
            raise self._explain(error, timeout or self.patience) from None
        finally:
            over.set()
            call.cancel()
        if is_empty:
            raise errors.UnavailableError(f"{self.store} gave an empty answer; is it the address of a store?")

    def _cancel_if_silent(self, channel: Any, call: Any, over: threading.Event) -> None:
        """A busy server still answers a health check, and a frozen one does not."""
        import grpc

        with suppress(ValueError):  # The channel has been closed.
            while not over.wait(self.patience / 10):
                try:
                    channel.unary_unary("/grpc.health.v1.Health/Check")(b"", self.patience)
                except grpc.RpcError as error:
                    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                        call.cancel()

    def _explain(self, error: "grpc.RpcError", waited: float) -> errors.Error:
        """Only the store's own server can refuse. A proxy's 404 or 500 says that the store was not reached."""
        code, detail = error.code().name, error.details() or error.code().name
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
