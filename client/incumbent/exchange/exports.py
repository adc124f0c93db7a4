"""Takes an experiment out of the store. What is written appears whole, or not at all."""

from pathlib import Path
from typing import TYPE_CHECKING

from incumbent.asking import queries
from incumbent.exchange import archives, iohprofiler
from incumbent.exchange.downloads import fetch, file_name
from incumbent_proto import scratch
from incumbent_proto.errors import InputError, suggest

if TYPE_CHECKING:
    from incumbent.bench import Bench

_TABLE_FORMATS = ("csv", "parquet")
"""These are written as one file, and the others as a folder."""
_FORMATS = (*_TABLE_FORMATS, "iohprofiler", "archive")


def export(bench: Bench, experiment: str, path: Path, format: str | None, *, events: bool) -> None:
    """Write an experiment to `path`, or all experiments if `experiment` is empty."""
    format = format or _format_of(path)
    if format not in _FORMATS:
        raise InputError(f"there is no format {format!r}; {suggest(format, _FORMATS)}")
    if (not experiment and format != "archive") or (events and format not in _TABLE_FORMATS):
        raise InputError("--all writes archives, and --events is for csv and parquet")
    if _is_in_the_way(path, format):
        raise InputError(f"{path} is already there; remove it, or choose another name")
    path.absolute().parent.mkdir(parents=True, exist_ok=True)
    with scratch.draft_of(path) as draft:
        if format == "archive":
            _write_archives(bench, experiment, draft)
        elif format == "iohprofiler":
            iohprofiler.write(bench, experiment, draft)
        elif format == "csv":
            _write_csv(bench, experiment, draft, events=events)
        else:
            _write_parquet(bench, experiment, draft, events=events)


def _format_of(path: Path) -> str:
    extension = path.suffix[1:].lower()
    return extension if extension in _TABLE_FORMATS else "archive"


def _is_in_the_way(path: Path, format: str) -> bool:
    """Whether something is there that may not be replaced. An empty folder may be, and so may a file by a table."""
    if path.is_dir():
        return any(path.iterdir())
    return path.exists() and format not in _TABLE_FORMATS


def _write_archives(bench: Bench, experiment: str, folder: Path) -> None:
    """Write one experiment's archive as the folder itself, or those of all experiments as folders in it."""
    folder.mkdir()
    fetched = fetch(bench, experiment, lambda name: folder if experiment else folder / file_name(name))
    for name, archive in fetched.items():
        archives.complete(archive, name)


def _write_csv(bench: Bench, experiment: str, path: Path, *, events: bool) -> None:
    if events:
        path.write_bytes(bench.ask(experiment, queries.Events(), "csv").data)
    else:
        fetch(bench, experiment, lambda _: path.parent, ["results.csv"])
        path.with_name("results.csv").rename(path)


def _write_parquet(bench: Bench, experiment: str, path: Path, *, events: bool) -> None:
    from pyarrow import parquet

    if events:
        table = bench.ask(experiment, queries.Events()).table
    else:
        runs = bench.ask(experiment, queries.Runs()).table
        table = runs.filter(runs["counted"])
    with path.open("wb") as file:  # Arrow takes only paths that are UTF-8.
        parquet.write_table(table, file, compression="zstd")
