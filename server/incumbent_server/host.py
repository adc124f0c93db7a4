"""The life of the server process: taking the folder, listening, and leaving."""

import asyncio
import gc
import logging
import os
import platform
import re
import secrets
import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

import grpc

from incumbent_proto import limits
from incumbent_proto.errors import Error, InputError, UnavailableError
from incumbent_proto.folder import Address, Folder
from incumbent_proto.locks import Lock
from incumbent_server.rpc import Service
from incumbent_server.store import Store

log = logging.getLogger("incumbent")
_IDLE_SECONDS = 30
_DRAIN_SECONDS = 20


class Options(NamedTuple):
    folder: Path
    listen: str | None
    certificate: Path | None
    key: Path | None
    behind_proxy: bool


def main(options: Options) -> NoReturn:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        asyncio.run(_serve(options))
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
    sys.exit(0)


async def _serve(options: Options) -> None:
    folder = Folder(options.folder)
    service = Service(owner_token=secrets.token_urlsafe(32))
    server = grpc.aio.server(
        interceptors=[service.guard],
        options=[
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
            ("grpc.server.max_pending_requests", 10_000),
            ("grpc.server.max_pending_requests_hard_limit", 20_000),
        ],
    )
    public = _listen(server, options)
    local_port = server.add_insecure_port("127.0.0.1:0")
    with ExitStack() as starting:
        if public:  # The client that starts an embedded server holds this lock for it.
            folder.create()
            starting.enter_context(Lock(folder.start_lock))
        lock = _take(folder, replace=bool(public))
        store = Store(folder.database)
        await service.attach(server, store)
        await server.start()
        folder.write_address(Address(platform.node(), os.getpid(), local_port, service.owner_token, not public))
    gc.freeze()
    if public:
        print(f"Serving {folder.path} on {public}", flush=True)

    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    while not stop.is_set() and (public or service.idle_seconds() < _IDLE_SECONDS):
        if lock.removed():
            # Closing the database would touch files by name, and the names may by now be another store's.
            log.warning("%s was removed, so its server ends", folder.path)
            os._exit(1)
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 0.25)

    folder.address.unlink(missing_ok=True)
    await service.drain()
    await server.stop(_DRAIN_SECONDS)
    store.close()
    lock.close()


def _listen(server: grpc.aio.Server, options: Options) -> str | None:
    """Bind the public address, and return it as clients write it."""
    if options.listen is None:
        return None
    if not (address := re.fullmatch(r"(\S+):(\d{1,5})", options.listen)) or int(address[2]) > 65535:
        raise InputError(f"--listen takes HOST:PORT, not {options.listen!r}")
    if bool(options.certificate) != bool(options.key):
        raise InputError("TLS needs both --certificate and --key")
    loopback = re.fullmatch(r"localhost|127(\.\d+){3}|\[::1\]", address[1])
    if not (loopback or options.certificate or options.behind_proxy):
        raise InputError(
            f"on {address[1]}, tokens would cross the network in the clear; "
            "pass --certificate and --key, or --behind-proxy if a proxy provides TLS"
        )
    try:
        if options.certificate and options.key:
            pair = (options.key.read_bytes(), options.certificate.read_bytes())
            return f"grpcs://{address[1]}:{server.add_secure_port(options.listen, grpc.ssl_server_credentials([pair]))}"
        return f"grpc://{address[1]}:{server.add_insecure_port(options.listen)}"
    except RuntimeError:
        causes = "the port is in use, or the address is not this machine's"
        causes += ", or the certificate and key are not a PEM pair" * bool(options.key)
        raise UnavailableError(f"cannot listen on {options.listen}: {causes}") from None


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
