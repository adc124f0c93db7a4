"""Finds the server of a store's folder, and starts one if there is none."""

import importlib
import os
import platform
import subprocess
import sys
import threading
import time

from incumbent_proto.errors import UnavailableError
from incumbent_proto.folder import Address, Folder
from incumbent_proto.locks import Lock, is_held

_PATIENCE = 120


def server_command(folder: Folder) -> list[str]:
    # -P, so that no file in the working directory can stand in for a module.
    return [sys.executable, "-P", "-m", "incumbent_server", str(folder.path)]


def join(folder: Folder) -> Address:
    try:
        with Lock(folder.start_lock):
            address = _await_server(folder)
    except OSError as error:
        raise UnavailableError(f"cannot use the store {folder.path}: {error.strerror}") from None
    if address.host != platform.node():
        raise UnavailableError(
            f"the store {folder.path} is open on the host {address.host}; "
            "run `incumbent serve` there, and connect to its address"
        )
    return address


def _await_server(folder: Folder) -> Address:
    deadline = time.monotonic() + _PATIENCE
    server = None
    while time.monotonic() < deadline:
        if is_held(folder.server_lock):
            if address := folder.read_address():
                return address
        elif server is None:
            server = _start(folder)
            importlib.import_module("grpc")  # Needed next, and the wait is free.
        elif server.returncode is not None:
            cause = folder.log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise UnavailableError(f"the server of {folder.path} did not start: {cause}")
        time.sleep(0.002)
    raise UnavailableError(f"the server of {folder.path} did not answer in {_PATIENCE} s; see {folder.log}")


def _start(folder: Folder) -> subprocess.Popen[bytes]:
    folder.address.unlink(missing_ok=True)
    with folder.log.open("ab") as log:
        server = subprocess.Popen(
            server_command(folder),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=os.sep,
            start_new_session=True,
        )
    threading.Thread(target=server.wait, daemon=True).start()
    return server
