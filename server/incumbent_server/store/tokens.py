"""Access tokens. They are random and long, so a plain hash is safe to store."""

import hashlib
import hmac
import time
from typing import NamedTuple

import pyarrow as pa

from incumbent_proto import limits
from incumbent_proto.errors import ConflictError, InputError, NotFoundError, suggest
from incumbent_proto.text import new_token
from incumbent_server.store.database import Database

ROLES = ("read", "write", "admin")
"""Each can do all that the one before it can."""


class Holder(NamedTuple):
    name: str
    role: str


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database
        with database.read() as session:
            self._holders = {
                hash: Holder(*holder) for hash, *holder in session.rows("SELECT hash, name, role FROM tokens")
            }

    def holder(self, token: str) -> Holder | None:
        return self._holders.get(_hash(token))

    def page_key(self, token: str) -> str:
        """What a browser keeps in place of a token, since it sends its cookies to every port of a host.

        The key opens only pages, and lasts as long as the token does.
        """
        return _page_key(_hash(token))

    def holder_of_page_key(self, key: str) -> Holder | None:
        for hash, holder in list(self._holders.items()):  # Another thread may add a token meanwhile.
            if _same(_page_key(hash), key):
                return holder
        return None

    def admit(self, token: str, holder: Holder) -> None:
        """Accept a token for as long as this process lives."""
        self._holders[_hash(token)] = holder

    def create(self, name: str, role: str) -> str:
        limits.check_name("token", name)
        if role not in ROLES:
            raise InputError(f"there is no role {role!r}; {suggest(role, ROLES)}")
        token = new_token()
        with self._database.write() as session:
            session.changes()  # Tokens belong to no experiment.
            if name == "owner" or session.rows("FROM tokens WHERE name = $name", name=name):
                raise ConflictError(f"there is already a token called {name!r}")
            session.add("tokens", [{"name": name, "role": role, "hash": _hash(token), "created": time.time()}])
        self.admit(token, Holder(name, role))
        return token

    def revoke(self, name: str) -> None:
        with self._database.write() as session:
            session.changes()  # Tokens belong to no experiment.
            hashes = session.rows("DELETE FROM tokens WHERE name = $name RETURNING hash", name=name)
            if not hashes:
                names = [name for (name,) in session.rows("SELECT name FROM tokens")]
                raise NotFoundError(f"there is no token {name!r:.100}; {suggest(name, names)}")
        self._holders.pop(hashes[0][0], None)

    def listed(self) -> pa.Table:
        with self._database.read() as session:
            created = "strftime(make_timestamp((created * 1e6)::BIGINT), '%Y-%m-%d %H:%MZ')"
            return session.table(f"SELECT name, role, {created} AS created FROM tokens ORDER BY name")


def _same(known: str, given: str) -> bool:
    return hmac.compare_digest(known.encode(), given.encode(errors="replace"))


def _page_key(hash: str) -> str:
    return _hash(f"pages of {hash}")


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
