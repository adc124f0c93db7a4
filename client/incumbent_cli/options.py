"""Options that commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import incumbent
from incumbent.connection.bench import store_or_default
from incumbent.connection.channel import Channel
from incumbent_cli.terminal import say, write
from incumbent_proto.errors import InputError, NotFoundError

FLAT = Parameter(name="*")
Store = Annotated[
    str | None,
    Parameter(
        help="A folder, or grpc(s)://HOST:PORT with INCUMBENT_TOKEN. By default INCUMBENT_STORE, or ./.incumbent."
    ),
]


def need_existing(store: str | None) -> None:
    """A question must not create a store, as a mistyped path would."""
    folder = Channel(store_or_default(store), None).folder
    if folder and not folder.database.exists():
        raise NotFoundError(
            f"there is no store in {folder.path}; pass --store, or begin with `incumbent demo` or `init`"
        )


def connect_existing(store: str | None) -> incumbent.Bench:
    need_existing(store)
    return incumbent.connect(store)


@dataclass(kw_only=True, eq=False, repr=False)
class Output:
    store: Store = None
    json: bool = False
    """Print the whole answer as JSON."""
    format: Literal["text", "json", "csv", "markdown", "latex"] | None = None
    """Print the table in this format."""
    plot: Path | None = None
    """Also write the chart to this file: SVG, PDF, PNG or HTML."""

    @property
    def chosen(self) -> str:
        if self.json and self.format not in (None, "json"):
            raise InputError("--json and --format are alternatives; choose one")
        return "json" if self.json else self.format or "text"

    def show(self, bench: incumbent.Bench, experiment: str, query: Any) -> incumbent.Answer:
        return self.give(lambda format: bench.ask(experiment, query, format))

    def give(self, ask: Callable[[str], incumbent.Answer]) -> incumbent.Answer:
        """The chart and the table come from one answer, so they agree even while runs arrive."""
        chosen = self.chosen
        answer = ask("arrow" if self.plot else chosen)
        if self.plot:
            answer.save(self.plot)
        write(answer.render(chosen) if self.plot else answer.data)
        if self.chosen not in ("text", "json"):
            for note in answer.notes:
                say(f"note: {note}", aside=True)
        return answer
