"""The files through which a store's folder leads clients to its server."""

import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from incumbent_proto.files import make_private, open_private

_LEAST_ROOM = 16 << 20


class Address(NamedTuple):
    """Where a folder's server listens on loopback, and the token that it takes from those who can read the folder."""

    host: str
    pid: int
    port: int
    token: str
    embedded: bool


class Folder:
    """The paths in a store's folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / "store.duckdb"
        self.journal = path / "journal"
        self.log = path / "server.log"
        self.address = path / "address.json"
        self.server_lock = path / "server.lock"
        """Held by the server for as long as it lives."""
        self.start_lock = path / "start.lock"
        """Held by whoever looks for the server or starts it, so that only one is started."""

    def create(self) -> None:
        """Create the folder if need be. It may be one that the user has made, so its own mode is left as it is."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.path.iterdir()):
            (self.path / ".gitignore").write_text("*\n")

    def protect(self) -> None:
        """Make what the store consists of its owner's alone."""
        for path in (
            *self.path.glob(f"{self.database.name}*"),
            self.journal,
            self.log,
            self.server_lock,
            self.start_lock,
        ):
            make_private(path)

    def is_read_only(self) -> bool:
        return any(path.exists() and not os.access(path, os.W_OK) for path in (self.path, self.database))

    def obstacle(self) -> str | None:
        """Why a store that exists cannot be written to, if that is so."""
        if not os.path.exists(self.database):  # noqa: PTH110, since it takes a folder that may not be entered
            return None
        if self.is_read_only():
            return "it is read-only"
        return "its disk is full" if shutil.disk_usage(self.path).free < _LEAST_ROOM else None

    def read_address(self) -> Address | None:
        """What a server last wrote, or None if that is missing or damaged. The server may have ended since."""
        try:
            return Address(**json.loads(self.address.read_bytes()))
        except FileNotFoundError, ValueError, TypeError:
            return None

    def write_address(self, address: Address) -> None:
        draft = self.address.with_suffix(".new")
        with open(draft, "w", opener=open_private) as file:
            json.dump(address._asdict(), file)
        draft.replace(self.address)
