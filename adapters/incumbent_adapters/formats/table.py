"""Tables of results: one row for each run or improvement, or with `--wide` one column for each solver."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Instance
from incumbent.queries import listed
from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.formats import tables
from incumbent_adapters.formats.columns import SYNONYMS, as_text, filtered, find_roles, named
from incumbent_adapters.formats.tables import Table, key
from incumbent_proto.errors import InputError
from incumbent_proto.messages import EVENT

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
_WAYS_OUT = (
    "name the column that tells them apart (--column run=NAME), keep some (--filter NAME=VALUE), "
    "or pass --rows-are-runs"
)
_TOTALS = ("mean", "average", "avg", "median", "total", "sum", "geomean", "overall", "averagerank", "meanrank")


class Row(NamedTuple):
    line: int
    objective: float | None
    seconds: float | None = None
    evaluations: float | None = None
    bound: float | None = None
    status: str | None = None


class TableFormat(Format):
    name = "table"
    in_folders = False

    def claims(self, path: Path) -> bool:
        return True

    def read(self, path: Path, reading: Reading) -> Iterator[Result]:
        given = [text.partition("=")[2] for text in listed(reading.options.column)]
        return results(tables.read(path, [*given, *(name for names in SYNONYMS.values() for name in names)]), reading)


def results(table: Table, reading: Reading) -> Iterator[Result]:
    options = reading.options
    table.decimal = {"point": ".", "comma": ",", None: None}[options.decimal]
    table = filtered(table, listed(options.filter))
    features = [named(table, name.strip()) for names in listed(options.features) for name in names.split(",")]
    roles = find_roles(table, options, features)
    if (
        "objective" in roles
        and not options.wide
        and key(roles["objective"]) in ("makespan", "cost", "fitness", "score")
    ):
        reading.objective = key(roles["objective"])
    timed = "objective" not in roles and not options.wide
    if reading.sense is None and not timed:
        raise InputError("say whether lower or higher objectives are better, with --sense min or --sense max")

    def text(role: str) -> list[str]:
        return list(map(as_text, table.columns[roles[role]])) if role in roles else [""] * len(table.lines)

    solvers = [name for name in table.columns if name and name not in (*roles.values(), *features)]
    if options.wide and "instance" in roles and table.lines and key(text("instance")[-1]) in _TOTALS:
        reading.notes.append(f"Line {table.lines[-1]}, {text('instance')[-1]!r}, sums up the others and was left out.")
        table = table.only(range(len(table.lines) - 1))
    elif solvers and not options.wide:
        reading.notes.append(f"Columns that were not used: {', '.join(solvers):.300}. See --column and --features.")
    _settle_missing(table, solvers if options.wide else [] if timed else [roles["objective"]], roles, reading)
    width = len(str(len(table.lines)))
    names = text("instance") if "instance" in roles else [f"{row + 1:0{width}}" for row in range(len(table.lines))]
    instances = _instances(table, names, roles, features, reading.sense or "min")
    runs: dict[Any, list[Row]] = defaultdict(list)
    for owners, rows in _wide_rows(table, solvers) if options.wide else [(text("solver"), _rows(table, roles))]:
        made = [
            row.objective is not None
            or (row.seconds is not None if timed else False)
            or row.status not in (None, "solved")
            for row in rows
        ]
        for identity, row, kept in zip(
            zip(
                owners,
                text("version"),
                names,
                *([cell.removesuffix(".0") for cell in text(role)] for role in ("run", "seed")),
                strict=True,
            ),
            rows,
            made,
            strict=True,
        ):
            if kept and not (identity[0] and identity[2]):
                raise InputError(f"line {row.line} has no {'instance' if identity[0] else 'solver'}")
            if (
                kept or row.bound is not None or (identity in runs and (row.seconds or row.evaluations))
            ) and row.status != "interrupted":
                runs[identity].append(row)

    for identity in sorted(
        runs,
        key=lambda identity: (identity[0], identity[2], len(identity[3]), identity[3], len(identity[4]), identity[4]),
    ):
        (solver, version, name, run, seed), rows = identity, runs[identity]
        if options.rows_are_runs:
            traces = [[row] for row in sorted(rows, key=lambda row: repr(row[1:]))]
        elif len(rows) > 1 and not (run or seed):
            raise InputError(
                f"{_both(rows, solver, name)}, which could be repeats, a trace or different settings; {_WAYS_OUT}"
            )
        else:
            raw = "evaluations" in roles or not solvers
            traces = [_trace(rows, solver, name, -1 if reading.sense == "max" else 1, raw=raw)]
        for count, trace in enumerate(traces):
            number = int(seed) if re.fullmatch(r"\d{1,20}", seed) and int(seed) < 2**64 and len(traces) == 1 else None
            yield _result(
                Result(solver, instances[name], f"{run}/{seed}/{count}", seed=number, version=version), trace, timed
            )


def _settle_missing(table: Table, names: list[str], roles: dict[str, str], reading: Reading) -> None:
    """An empty objective is a run that was not made. A word like NaN could as well be a run that found nothing."""
    choice, empty = reading.options.missing, 0
    explained = table.columns[roles["status"]] if "status" in roles else [None] * len(table.lines)
    for name in names:
        cells = table.columns[name]
        for row, cell in enumerate(cells):
            word = isinstance(cell, str) and cell.lower() in tables.MISSING
            if (word or cell is None) and explained[row] is None:
                if word and choice is None:
                    raise InputError(
                        f"line {table.lines[row]} has {cell!r} under {name!r}; say what that means: "
                        "--missing failed (a run with no solution), or --missing skip (a run that was not made)"
                    )
                cells[row], empty = (math.inf, empty) if choice == "failed" else (None, empty + 1)
    if empty:
        reading.notes.append(f"Missing objectives, taken as runs that were not made: {empty:,}. See --missing failed.")


def _result(result: Result, trace: list[Row], timed: bool) -> Result:
    last = trace[-1]
    status = next((row.status for row in reversed(trace) if row.status), None)
    clocks = [
        max((value for row in trace if (value := getattr(row, clock)) is not None), default=math.inf)
        for clock in ("seconds", "evaluations")
    ]
    result.seconds = clocks[0] if clocks[0] < math.inf else None
    result.evaluations = math.ceil(clocks[1]) if clocks[1] < math.inf else None
    if timed and status in (None, "solved"):
        if last.seconds is None:
            raise InputError(f"line {last.line} is solved, but has no time")
        status = "optimal" if last.seconds < math.inf else "finished"
    if status == "infeasible" and last.objective is not None and math.isfinite(last.objective):
        status, result.reason = "invalid", "its solution is infeasible"
    if status not in ("unsolved", "crashed"):
        cells = ((row.seconds, row.evaluations, row.objective, row.bound) for row in trace)
        result.events = b"".join(
            EVENT.pack(*(math.nan if x is None or math.isinf(x) else x for x in event)) for event in cells
        )
    result.status = "finished" if status in (None, "solved", "unsolved") else str(status)
    return result


def _trace(rows: list[Row], solver: str, instance: str, sign: int, *, raw: bool) -> list[Row]:
    """Rows that share a run, in the order of their clock.

    They must show a best so far, unless they stand in order and are `raw`: no other column could be a setting.
    """
    if len(rows) == 1:
        return rows

    def clock(row: Row) -> tuple[float, float]:
        return row.seconds or 0, row.evaluations or 0

    ordered = sorted(rows, key=lambda row: (clock(row), -sign * (row.objective or 0)))
    costs = [sign * row.objective for row in ordered if row.objective is not None]
    rising = raw and all(clock(a) < clock(b) for a, b in pairwise(rows))
    counts = [row.evaluations for row in ordered if row.evaluations is not None]
    improving = costs == sorted(costs, reverse=True) and clock(ordered[0]) < clock(ordered[-1])
    if not (rising or improving) or counts != sorted(counts):
        raise InputError(
            f"{_both(rows, solver, instance)} in one run, but are no trace of improvements along a clock; {_WAYS_OUT}"
        )
    return ordered


def _both(rows: list[Row], solver: str, instance: str) -> str:
    return f"lines {rows[0].line} and {rows[1].line} are both {solver!r} on {instance!r}"


def _rows(table: Table, roles: dict[str, str]) -> list[Row]:
    numeric = [role for role in ("objective", "seconds", "evaluations", "bound") if role in roles]
    columns: dict[str, list[Any]] = dict(zip(numeric, table.numbers([roles[role] for role in numeric]), strict=True))
    for role in {"seconds", "evaluations"} & columns.keys():
        for line, value in zip(table.lines, columns[role], strict=True):
            if value is not None and value < 0:
                raise InputError(f"line {line} has negative {role}")
    if "status" in roles:
        cells = table.columns[roles["status"]]
        words = {cell: re.sub(r"[ _]+|(?<=[a-z])-|\.0$", "", as_text(cell).lower()) for cell in set(cells) - {None}}
        # 0 is success as an exit code, and `done` does not say whether a run was solved.
        unclear: tuple[str, ...] = ("0", "1") if key(roles["status"]) not in ("solved", "found", "success") else ()
        unclear += ("finished", "done", "completed") if "objective" not in roles else ()
        if unknown := {cell for cell, word in words.items() if word not in _STATUSES or word in unclear}:
            known = "optimal, infeasible, solved, timeout, failed, true or false; 0 and 1 need a column named solved"
            raise InputError(f"{table.place([roles['status']], unknown.__contains__)}; a status is like {known}")
        meaning = {cell: _STATUSES[word] for cell, word in words.items()}
        columns["status"] = [meaning.get(cell) for cell in cells]
    absent = [None] * len(table.lines)
    return [
        Row(*row) for row in zip(table.lines, *(columns.get(name, absent) for name in Row._fields[1:]), strict=True)
    ]


def _wide_rows(table: Table, solvers: list[str]) -> list[tuple[list[str], list[Row]]]:
    try:
        columns = table.numbers(solvers)
    except tables.AmbiguousError:
        raise
    except InputError as error:
        raise InputError(f"{error}; name the columns that are not solvers with --features") from None
    return [
        ([solver] * len(column), list(map(Row, table.lines, column)))
        for solver, column in zip(solvers, columns, strict=True)
    ]


def _instances(
    table: Table, names: list[str], roles: dict[str, str], features: list[str], sense: Any
) -> dict[str, Instance]:
    columns = {name: table.features(name) for name in features}
    if "best_known" in roles:
        columns[roles["best_known"]] = table.numbers([roles["best_known"]])[0]
    facts: dict[str, dict[str, Any]] = {name: {} for name in names}
    for column, cells in columns.items():
        for line, name, cell in zip(table.lines, names, cells, strict=True):
            if cell is not None and facts[name].setdefault(column, cell) != cell:
                raise InputError(f"line {line} gives {name!r} a second value of {column!r}; see --column instance=A+B")
    best = roles.get("best_known", "")
    return {
        name: Instance(name=name, best_known=known.pop(best, None), features=known, sense=sense)
        for name, known in facts.items()
    }


@hook
def incumbent_formats() -> list[type[Format]]:
    return [TableFormat]
