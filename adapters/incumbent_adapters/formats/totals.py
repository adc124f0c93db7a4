"""The rows in which a paper's table sums up its other rows. Counted as instances, they could change the verdict."""

import re

from incumbent_adapters import Reading
from incumbent_adapters.formats.tables import Table
from incumbent_proto.errors import InputError

_MEANS = {"mean", "means", "average", "averages", "avg", "geomean", "gmean", "averagerank", "meanrank", "subtotal"}
"""No instance is called this, wherever it stands."""
_FIGURES = {
    *_MEANS,
    *("median", "total", "sum", "overall", "sgm", "iqm", "std", "stdev", "stddev", "sd", "dev", "deviation"),
    *("variance", "min", "max", "minimum", "maximum", "best", "worst", "rank", "ranks", "count", "solved", "optimal"),
    *("win", "wins", "tie", "ties", "loss", "losses"),
}
_QUALIFIERS = {
    "geometric",
    "geo",
    "shifted",
    "arithmetic",
    "standard",
    "st",
    "of",
    "no",
    "number",
    "gap",
    "time",
    "all",
}


def without_totals(table: Table, names: list[str], reading: Reading) -> Table:
    words = [set(re.findall(r"[^\W_]+", re.sub(r"\(.*\)", "", name.lower()))) - _QUALIFIERS for name in names]
    end = len(names)
    while end and words[end - 1] and words[end - 1] <= _FIGURES:
        end -= 1
    means = [row for row, each in enumerate(words) if each & _MEANS and each <= _FIGURES]
    if means and means[-1] < end:
        raise InputError(
            f"line {table.lines[means[-1]]}, {names[means[-1]]!r}, sums up others, so {names[end - 1]!r} below it may "
            "be no instance either; leave out the rows that are none, with --filter COLUMN!=NAME"
        )
    if totals := {*means, *range(end, len(names))}:
        listed = ", ".join(f"{names[row]!r} (line {table.lines[row]})" for row in sorted(totals))
        reading.notes.append(f"Left out as summing up other rows: {listed:.300}.")
    return table.only([row for row in range(len(names)) if row not in totals]) if totals else table
