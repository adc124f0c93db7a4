"""Reads a table's rows as results, and decides what missing and failed ones mean."""

import math
import re
from typing import Any, NamedTuple

from incumbent_adapters import Reading
from incumbent_adapters.importing.formats.table.columns import ColumnUses, as_text
from incumbent_adapters.tabular.numbers import MISSING
from incumbent_adapters.tabular.table import AmbiguousError, Table, plain_name
from incumbent_proto.errors import InputError

_STATUSES = {
    word: status
    for status, words in {
        "solved": "true t yes y 1 ok solved success successful succeeded converged sat satisfiable",
        "unsolved": "false f no n 0 unsolved notsolved nosolution",
        "finished": "finished done completed feasible timeout timedout timelimit limit unknown stopped",
        "optimal": "optimal opt optimum optimumfound",
        "infeasible": "infeasible unsat unsatisfiable",
        "unbounded": "unbounded",
        "crashed": "crashed crash failed fail failure error err abort aborted memout oom outofmemory killed",
        "invalid": "invalid wrong",
        "interrupted": "interrupted running",
    }.items()
    for word in words.split()
}
"""What each word in a status column means. "solved" and "unsolved" become statuses once the rest is known."""


class ResultRow(NamedTuple):
    """The fields after `line` are named for the roles of their columns."""

    line: int
    objective: float | None
    seconds: float | None = None
    evaluations: float | None = None
    bound: float | None = None
    status: str | None = None
    budget_seconds: float | None = None
    budget_evaluations: float | None = None

    @property
    def has_finite_objective(self) -> bool:
        return self.objective is not None and math.isfinite(self.objective)


class SolverRows(NamedTuple):
    """A result for every row of the table, and the solver of each."""

    solvers: list[str]
    rows: list[ResultRow]


def long_rows(table: Table, uses: ColumnUses, reading: Reading) -> SolverRows:
    """Read a table that has one result in each row."""
    roles = uses.roles
    if "objective" in roles:
        _resolve_missing(table, [roles["objective"]], uses, reading)
    numeric = [role for role in ResultRow._fields if role in roles and role != "status"]
    columns: dict[str, list[Any]] = dict(zip(numeric, table.numbers([roles[role] for role in numeric]), strict=True))
    for clock in ("seconds", "evaluations"):
        for line, value in zip(table.lines, columns.get(clock, ()), strict=False):
            if value is not None and value < 0:
                raise InputError(f"line {line} has negative {clock}")
    if "status" in roles:
        columns["status"] = _statuses(table, roles["status"], has_objective="objective" in roles)
    absent = [None] * len(table.lines)
    fields = [columns.get(role, absent) for role in ResultRow._fields[1:]]
    rows = list(map(ResultRow, table.lines, *fields, strict=True))
    _resolve_failures(rows, reading)
    return SolverRows(uses.texts(table, "solver"), rows)


def wide_rows(table: Table, uses: ColumnUses, reading: Reading) -> list[SolverRows]:
    """Read a table that has a column of objectives for each solver."""
    solvers = uses.unused(table)
    _resolve_missing(table, solvers, uses, reading)
    try:
        columns = table.numbers(solvers)
    except AmbiguousError:
        raise
    except InputError as error:
        raise InputError(f"{error}; name the columns that are not solvers with --features") from None
    return [
        SolverRows([solver] * len(objectives), list(map(ResultRow, table.lines, objectives, strict=True)))
        for solver, objectives in zip(solvers, columns, strict=True)
    ]


def _statuses(table: Table, column: str, *, has_objective: bool) -> list[str | None]:
    cells = table.columns[column]
    words = {cell: re.sub(r"[ _]+|(?<=[a-z])-|\.0$", "", as_text(cell).lower()) for cell in set(cells) - {None}}
    unclear: set[str] = set()
    if plain_name(column) not in ("solved", "found", "success"):
        unclear |= {"0", "1"}  # As an exit code, 0 is success.
    if not has_objective:
        unclear |= {"finished", "done", "completed"}  # These do not say whether a run was solved.
    unknown = {cell for cell, word in words.items() if word not in _STATUSES or word in unclear}
    if unknown:
        known = "optimal, infeasible, solved, timeout, failed, true or false; 0 and 1 need a column named solved"
        raise InputError(f"{table.locate([column], unknown)}; a status is like {known}")
    meanings = {cell: _STATUSES[word] for cell, word in words.items()}
    return [meanings.get(cell) for cell in cells]


def _resolve_missing(table: Table, objective_columns: list[str], uses: ColumnUses, reading: Reading) -> None:
    """Replace the missing objectives that no status explains, as `--missing` says.

    An empty cell is a run that was not made. A word like NaN could as well be a run that found nothing.
    """
    choice = reading.options.missing
    statuses = table.columns[uses.roles["status"]] if "status" in uses.roles else [None] * len(table.lines)
    not_made = 0
    for name in objective_columns:
        cells = table.columns[name]
        for row, cell in enumerate(cells):
            is_word = isinstance(cell, str) and cell.lower() in MISSING
            if not (is_word or cell is None) or statuses[row] is not None:
                continue
            if is_word and choice is None:
                raise InputError(
                    f"line {table.lines[row]} has {cell!r} under {name!r}; say what that means: "
                    "--missing failed (a run with no solution), or --missing skip (a run that was not made)"
                )
            if choice == "failed":
                cells[row] = math.inf
            else:
                cells[row] = None
                not_made += 1
    if not_made:
        reading.notes.append(
            f"Missing objectives, taken as runs that were not made: {not_made:,}. See --missing failed."
        )


def _resolve_failures(rows: list[ResultRow], reading: Reading) -> None:
    """Beside a failure, an objective may be the last incumbent, or a stand-in such as 0. `--failed` says which."""
    choice = reading.options.failed
    for place, row in enumerate(rows):
        if row.status in ("unsolved", "crashed") and row.has_finite_objective:
            if choice is None:
                raise InputError(
                    f"line {row.line} is {row.status} but has an objective; say what such a value is: "
                    "--failed keep (the run's best solution), or --failed drop (a stand-in for none)"
                )
            if choice != "keep":
                rows[place] = row._replace(objective=None)
