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


class Options(NamedTuple):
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


def main(options: Options) -> NoReturn:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    os.umask(0o077)
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # Every client holds a connection, and the usual limit is 1,024 files.
            resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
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


async def _serve(options: Options) -> None:
    folder = Folder(options.folder)
    calls, owner_token = Calls(), new_token()
    server = grpc.aio.server(
        interceptors=[Guard(calls)],
        options=[
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
            ("grpc.server.max_pending_requests", 10_000),
            ("grpc.server.max_pending_requests_hard_limit", 20_000),
        ],
    )
    public = _listen(server, options)
    web = options.web and _bind(options)
    local_port = server.add_insecure_port("127.0.0.1:0")
    address = Address(platform.node(), os.getpid(), local_port, owner_token, not public)
    is_read_only = options.read_only or folder.is_read_only()
    lock = None
    with ExitStack() as starting:
        if public and not is_read_only:  # The client that starts an embedded server holds this lock for it.
            folder.create()
            starting.enter_context(Lock(folder.start_lock))
        if not is_read_only:
            lock = _take(folder, replace=bool(public))
            folder.protect()
        obstacle = (folder.obstacle() or "it was full or read-only just now") if is_read_only else None
        calls.store = store = Store(folder.database, obstacle)
        store.tokens.admit(owner_token, Holder("owner", "admin"))
        await (service := Service(calls)).attach(server)
        await server.start()
        if lock:
            _announce(folder, address)
    site = _start_web(calls, web, options) if web else None
    gc.freeze()

    stop = asyncio.Event()
    stop_soon = partial(asyncio.get_running_loop().call_soon_threadsafe, stop.set)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop_soon())
    if options.read_only:
        print(json.dumps(address._asdict()), flush=True)
        threading.Thread(target=lambda: (os.read(0, 1), stop_soon()), daemon=True).start()
    elif public:
        print(_greeting(options, public, web or None, store), flush=True)
    while not stop.is_set() and (public or calls.idle_seconds() < _IDLE_SECONDS):
        if lock and (lock.removed() or store.database.is_removed()):
            # Closing the database would touch files by name, and the names may by now be another store's.
            log.warning("%s was removed or replaced, so its server ends", folder.path)
            os._exit(1)
        if options.read_only and not calls.working and not folder.obstacle():
            break  # It would keep out a server that can write.
        if lock and folder.read_address() != address:  # The disk was full, or the file has been damaged.
            with suppress(OSError):
                folder.write_address(address)
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 0.25)

    if lock:
        folder.address.unlink(missing_ok=True)
    await service.drain()
    stopping = asyncio.create_task(server.stop(_DRAIN_SECONDS))
    if site:
        site[0].should_exit = True
        await site[1]
    while calls.working and not stopping.done():
        await asyncio.sleep(0.01)
    await asyncio.wait([stopping], timeout=0.2)  # What is left by then is idle streams.
    await server.stop(0)
    store.close()
    if lock:
        lock.close()
    if public:
        log.info("stopped")
    os._exit(0)  # A query whose caller has gone may still be at work.


def _announce(folder: Folder, address: Address) -> None:
    """Tell the folder's clients where the server is. One that others reach by its address goes on without that."""
    try:
        folder.write_address(address)
    except OSError as error:
        if address.embedded:
            raise UnavailableError(f"cannot write to {folder.path}: {error.strerror}") from None


def _checked(option: str, address: str, options: Options) -> tuple[str, int]:
    if not (parts := re.fullmatch(r"(\S+):(\d{1,5})", address)) or int(parts[2]) > 65535:
        raise InputError(f"{option} takes HOST:PORT, not {address!r}")
    if bool(options.certificate) != bool(options.key):
        raise InputError("TLS needs both --certificate and --key")
    if not (re.fullmatch(r"localhost|127(\.\d+){3}|\[::1\]", parts[1]) or options.certificate or options.behind_proxy):
        raise InputError(
            f"on {parts[1]}, tokens would cross the network in the clear; "
            "pass --certificate and --key, or --behind-proxy if a proxy provides TLS"
        )
    return parts[1], int(parts[2])


def _listen(server: grpc.aio.Server, options: Options) -> str | None:
    """Bind the public address, and return it as clients write it."""
    if options.listen is None:
        return None
    host, _ = _checked("--listen", options.listen, options)
    try:
        if options.certificate and options.key:
            pair = (options.key.read_bytes(), options.certificate.read_bytes())
            return f"grpcs://{host}:{server.add_secure_port(options.listen, grpc.ssl_server_credentials([pair]))}"
        return f"grpc://{host}:{server.add_insecure_port(options.listen)}"
    except RuntimeError:
        causes = "the port is in use, or the address is not this machine's"
        causes += ", or the certificate and key are not a PEM pair" * bool(options.key)
        raise UnavailableError(f"cannot listen on {options.listen}: {causes}") from None


def _bind(options: Options) -> socket.socket:
    host, port = _checked("--web", str(options.web), options)
    try:
        return socket.create_server((host.strip("[]"), port), family=socket.AF_INET6 if "[" in host else socket.AF_INET)
    except OSError as error:
        raise UnavailableError(f"cannot listen on {options.web}: {error.strerror}") from None


def _start_web(calls: Calls, bound: socket.socket, options: Options) -> tuple[Any, asyncio.Task[None]]:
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
    return site, asyncio.create_task(site.serve([bound]))


def _greeting(options: Options, public: str, web: socket.socket | None, store: Store) -> str:
    if web is None:
        return f"Serving {options.folder} on {public}"
    address = f"http{'s' * bool(options.key)}://{str(options.web).rpartition(':')[0]}:{web.getsockname()[1]}/"
    if not options.sign_in:
        return f"Serving {options.folder} on {public} and {address}"
    store.tokens.admit(token := new_token(), Holder("dashboard", "read"))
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
