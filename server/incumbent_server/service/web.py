"""The dashboard, and the pages for operators. All are read-only, and only translate and check permissions."""

import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from incumbent_proto.errors import AccessError, Error, NotFoundError
from incumbent_server.present import asking, report_files
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.pages import page
from incumbent_server.present.report import ReportBuilder, Section
from incumbent_server.service import metrics
from incumbent_server.service.calls import Calls
from incumbent_server.store import listings
from incumbent_server.store.revisions import RevisionCache

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_OPTIONS = ("at", "target", "clock", "normalize", "area", "margin", "scope", "unit", "statistic", "baseline")
_LISTS = ("solvers", "where", "by")
_STARTED = time.time_ns()
"""Revisions start afresh with each server, so a page's state names the server too."""
_CACHED_PAGES = 16
_LOGIN_BYTES = 1 << 16
Handler = Callable[[Request, str], Awaitable[Response]]
"""It gets the request, and the name of its token."""


@dataclass(frozen=True)
class Visit:
    """What a page is asked to show."""

    name: str
    """The experiment."""
    run: str
    options: dict[str, Any]
    state: str
    """The page sends this back when it polls, and is made again only if the state has changed."""

    @classmethod
    def parse(cls, given: QueryParams, state: str) -> Visit:
        options: dict[str, Any] = {}
        for name in _OPTIONS:
            if value := given.get(name, "").strip():
                options[name] = value
        for name in _LISTS:
            if values := [value for value in given.getlist(name) if value.strip()]:
                options[name] = values
        return cls(name=given.get("name", ""), run=given.get("run", ""), options=options, state=state)

    def page(self, template: str, **values: Any) -> str:
        return page(template, name=self.name, state=self.state, link=self._link, **values)

    def _link(self, column: str, cell: str) -> str | None:
        """Return where a cell of a table leads."""
        if column == "instance" and cell != "mean":
            query = {"name": self.name, **self.options, "where": f'instance="{cell}"'}
            return "experiment?" + urlencode(query, doseq=True)
        if column == "run":
            return "run?" + urlencode({"name": self.name, "run": cell})
        if column == "experiment":
            return "experiment?" + urlencode({"name": cell})
        return None


