"""What the RPCs and the pages share: who may call what, and whose turn it is."""

import asyncio
import os
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from incumbent_proto.errors import AccessError
from incumbent_server.queries import catalogue
from incumbent_server.store import Store
from incumbent_server.store.tokens import ROLES, Holder

ANYONE = "anyone"
NEEDED_ROLE = {
    **dict.fromkeys(("Check", "Watch", "/health", "/login", "/logout"), ANYONE),
    **dict.fromkeys(("Open", "Render", "Report", "Export", "ServerReflectionInfo", *catalogue.QUERIES), "read"),
    **dict.fromkeys(("/", "/experiment", "/run", "/report", "/live.js", "/metrics"), "read"),
    **dict.fromkeys(("Declare", "Record", "Import"), "write"),
    **dict.fromkeys(("Delete", "CreateToken", "ListTokens", "RevokeToken"), "admin"),
}
"""The role that each RPC and page needs. One that is not listed here is closed to everyone."""


class UnknownTokenError(AccessError):
    status = "UNAUTHENTICATED"


class Calls:
    store: Store

    def __init__(self) -> None:
        share = max(2, min(os.cpu_count() or 2, 8))
        self._workers = ThreadPoolExecutor(2 * share, "query")
        self._shares: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(share))
        self.working = 0
        """How many calls are under way."""
        self._last_ended = time.monotonic()

    def authorise(self, call: str, token: str, page_key: str = "") -> Holder:
        """Return who holds the token, or failing that the page key, and raise unless they may make the call."""
        needed = NEEDED_ROLE.get(call)
        tokens = self.store.tokens
        holder = tokens.holder_of_page_key(page_key) if page_key and not token else tokens.holder(token)
        if needed == ANYONE:
            return holder or Holder("", "")
        if holder is None:
            cause = "the token is unknown or revoked" if token else "the store needs a token"
            raise UnknownTokenError(f"{cause}; set INCUMBENT_TOKEN to one from `incumbent token create`")
        if needed is None or ROLES.index(holder.role) < ROLES.index(needed):
            raise AccessError(
                f"the token {holder.name!r} has the role {holder.role}, and {call} needs {needed or 'none that exists'}"
            )
        return holder

    async def query[T](self, token: str, function: Callable[..., T], *arguments: Any) -> T:
        """Work in a thread. One token gets half of the threads at most, so its huge queries leave room for others."""
        share = self._shares[token]
        await share.acquire()
        # A thread cannot be stopped, so it keeps its place even if its caller has gone.
        work = asyncio.wrap_future(self._workers.submit(function, *arguments))
        work.add_done_callback(lambda _: share.release())
        try:
            return await asyncio.shield(work)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # Their arrays would wait for the collector of cycles.
            raise

    @contextmanager
    def at_work(self) -> Iterator[None]:
        self.working += 1
        try:
            yield
        finally:
            self.working -= 1
            self._last_ended = time.monotonic()

    def idle_seconds(self) -> float:
        return 0 if self.working else time.monotonic() - self._last_ended
