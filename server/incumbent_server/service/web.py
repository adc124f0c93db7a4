"""The dashboard, and the pages for operators. All are read-only, and only translate and check permissions."""

import re
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from incumbent_proto.errors import AccessError, Error, NotFoundError
from incumbent_server.present import asking as analysis
from incumbent_server.present import report
from incumbent_server.present.answer import Answer
from incumbent_server.present.pages import page
from incumbent_server.present.report import Report
from incumbent_server.queries.listings import overview
from incumbent_server.service import metrics
from incumbent_server.service.calls import Calls
from incumbent_server.store import listings

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_OPTIONS = ("at", "target", "clock", "normalize", "area", "margin", "scope", "unit", "statistic", "baseline")
_LISTS = ("solvers", "where", "by")
_STARTED = time.time_ns()


class Dashboard:
    def __init__(self, calls: Calls) -> None:
        self._calls, self._store = calls, calls.store
        self._cookie = f"incumbent-{self._store.id[:8]}"  # Cookies do not tell ports apart.
        self._pages = {
            "/": self._experiments,
            "/experiment": self._experiment,
            "/run": self._run,
            "/report": self._report,
        }
        self._cached = lru_cache(maxsize=16)(self._render)

    def app(self) -> Starlette:
        """Every route passes `Calls.authorise`, so one that declares no role is closed."""
        handlers: dict[str, Callable[[Request, str], Awaitable[Response]]] = {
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

    def _guarded(
        self, path: str, handler: Callable[[Request, str], Awaitable[Response]]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            token = request.headers.get("authorization", "").partition(" ")[2]
            try:
                holder = self._calls.authorise(path, token, request.cookies.get(self._cookie, ""))
                response = await handler(request, holder.name)
            except AccessError as error:
                response = PlainTextResponse(str(error), 401)
                if (
                    path in self._pages and request.headers.get("sec-fetch-mode", "") == "navigate"
                ) or "text/html" in request.headers.get("accept", ""):
                    response = RedirectResponse("login?" + urlencode({"next": f"{path[1:]}?{request.url.query}"}), 303)
            response.headers.update(_HEADERS)
            return response

        return handle

    async def _login(self, request: Request, _: str) -> Response:
        given = dict(request.query_params)
        if request.method == "POST":
            body = b""
            async for part in request.stream():
                if len(body := body + part) > 1 << 16:
                    return PlainTextResponse("that is no token", 413)
            given = dict(parse_qsl(body.decode(errors="replace")))
        token, onward = given.get("token", "").strip(), given.get("next", "")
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
        state = f"{_STARTED}-{self._store.database.commits}"
        if request.headers.get("x-known-state") == state:
            return Response(status_code=204)
        try:
            return HTMLResponse(
                await self._calls.query(token, self._cached, request.url.path, request.url.query, state)
            )
        except Error as error:
            return HTMLResponse(
                page("problem", problem=str(error), state=state), 404 if isinstance(error, NotFoundError) else 400
            )

    def _render(self, path: str, query: str, state: str) -> str:
        given = QueryParams(query)
        options: dict[str, Any] = {name: given[name].strip() for name in _OPTIONS if given.get(name, "").strip()}
        options |= {
            name: values for name in _LISTS if (values := [value for value in given.getlist(name) if value.strip()])
        }
        name = given.get("name", "")
        return self._pages[path](given, options, name=name, state=state, link=partial(_link, name, options))

    def _experiments(self, given: QueryParams, options: dict[str, Any], **shared: Any) -> str:
        return page("experiments", answer=overview(self._store), **shared)

    def _experiment(self, given: QueryParams, options: dict[str, Any], **shared: Any) -> str:
        snapshot = self._store.snapshot(shared["name"])
        try:
            shown = Report(self._store, snapshot, options)
            shown.verdict()
            if any(condition.startswith("instance=") for condition in options.get("where", ())):
                shown.add("Traces", "Events")
            else:
                shown.curves(every=False)
                shown.instances(scatter=False)
            shown.add("Runs", "Runs", rows=100, chart=False, latest=100)
            sections = shown.finish()
        except Error as error:
            sections = [report.Section("Verdict", None, str(error), leads=True)]
        status = analysis.answer(self._store, snapshot, "Status", {})
        current = [row for row in status.table.to_pylist() if row["latest"]]
        with self._store.database.read() as session:
            running = Answer("", listings.running(session, shared["name"]))
        feature = next(((key, values[0]) for key, values in snapshot.instances.features.items()), ("instance", "NAME"))
        return page(
            "experiment",
            sections=sections,
            status=status,
            running=running,
            planned=sum(row["planned"] for row in current),
            missing=sum(row["missing"] for row in current),
            solvers=list(dict.fromkeys([*(row["solver"] for row in current), *options.get("solvers", ())])),
            example="{}={}".format(*feature),
            options=options,
            query=urlencode({"name": shared["name"], **options}, doseq=True),
            **shared,
        )

    def _run(self, given: QueryParams, options: dict[str, Any], **shared: Any) -> str:
        snapshot, run = self._store.snapshot(shared["name"]), given.get("run", "")
        details = analysis.answer(self._store, snapshot, "Runs", {"run": run, "latest": 2})
        if len(details.table) != 1:
            raise NotFoundError(f"{run!r} is the start of more than one run's id")
        shown = Report(self._store, snapshot, options)
        shown.add("Trace", "Events", rows=200, run=run)
        return page("run", details=details, row=details.table.to_pylist()[0], trace=shown.finish()[0], **shared)

    def _report(self, given: QueryParams, options: dict[str, Any], **shared: Any) -> str:
        return report.written(self._store, shared["name"], options)[1].decode()


def _link(name: str, options: dict[str, Any], column: str, cell: str) -> str | None:
    """Where a cell of a table leads."""
    if column == "instance" and cell != "mean":
        return "experiment?" + urlencode({"name": name, **options, "where": f'instance="{cell}"'}, doseq=True)
    if column == "run":
        return "run?" + urlencode({"name": name, "run": cell})
    return "experiment?" + urlencode({"name": cell}) if column == "experiment" else None