class Dashboard:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._store = calls.store
        self._cookie = f"incumbent-{self._store.id[:8]}"  # Cookies do not tell ports apart.
        self._pages = {
            "/": self._experiments,
            "/experiment": self._experiment,
            "/run": self._run,
            "/report": self._report,
        }
        self._cache = RevisionCache[str](_CACHED_PAGES)

    def app(self) -> Starlette:
        """Every route passes `Calls.authorise`, so one that declares no role is closed."""
        handlers: dict[str, Handler] = {
            **dict.fromkeys(self._pages, self._page),
            "/login": self._login,
            "/logout": self._logout,
            "/live.js": partial(
                self._fixed,
                files("incumbent_server.present").joinpath("templates/live.js").read_text,
                "text/javascript",
            ),
            "/metrics": partial(self._fixed, metrics.exposition, "text/plain"),
            "/health": partial(self._fixed, lambda: "ok\n", "text/plain"),
        }
        methods = {"/login": ["GET", "POST"], "/logout": ["POST"]}
        return Starlette(
            routes=[
                Route(path, self._guarded(path, handler), methods=methods.get(path, ["GET"]))
                for path, handler in handlers.items()
            ]
        )

    def _guarded(self, path: str, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            token = request.headers.get("authorization", "").partition(" ")[2]
            try:
                holder = self._calls.authorise(path, token, request.cookies.get(self._cookie, ""))
                response = await handler(request, holder.name)
            except AccessError as error:
                response = PlainTextResponse(str(error), 401)
                is_navigation = path in self._pages and request.headers.get("sec-fetch-mode", "") == "navigate"
                if is_navigation or "text/html" in request.headers.get("accept", ""):
                    response = RedirectResponse("login?" + urlencode({"next": f"{path[1:]}?{request.url.query}"}), 303)
            response.headers.update(_HEADERS)
            return response

        return handle

    async def _login(self, request: Request, _: str) -> Response:
        given = dict(request.query_params)
        if request.method == "POST":
            body = b""
            async for part in request.stream():
                body += part
                if len(body) > _LOGIN_BYTES:
                    return PlainTextResponse("that is no token", 413)
            given = dict(parse_qsl(body.decode(errors="replace")))
        token = given.get("token", "").strip()
        onward = given.get("next", "")
        if self._store.tokens.holder(token) is None:
            return HTMLResponse(page("login", failed=bool(token), next=onward))
        response = RedirectResponse(onward if re.match(r"(experiment|run|report)\?", onward) else "./", 303)
        secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            self._cookie, self._store.tokens.page_key(token), httponly=True, samesite="lax", secure=secure
        )
        return response

    async def _logout(self, request: Request, _: str) -> Response:
        response = RedirectResponse("login", 303)
        response.delete_cookie(self._cookie)
        return response

    async def _fixed(self, text: Callable[[], str], kind: str, request: Request, _: str) -> Response:
        return Response(text(), media_type=kind)

    async def _page(self, request: Request, token: str) -> Response:
        path = request.url.path
        revisions = self._store.database.revisions
        revision = revisions.of_store if path == "/" else revisions.of(request.query_params.get("name", ""))
        state = f"{_STARTED}-{revision}"
        problem_state = f"{_STARTED}-store-{revisions.of_store}"  # A problem may name other experiments.
        if request.headers.get("x-known-state") in (state, problem_state):
            return Response(status_code=204)
        render = partial(self._pages[path], Visit.parse(request.query_params, state))
        try:
            text = await self._calls.query(token, self._cache.get, (path, request.url.query), revision, render)
        except Error as error:
            status = 404 if isinstance(error, NotFoundError) else 400
            return HTMLResponse(page("problem", problem=str(error), state=problem_state), status)
        return HTMLResponse(text)

    def _experiments(self, visit: Visit) -> str:
        return visit.page("experiments", answer=asking.overview(self._store))

    def _experiment(self, visit: Visit) -> str:
        snapshot = self._store.snapshot(visit.name)
        options = visit.options
        try:
            shown = ReportBuilder(self._store, snapshot, options)
            shown.add_verdict()
            if any(condition.startswith("instance=") for condition in options.get("where", ())):
                shown.add("Traces", "Events")
            else:
                shown.add_progress()
                shown.add_instances()
            shown.add("Runs", "Runs", rows=100, chart=False, latest=100)
            sections = shown.finish()
        except Error as error:
            sections = [Section("Verdict", None, str(error), leads=True)]
        status = asking.answered(self._store, snapshot, "Status", {}).answer
        current = [row for row in status.table.to_pylist() if row["latest"]]
        with self._store.database.read() as session:
            running = WordedAnswer("", listings.running(session, visit.name))
        examples = [f"{feature}={values[0]}" for feature, values in snapshot.instances.features.items()]
        return visit.page(
            "experiment",
            sections=sections,
            status=status,
            running=running,
            planned=sum(row["planned"] for row in current),
            missing=sum(row["missing"] for row in current),
            solvers=list(dict.fromkeys([*(row["solver"] for row in current), *options.get("solvers", ())])),
            example=examples[0] if examples else "instance=NAME",
            options=options,
            query=urlencode({"name": visit.name, **options}, doseq=True),
        )

    def _run(self, visit: Visit) -> str:
        snapshot = self._store.snapshot(visit.name)
        run = visit.run
        details = asking.answered(self._store, snapshot, "Runs", {"run": run, "latest": 2}).answer
        if len(details.table) != 1:
            raise NotFoundError(f"{run!r} is the start of more than one run's id")
        (row,) = details.table.to_pylist()
        clock = visit.options.get("clock")
        if clock in ("seconds", "cpu"):  # A trace has only one of these.
            clock = "cpu" if row["cpu_clock"] else "seconds"
        shown = ReportBuilder(self._store, snapshot, visit.options)
        shown.add("Trace", "Events", rows=200, run=run, clock=clock)
        return visit.page("run", details=details, row=row, trace=shown.finish()[0])

    def _report(self, visit: Visit) -> str:
        return report_files.written(self._store, visit.name, visit.options)[1].decode()
