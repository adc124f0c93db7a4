"""Options that commands share."""

import sys
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import incumbent
from incumbent.bench import store_or_default
from incumbent.channel import Channel
from incumbent_proto.errors import InputError, NotFoundError

FLAT = Parameter(name="*")
Store = Annotated[
    str | None,
    Parameter(
        help="A folder, or grpc(s)://HOST:PORT with INCUMBENT_TOKEN. By default INCUMBENT_STORE, or ./.incumbent."
    ),
]


def connect_existing(store: str | None) -> incumbent.Bench:
    """A question must not create a store, as a mistyped path would."""
    folder = Channel(store_or_default(store), None).folder
    if folder and not folder.database.exists():
        raise NotFoundError(
            f"there is no store in {folder.path}; pass --store, or begin with `incumbent demo` or `init`"
        )
    return incumbent.connect(store)


@dataclass(kw_only=True, eq=False, repr=False)
class Output:
    store: Store = None
    json: bool = False
    """Print the whole answer as JSON."""
    format: Literal["text", "json", "csv", "markdown"] | None = None
    """Print the table, with all its columns, in this format."""

    @property
    def chosen(self) -> str:
        if self.json and self.format not in (None, "json"):
            raise InputError("--json and --format are alternatives; choose one")
        return "json" if self.json else self.format or "text"

    def show(self, bench: incumbent.Bench, experiment: str, query: Any) -> incumbent.Answer:
        answer = bench.ask(experiment, query, self.chosen)
        self.print(answer)
        return answer

    def print(self, answer: incumbent.Answer) -> None:
        sys.stdout.flush()
        sys.stdout.buffer.write(answer.data)
        sys.stdout.flush()
        if self.chosen not in ("text", "json"):
            for note in answer.notes:
                print(f"note: {note}", file=sys.stderr)
