"""Tables of results: one row for each run or improvement, or with `--wide` one column for each solver."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Budget, Instance
from incumbent.asking.queries import listed
from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.importing.formats import tables
from incumbent_adapters.importing.formats.columns import SYNONYMS, as_text, filtered, find_roles, named
from incumbent_adapters.importing.formats.tables import Table, key
from incumbent_adapters.importing.formats.totals import without_totals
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


class Row(NamedTuple):
    line: int
    objective: float | None
    seconds: float | None = None
    evaluations: float | None = None
    bound: float | None = None
    status: str | None = None
    budget_seconds: float | None = None
    budget_evaluations: float | None = None


class Identity(NamedTuple):
    """What the rows of one run share."""

    solver: str
    version: str
    instance: str
    run: str
    seed: str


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
    timed = "objective" not in roles and not options.wide
    if reading.sense is None and not timed:
        raise InputError("say whether lower or higher objectives are better, with --sense min or --sense max")
    if key(roles.get("objective", "")) in ("makespan", "cost", "fitness", "score") and not options.wide:
        reading.objective = key(roles["objective"])
    others = [name for name in table.columns if name and name not in (*roles.values(), *features)]
    if options.wide:
        table = without_totals(table, _text(table, roles, "instance"), reading)
        _settle_missing(table, others, roles, reading)
        parts = _wide_rows(table, others)
    else:
        if others:
            reading.notes.append(f"Columns that were not used: {', '.join(others):.300}. See --column and --features.")
        _settle_missing(table, [] if timed else [roles["objective"]], roles, reading)
        parts = [(_text(table, roles, "solver"), _settle_failures(_rows(table, roles), reading))]
    names = _text(table, roles, "instance")
    if "instance" not in roles:
        names = [f"{row + 1:0{len(str(len(names)))}}" for row in range(len(names))]
    instances = _instances(table, names, roles, features, reading.sense or "min")
    runs = _runs(table, roles, names, parts, timed=timed)
    raw = "evaluations" in roles or not others
    if (
        not timed
        and roles.keys() & {"seconds", "evaluations"}
        and (options.rows_are_runs or max(map(len, runs.values()), default=0) == 1)
    ):
        reading.notes.append("Each run has one row, so --at, --target and curves see no result before that row's time.")
    for who in sorted(runs, key=lambda who: (who.solver, who.instance, len(who.run), who.run, len(who.seed), who.seed)):
        traces = _traces(runs[who], who, reading, raw=raw)
        has_seed = re.fullmatch(r"\d{1,20}", who.seed) and int(who.seed) < 2**64 and len(traces) == 1
        for count, trace in enumerate(traces):
            result = Result(who.solver, instances[who.instance], f"{who.run}/{who.seed}/{count}", version=who.version)
            result.seed = int(who.seed) if has_seed else None
            yield _result(result, trace, timed)


def _text(table: Table, roles: dict[str, str], role: str) -> list[str]:
    return list(map(as_text, table.columns[roles[role]])) if role in roles else [""] * len(table.lines)


def _runs(
    table: Table, roles: dict[str, str], names: list[str], parts: list[tuple[list[str], list[Row]]], *, timed: bool
) -> dict[Identity, list[Row]]:
    """The rows of each run that was made."""
    versions = _text(table, roles, "version")
    numbers = [[cell.removesuffix(".0") for cell in _text(table, roles, role)] for role in ("run", "seed")]
    runs: dict[Identity, list[Row]] = defaultdict(list)
    for solvers, rows in parts:
        for who, row in zip(map(Identity, solvers, versions, names, *numbers), rows, strict=True):
            made = (row.seconds if timed else row.objective) is not None or row.status not in (None, "solved")
            if made and not (who.solver and who.instance):
                raise InputError(f"line {row.line} has no {'instance' if who.solver else 'solver'}")
            continues = row.bound is not None or (who in runs and (row.seconds or row.evaluations))
            if (made or continues) and row.status != "interrupted":
                runs[who].append(row)
    return runs


def _traces(rows: list[Row], who: Identity, reading: Reading, *, raw: bool) -> list[list[Row]]:
    if reading.options.rows_are_runs:
        return [[row] for row in sorted(rows, key=lambda row: repr(row[1:]))]
    if len(rows) > 1 and not (who.run or who.seed):
        raise InputError(
            f"{_both(rows, who.solver, who.instance)}, which could be repeats, a trace or different settings; "
            f"{_WAYS_OUT}"
        )
    return [_trace(rows, who.solver, who.instance, -1 if reading.sense == "max" else 1, raw=raw)]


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


def _settle_failures(rows: list[Row], reading: Reading) -> list[Row]:
    """Beside a failure, an objective may be the last incumbent, or a stand-in such as 0."""
    choice = reading.options.failed
    for place, row in enumerate(rows):
        if row.status in ("unsolved", "crashed") and math.isfinite(
            math.inf if row.objective is None else row.objective
        ):
            if choice is None:
                raise InputError(
                    f"line {row.line} is {row.status} but has an objective; say what such a value is: "
                    "--failed keep (the run's best solution), or --failed drop (a stand-in for none)"
                )
            rows[place] = row if choice == "keep" else row._replace(objective=None)
    return rows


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
    if last.budget_seconds or last.budget_evaluations:
        result.budget = Budget(last.budget_seconds, int(last.budget_evaluations or 0) or None)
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
    numeric = [role for role in Row._fields if role in roles and role != "status"]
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
