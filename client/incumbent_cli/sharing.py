"""The commands that bring results in and take them out."""

import json as json_module
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import incumbent
from incumbent.asking import queries
from incumbent.experiment import deletion
from incumbent_cli.options import FLAT, Output, Store, connect_existing
from incumbent_cli.terminal import say
from incumbent_proto.errors import Error, InputError
from incumbent_proto.text import count

_REPORT = Path("report.html")


def import_(
    paths: list[Path],
    /,
    *,
    experiment: Annotated[str | None, Parameter(alias="-e")] = None,
    options: Annotated[queries.Import | None, FLAT] = None,
    store: Store = None,
    json: bool = False,
) -> None:
    """Import results, all or nothing. Importing them again adds nothing.

    Parameters
    ----------
    paths
        Tables (CSV, TSV, Parquet); archives; or folders, zip or tar files from IOHprofiler, COCO, moptipy or ASlib.
    experiment
        The experiment to create, or to add to. Archives know their own.
    json
        Print what was imported as JSON.
    """
    from incumbent_adapters.importing.importer import import_results

    with incumbent.connect(store) as bench:
        names, runs, added, notes = import_results(bench, paths, experiment, options or queries.Import())
    headline = f"{', '.join(names)}: imported {count(added, 'run')}"
    if added < runs.total():
        headline += f"; {runs.total() - added:,} were already there"
    if json:
        rows = [{"solver": solver, "runs": number} for solver, number in runs.items()]
        say(json_module.dumps({"headline": headline, "rows": rows, "method": {"added": added}, "notes": notes}))
        return
    say(headline)
    for solver, number in runs.items():
        say(f"  {solver!r}: {count(number, 'run')}")
    for note in notes:
        say(f"note: {note}", aside=True)
    where = f" --store {shlex.quote(store)}" if store else ""
    say(f"Next: incumbent {'compare' if len(runs) > 1 else 'summary'} {shlex.quote(names[0])}{where}")


def export(
    *names: str,
    format: Literal["csv", "parquet", "iohprofiler", "archive"] | None = None,
    all: bool = False,
    events: bool = False,
    store: Store = None,
) -> None:
    """Export an experiment: export EXPERIMENT OUT. Or back up the store: export --all OUT.

    Parameters
    ----------
    format
        By default, what OUT's extension says, or else an archive, from which `import` restores everything.
    all
        Every experiment as an archive, all from one moment, even while runs are being written.
    events
        In csv and parquet, a row for each improvement instead of each run.
    """
    from incumbent.exchange.exports import export

    expected = 1 if all else 2
    if len(names) != expected or not (names[0] and names[-1]):
        raise InputError("write: incumbent export EXPERIMENT OUT, or incumbent export --all OUT")
    with connect_existing(store) as bench:
        export(bench, "" if all else names[0], Path(names[-1]), format, events=events)
    say(f"Wrote {names[-1]}")


def report(
    experiment: str,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="FILE.html, or FILE.md for a short form.")] = _REPORT,
    query: Annotated[queries.Report | None, FLAT] = None,
    store: Store = None,
) -> None:
    """Write the verdict, charts, failures, audit and a methods paragraph as one page that works offline."""
    with connect_existing(store) as bench:
        say(bench.experiment(experiment).report(output, **vars(query or queries.Report())).headline)
    say(f"Wrote {output}")


def sql(experiment: str, query: str, /, *, output: Annotated[Output | None, FLAT] = None) -> None:
    """Query an experiment's tables with DuckDB's SQL: runs, events, instances and solvers."""
    output = output or Output()
    with connect_existing(output.store) as bench:
        output.show_answer(lambda format: bench.experiment(experiment).sql(query, format))


def delete(
    experiment: str,
    /,
    *,
    solver: list[str] | None = None,
    status: str | None = None,
    run: str | None = None,
    yes: Annotated[bool, Parameter(alias="-y")] = False,
    store: Store = None,
) -> None:
    """Delete runs, or with no option the whole experiment. It asks first, and `audit` tells of it afterwards.

    Parameters
    ----------
    solver
        Only this solver's runs, or those of NAME@VERSION.
    status
        Only runs with this status. Deleted runs that are planned are made again by `run`.
    run
        Only the run whose id starts like this.
    yes
        Do not ask.
    """
    request = deletion(experiment, solver, status, run)
    with connect_existing(store) as bench:
        bench.flush()
        (found,) = bench.channel.call("Delete", request)
        if not yes:
            say(f"Delete {found.description}? [y/N] ", end="", aside=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise Error("nothing was deleted; answer y, or pass --yes")
        request.confirm = found.runs
        (deleted,) = bench.channel.call("Delete", request)
        say(f"Deleted {deleted.description}")
