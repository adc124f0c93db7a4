"""From a table to its results: choose rows and columns, read the rows, and put them together into runs."""

from collections.abc import Iterator
from typing import Any

from incumbent import Instance
from incumbent.asking.queries import listed
from incumbent_adapters import Reading, Result
from incumbent_adapters.importing.formats.table.columns import ColumnUses, find_uses
from incumbent_adapters.importing.formats.table.filters import filtered
from incumbent_adapters.importing.formats.table.rows import long_rows, wide_rows
from incumbent_adapters.importing.formats.table.runs import RunKey, fill_from_trace, group_rows, traces_of
from incumbent_adapters.importing.formats.table.totals import without_totals
from incumbent_adapters.tabular.table import Table, plain_name
from incumbent_proto.errors import InputError
from incumbent_proto.messages import Sense

_DECIMAL_MARKS = {"point": ".", "comma": ",", None: None}
_TELLING_OBJECTIVES = ("makespan", "cost", "fitness", "score")
"""Answers call the objective by its column's name if it is one of these."""


def results_in(table: Table, reading: Reading) -> Iterator[Result]:
    options = reading.options
    table.decimal = _DECIMAL_MARKS[options.decimal]
    for condition in listed(options.filter):
        table = filtered(table, condition)
    uses = find_uses(table, options)
    unused = uses.unused(table)
    only_times = "objective" not in uses.roles and not options.wide
    if reading.sense is None and not only_times:
        raise InputError("say whether lower or higher objectives are better, with --sense min or --sense max")

    if options.wide:
        table = without_totals(table, uses.texts(table, "instance"), reading)
        parts = wide_rows(table, uses, reading)
    else:
        objective = plain_name(uses.roles.get("objective", ""))
        if objective in _TELLING_OBJECTIVES:
            reading.objective = objective
        if unused:
            reading.notes.append(f"Columns that were not used: {', '.join(unused):.300}. See --column and --features.")
        parts = [long_rows(table, uses, reading)]
    names = _instance_names(table, uses)
    instances = _instances(table, names, uses, reading.sense or "min")
    runs = group_rows(table, uses, names, parts, only_times=only_times)

    has_clock = "seconds" in uses.roles or "evaluations" in uses.roles
    has_one_row_a_run = options.rows_are_runs or max(map(len, runs.values()), default=0) == 1
    if has_clock and has_one_row_a_run and not only_times:
        reading.notes.append("Each run has one row, so --at, --target and curves see no result before that row's time.")
    # Rows that get worse may be a log of every evaluation, unless another column could be a setting that they vary.
    may_worsen = "evaluations" in uses.roles or not unused
    lines_in_cpu_time = _lines_in_cpu_time(table, uses)
    for key in sorted(runs, key=RunKey.sort_order):
        traces = traces_of(key, runs[key], reading, may_worsen=may_worsen)
        seed = key.whole_seed() if len(traces) == 1 else None
        for count, trace in enumerate(traces):
            label = f"{key.run}/{key.seed}/{count}"
            result = Result(key.solver, instances[key.instance], label, version=key.version, seed=seed)
            result.cpu_clock = trace[-1].line in lines_in_cpu_time
            fill_from_trace(result, trace, only_times=only_times)
            yield result


def _lines_in_cpu_time(table: Table, uses: ColumnUses) -> set[int]:
    lines = set()
    for line, cell in zip(table.lines, uses.texts(table, "cpu_clock"), strict=True):
        if cell.lower() in ("true", "yes", "1"):
            lines.add(line)
        elif cell.lower() not in ("false", "no", "0", ""):
            raise InputError(f"line {line} has {cell!r:.60} under {uses.roles['cpu_clock']!r}; write true or false")
    return lines


def _instance_names(table: Table, uses: ColumnUses) -> list[str]:
    """Return the instance of each row. Rows without names are numbered, with leading zeros so that they sort."""
    if "instance" in uses.roles:
        return uses.texts(table, "instance")
    count = len(table.lines)
    digits = len(str(count))
    return [str(number).zfill(digits) for number in range(1, count + 1)]


def _instances(table: Table, names: list[str], uses: ColumnUses, sense: Sense) -> dict[str, Instance]:
    columns = {name: table.features(name) for name in uses.features}
    best_column = uses.roles.get("best_known", "")
    if "best_known" in uses.roles:
        (columns[best_column],) = table.numbers([best_column])
    facts: dict[str, dict[str, Any]] = {name: {} for name in names}
    for column, cells in columns.items():
        for line, name, cell in zip(table.lines, names, cells, strict=True):
            if cell is not None and facts[name].setdefault(column, cell) != cell:
                raise InputError(f"line {line} gives {name!r} a second value of {column!r}; see --column instance=A+B")
    instances = {}
    for name, features in facts.items():
        best_known = features.pop(best_column, None)
        instances[name] = Instance(name=name, best_known=best_known, features=features, sense=sense)
    return instances
