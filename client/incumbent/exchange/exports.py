"""Takes an experiment out of the store. What is written appears whole, or not at all."""

from pathlib import Path
from typing import TYPE_CHECKING

from incumbent.asking import queries
from incumbent.exchange import archives, iohprofiler
from incumbent.exchange.downloads import fetch, file_name
from incumbent_proto import scratch
from incumbent_proto.errors import InputError, suggest

if TYPE_CHECKING:
    from incumbent.connection.bench import Bench

_FORMATS = ("csv", "parquet", "iohprofiler", "archive")


def export(bench: "Bench", experiment: str, path: Path, format: str | None, *, events: bool) -> None:
    """An empty `experiment` means all."""
    format = format or (path.suffix[1:].lower() if path.suffix[1:].lower() in _FORMATS[:2] else "archive")
    if format not in _FORMATS:
        raise InputError(f"there is no format {format!r}; {suggest(format, _FORMATS)}")
    if (not experiment and format != "archive") or (events and format not in _FORMATS[:2]):
        raise InputError("--all writes archives, and --events is for csv and parquet")
    if path.exists() and (any(path.iterdir()) if path.is_dir() else format not in _FORMATS[:2]):
        raise InputError(f"{path} is already there; remove it, or choose another name")
    path.absolute().parent.mkdir(parents=True, exist_ok=True)
    with scratch.draft_of(path) as draft:
        if format == "archive":
            draft.mkdir()
            for name, folder in fetch(
                bench, experiment, lambda name: draft if experiment else draft / file_name(name)
            ).items():
                archives.complete(folder, name)
        elif format == "iohprofiler":
            iohprofiler.write(bench, experiment, draft)
        elif events and format == "csv":
            draft.write_bytes(bench.ask(experiment, queries.Events(), "csv").data)
        elif format == "csv":
            fetch(bench, experiment, lambda _: draft.parent, ["results.csv"])
            draft.with_name("results.csv").rename(draft)
        else:
            from pyarrow import parquet

            table = bench.ask(experiment, queries.Events() if events else queries.Runs()).table
            with draft.open("wb") as file:  # Arrow takes only paths that are UTF-8.
                parquet.write_table(table if events else table.filter(table["counted"]), file, compression="zstd")
