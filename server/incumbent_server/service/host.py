"""The life of the server process: taking the folder, listening, and leaving."""

import asyncio
import gc
import json
import logging
import os
import platform
import re
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import grpc

from incumbent_proto import limits
from incumbent_proto.errors import Error, InputError, UnavailableError
from incumbent_proto.folder import Address, Folder
from incumbent_proto.locks import Lock
from incumbent_proto.text import for_terminal, new_token
from incumbent_server.service.calls import Calls
from incumbent_server.service.rpc import Guard, Service
from incumbent_server.store import Store
from incumbent_server.store.tokens import Holder

log = logging.getLogger("incumbent")
_IDLE_SECONDS = 30
_DRAIN_SECONDS = 20
_GRPC_OPTIONS = [
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.server.max_pending_requests", 10_000),
    ("grpc.server.max_pending_requests_hard_limit", 20_000),
]


class HostOptions(NamedTuple):
    folder: Path
    listen: str | None
    web: str | None
    sign_in: bool
    """Print a link that signs in to the dashboard for as long as this server lives."""
    certificate: Path | None
    key: Path | None
    behind_proxy: bool
    read_only: bool
    """Write nothing to the folder, print the address, and end once standard input is closed."""


class _Site(NamedTuple):
    """The web server of the dashboard, and the task that runs it."""

    server: Any
    serving: asyncio.Task[None]


def main(options: HostOptions) -> NoReturn:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    os.umask(0o077)
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # Every client holds a connection, and the usual limit is 1,024 files.
            _, highest = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (highest, highest))
    try:
        asyncio.run(_serve(options))
    except (Error, OSError) as error:
        cause = for_terminal(str(error))
        with suppress(OSError):
            if options.listen is None:
                print(cause, flush=True)  # For the client that is starting it.
            print(f"error: {cause}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
    sys.exit(0)


async def _serve(options: HostOptions) -> NoReturn:
    host = _Host(options)
    await host.start()
    await host.wait_for_end()
    await host.stop()
    os._exit(0)  # A query whose caller has gone may still be at work.


class _Host:
    """A server with a public address runs until it is stopped. An embedded one also ends when it is idle."""

    def __init__(self, options: HostOptions) -> None:
        """Bind every port first, so that a bad address fails before the folder is touched."""
        self._options = options
        self._folder = Folder(options.folder)
        self._calls = Calls()
        self._server = grpc.aio.server(interceptors=[Guard(self._calls)], options=_GRPC_OPTIONS)
        self._public_address = _listen(self._server, options)
        self._web_socket = _bind(options) if options.web else None
        self._address = Address(
            host=platform.node(),
            pid=os.getpid(),
            port=self._server.add_insecure_port("127.0.0.1:0"),
            token=new_token(),
            embedded=not self._public_address,
        )
        self._lock: Lock | None = None
        """The lock of the folder's only server. One that only reads has none."""
        self._site: _Site | None = None
        self._must_stop = asyncio.Event()

    async def start(self) -> None:
        await self._open_store()
        if self._web_socket:
            self._site = _start_web(self._calls, self._web_socket, self._options)
        gc.freeze()
        stop_soon = partial(asyncio.get_running_loop().call_soon_threadsafe, self._must_stop.set)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stop_soon())

        def stop_when_input_closes() -> None:
            os.read(0, 1)
            stop_soon()

        if self._options.read_only:
            print(json.dumps(self._address._asdict()), flush=True)
            threading.Thread(target=stop_when_input_closes, daemon=True).start()
        elif self._public_address:
            print(_greeting(self._options, self._public_address, self._web_socket, self._calls.store), flush=True)

    async def _open_store(self) -> None:
        folder = self._folder
        is_public = not self._address.embedded
        obstacle = None
        with ExitStack() as starting:
            if self._options.read_only or folder.is_read_only():
                obstacle = folder.obstacle() or "it was full or read-only just now"
            else:
                if is_public:  # The client that starts an embedded server holds this lock for it.
                    folder.create()
                    starting.enter_context(Lock(folder.start_lock))
                self._lock = _take(folder, replace=is_public)
                folder.protect()
            self._calls.store = Store(folder.database, obstacle)
            self._calls.store.tokens.admit(self._address.token, Holder("owner", "admin"))
            self._service = Service(self._calls)
            await self._service.attach(self._server)
            await self._server.start()
            if self._lock:
                _announce(folder, self._address)

    async def wait_for_end(self) -> None:
        while not self._must_stop.is_set() and self._is_needed():
            if self._lock:
                self._watch_folder(self._lock)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._must_stop.wait(), 0.25)

    def _is_needed(self) -> bool:
        if self._address.embedded and self._calls.idle_seconds() >= _IDLE_SECONDS:
            return False
        if self._options.read_only and not self._calls.working:
            # Once the folder can be written to again, this server would keep out one that can write.
            return bool(self._folder.obstacle())
        return True

    def _watch_folder(self, lock: Lock) -> None:
        if lock.removed() or self._calls.store.database.is_removed():
            # Closing the database would touch files by name, and the names may by now be another store's.
            log.warning("%s was removed or replaced, so its server ends", self._folder.path)
            os._exit(1)
        if self._folder.read_address() != self._address:  # The disk was full, or the file has been damaged.
            with suppress(OSError):
                self._folder.write_address(self._address)

    async def stop(self) -> None:
        """Take no more calls, let those under way end, and close the store."""
        if self._lock:
            self._folder.address.unlink(missing_ok=True)
        await self._service.drain()
        stopping = asyncio.create_task(self._server.stop(_DRAIN_SECONDS))
        if self._site:
            self._site.server.should_exit = True
            await self._site.serving
        while self._calls.working and not stopping.done():
            await asyncio.sleep(0.01)
        await asyncio.wait([stopping], timeout=0.2)  # What is left by then is idle streams.
        await self._server.stop(0)
        self._calls.store.close()
        if self._lock:
            self._lock.close()
        if self._public_address:
            log.info("stopped")


