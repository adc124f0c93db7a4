"""The files through which a store's folder leads clients to its server."""

import json
import os
from pathlib import Path
from typing import NamedTuple


class Address(NamedTuple):
    host: str
    pid: int
    port: int
    token: str
    embedded: bool


class Folder:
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
        if not self.path.is_dir():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / ".gitignore").write_text("*\n")

    def read_address(self) -> Address | None:
        try:
            return Address(**json.loads(self.address.read_bytes()))
        except FileNotFoundError:
            return None

    def write_address(self, address: Address) -> None:
        draft = self.address.with_suffix(".new")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            json.dump(address._asdict(), file)
        draft.replace(self.address)
