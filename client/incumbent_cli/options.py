"""Options that commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import incumbent
from incumbent.bench import store_or_default
from incumbent.connection.channel import Channel
from incumbent_cli.terminal import say, write
from incumbent_proto.errors import InputError, NotFoundError

FLAT = Parameter(name="*")
"""Makes each field of a dataclass an option of the command."""
Store = Annotated[
    str | None,
    Parameter(
        help="A folder, or grpc(s)://HOST:PORT with INCUMBENT_TOKEN. By default INCUMBENT_STORE, or ./.incumbent."
    ),
]


def need_existing(store: str | None) -> None:
    """Raise an error for a folder with no store. Otherwise a question with a mistyped path would create one."""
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

    def show(self, bench: incumbent.Bench, experiment: str, query: Any) -> incumbent.Answer:
        """Ask a query, and print its answer."""
        return self.show_answer(lambda format: bench.ask(experiment, query, format))

    def show_answer(self, ask: Callable[[str], incumbent.Answer]) -> incumbent.Answer:
        """Print the answer that `ask` gives in a format, and write its chart if that is wanted."""
        format = self._chosen_format()
        if self.plot:
            # The chart and the table come from one answer, so they agree even while runs arrive.
            answer = ask("arrow")
            answer.save(self.plot)
            write(answer.render(format))
        else:
            answer = ask(format)
            write(answer.data)
        if format not in ("text", "json"):  # These two hold the notes themselves.
            for note in answer.notes:
                say(f"note: {note}", aside=True)
        return answer

    def _chosen_format(self) -> str:
        if not self.json:
            return self.format or "text"
        if self.format not in (None, "json"):
            raise InputError("--json and --format are alternatives; choose one")
        return "json"