def _announce(folder: Folder, address: Address) -> None:
    """Tell the folder's clients where the server is. One that others reach by its address goes on without that."""
    try:
        folder.write_address(address)
    except OSError as error:
        if address.embedded:
            raise UnavailableError(f"cannot write to {folder.path}: {error.strerror}") from None


def _parse_address(option: str, address: str, options: HostOptions) -> tuple[str, int]:
    """Return the host and the port, and refuse an address on which tokens would not be safe."""
    parts = re.fullmatch(r"(\S+):(\d{1,5})", address)
    if not parts or int(parts[2]) > 65535:
        raise InputError(f"{option} takes HOST:PORT, not {address!r}")
    if bool(options.certificate) != bool(options.key):
        raise InputError("TLS needs both --certificate and --key")
    is_loopback = re.fullmatch(r"localhost|127(\.\d+){3}|\[::1\]", parts[1])
    if not (is_loopback or options.certificate or options.behind_proxy):
        raise InputError(
            f"on {parts[1]}, tokens would cross the network in the clear; "
            "pass --certificate and --key, or --behind-proxy if a proxy provides TLS"
        )
    return parts[1], int(parts[2])


def _listen(server: grpc.aio.Server, options: HostOptions) -> str | None:
    """Bind the public address, and return it as clients write it."""
    if options.listen is None:
        return None
    host, _ = _parse_address("--listen", options.listen, options)
    try:
        if options.certificate and options.key:
            pair = (options.key.read_bytes(), options.certificate.read_bytes())
            return f"grpcs://{host}:{server.add_secure_port(options.listen, grpc.ssl_server_credentials([pair]))}"
        return f"grpc://{host}:{server.add_insecure_port(options.listen)}"
    except RuntimeError:
        causes = "the port is in use, or the address is not this machine's"
        if options.key:
            causes += ", or the certificate and key are not a PEM pair"
        raise UnavailableError(f"cannot listen on {options.listen}: {causes}") from None


def _bind(options: HostOptions) -> socket.socket:
    host, port = _parse_address("--web", str(options.web), options)
    try:
        return socket.create_server((host.strip("[]"), port), family=socket.AF_INET6 if "[" in host else socket.AF_INET)
    except OSError as error:
        raise UnavailableError(f"cannot listen on {options.web}: {error.strerror}") from None


def _start_web(calls: Calls, bound: socket.socket, options: HostOptions) -> _Site:
    import uvicorn

    from incumbent_server.service.web import Dashboard

    files: dict[str, Any] = {"ssl_certfile": options.certificate, "ssl_keyfile": options.key}
    config = uvicorn.Config(
        Dashboard(calls).app(),
        log_config=None,
        log_level="warning",
        access_log=False,
        lifespan="off",
        timeout_graceful_shutdown=5,
        **files,
    )
    site = uvicorn.Server(config)
    site.capture_signals = nullcontext  # type: ignore[assignment,method-assign]
    return _Site(site, asyncio.create_task(site.serve([bound])))


def _greeting(options: HostOptions, public: str, web: socket.socket | None, store: Store) -> str:
    if web is None:
        return f"Serving {options.folder} on {public}"
    scheme = "https" if options.key else "http"
    host = str(options.web).rpartition(":")[0]
    address = f"{scheme}://{host}:{web.getsockname()[1]}/"
    if not options.sign_in:
        return f"Serving {options.folder} on {public} and {address}"
    token = new_token()
    store.tokens.admit(token, Holder("dashboard", "read"))
    return f"The dashboard of {options.folder} is at {address}login?token={token}\nCtrl-C stops it."


def _take(folder: Folder, *, replace: bool) -> Lock:
    """Become the folder's only server. With `replace`, an embedded one is asked to make way."""
    lock = Lock(folder.server_lock)
    deadline = time.monotonic() + 3 * _DRAIN_SECONDS
    while not lock.acquire(wait=False):
        if other := folder.read_address():
            if not (replace and other.embedded and other.host == platform.node()):
                raise UnavailableError(f"{folder.path} is already served by process {other.pid} on {other.host}")
            with suppress(ProcessLookupError):
                os.kill(other.pid, signal.SIGTERM)
        if time.monotonic() > deadline:
            raise UnavailableError(f"the earlier server of {folder.path} does not end")
        time.sleep(0.02)
    folder.address.unlink(missing_ok=True)
    return lock
