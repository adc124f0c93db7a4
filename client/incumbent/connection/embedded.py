"""Finds the server of a store's folder, and starts one if there is none."""

import importlib
import json
import math
import os
import platform
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from typing import Any, NamedTuple

from incumbent_proto.errors import UnavailableError
from incumbent_proto.files import open_private
from incumbent_proto.folder import Address, Folder
from incumbent_proto.locks import Lock, is_held
from incumbent_proto.text import environment_without_tokens

_START_SECONDS = 120
_POLL_SECONDS = 0.002


def server_command(folder: Folder) -> list[str]:
    # With -P, no file in the working directory can stand in for a module.
    return [sys.executable, "-P", "-m", "incumbent_server", str(folder.path)]


class _ReadingServer(NamedTuple):
    """A server of one connection's own, which answers questions and writes nothing."""

    process: subprocess.Popen[bytes]
    address: Address


class Embedded:
    """The server of a folder. All connections share one, unless the folder is full or read-only."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._mutex = threading.Lock()
        self._reading: _ReadingServer | None = None

    def address(self) -> Address:
        """Where the server listens. It is started if need be."""
        if self._reading is None:
            try:
                return _join(self._folder)
            except UnavailableError:
                if not self._folder.obstacle() or is_held(self._folder.server_lock):
                    raise
        with self._mutex:
            if self._reading is None or self._reading.process.returncode is not None:
                self.close()
                if not self._folder.obstacle():
                    return _join(self._folder)
                self._reading = _start_reading(self._folder)
            return self._reading.address

    def close(self) -> None:
        reading, self._reading = self._reading, None
        if reading and reading.process.stdin:
            reading.process.stdin.close()  # The server ends when its input does.


def _join(folder: Folder) -> Address:
    """The address of the server that all connections share."""
    try:
        with ExitStack() as stack:
            deadline = time.monotonic() + _START_SECONDS
            if folder.is_read_only():
                address = folder.read_address() if is_held(folder.server_lock) else None
            else:
                lock = stack.enter_context(closing(Lock(folder.start_lock)))
                while not lock.acquire(wait=False):
                    _wait(folder, deadline)
                address = _await_server(folder, deadline)
    except OSError as error:
        raise UnavailableError(f"cannot use the store {folder.path}: {error.strerror}") from None
    if address is None:
        raise UnavailableError(f"the store {folder.path} is read-only")
    if address.host != platform.node():
        raise UnavailableError(
            f"the store {folder.path} is open on the host {address.host}; "
            "run `incumbent serve` there, and connect to its address"
        )
    return address


def _wait(folder: Folder, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise UnavailableError(f"the server of {folder.path} did not answer in {_START_SECONDS} s; see {folder.log}")
    time.sleep(_POLL_SECONDS)


def _await_server(folder: Folder, deadline: float) -> Address:
    """Wait for the folder's server, and start it if none holds its lock. The caller holds the start lock."""
    server = None
    with ExitStack() as stack:
        while True:
            if is_held(folder.server_lock):
                if address := folder.read_address():
                    return address
            elif server is None:
                folder.address.unlink(missing_ok=True)
                with open(folder.log, "ab", opener=open_private) as log:
                    server = _start(folder, [], stdin=subprocess.DEVNULL, stderr=log)
                assert server.stdout
                stack.enter_context(server.stdout)
                importlib.import_module("grpc")  # It is needed next, and here the time costs nothing.
            elif server.returncode is not None:
                assert server.stdout
                raise _failure(folder, server.stdout.read())
            # Upgrading a large store takes time, so a server that was started here is waited for while it lives.
            _wait(folder, math.inf if server and server.returncode is None else deadline)


def _start_reading(folder: Folder) -> _ReadingServer:
    server = _start(folder, ["--read-only"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert server.stdout
    with server.stdout:
        said = server.stdout.readline()
    with suppress(ValueError):
        return _ReadingServer(server, Address(**json.loads(said)))
    raise _failure(folder, said)


def _start(folder: Folder, options: list[str], **streams: Any) -> subprocess.Popen[bytes]:
    """Start a server. If it fails it says why through a pipe, since its log may be on the disk that is full."""
    server = subprocess.Popen(
        [*server_command(folder), *options],
        stdout=subprocess.PIPE,
        cwd=os.sep,
        env=environment_without_tokens(),
        start_new_session=True,
        **streams,
    )
    threading.Thread(target=server.wait, daemon=True).start()
    return server


def _failure(folder: Folder, said: bytes) -> UnavailableError:
    cause = said.decode(errors="replace").strip() or folder.obstacle() or f"see {folder.log}"
    return UnavailableError(f"the server of {folder.path} did not start: {cause}")
