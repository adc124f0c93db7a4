"""The commands that bring results in and take them out."""

import json as json_module
import shlex
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import incumbent
from incumbent import queries
from incumbent_cli.options import FLAT, Store


def import_(
    paths: list[Path],
    /,
    *,
    experiment: Annotated[str, Parameter(alias="-e")],
    options: Annotated[queries.Import | None, FLAT] = None,
    store: Store = None,
    json: bool = False,
) -> None:
    """Import results, all or nothing. Importing them again adds nothing.

    Parameters
    ----------
    paths
        Tables (CSV, TSV, Parquet).
    experiment
        The experiment to create, or to add to.
    json
        Print what was imported as JSON.
    """
    from incumbent_adapters.importer import import_results

    with incumbent.connect(store) as bench:
        runs, instances, added, notes = import_results(bench, paths, experiment, options or queries.Import())
    headline = (
        f"{experiment}: imported {added:,} run{'s' * (added != 1)} on {instances:,} instance{'s' * (instances != 1)}"
    )
    headline += f"; {runs.total() - added:,} were already there" * (added < runs.total())
    if json:
        rows = [{"solver": solver, "runs": count} for solver, count in runs.items()]
        print(json_module.dumps({"headline": headline, "rows": rows, "method": {"added": added}, "notes": notes}))
        return
    print(headline, *(f"  {solver!r}: {count:,} run{'s' * (count != 1)}" for solver, count in runs.items()), sep="\n")
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    where = f" --store {shlex.quote(store)}" if store else ""
    print(f"Next: incumbent {'compare' if len(runs) > 1 else 'summary'} {shlex.quote(experiment)}{where}")
