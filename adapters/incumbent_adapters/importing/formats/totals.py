"""The rows in which a paper's table sums up its other rows. Counted as instances, they could change the verdict."""

import re

from incumbent_adapters import Reading
from incumbent_adapters.importing.formats.tables import Table
from incumbent_proto.errors import InputError

_MEANS = {"mean", "means", "average", "averages", "avg", "geomean", "gmean", "total", "totals", "subtotal"}
"""A row that is called this is no instance, wherever it stands."""
_FIGURES = {
    *_MEANS,
    *("median", "sum", "overall", "all", "sgm", "iqm", "std", "stdev", "stddev", "sd", "deviation", "variance", "arpd"),
    *("min", "max", "minimum", "maximum", "best", "worst", "rank", "ranks", "averagerank", "meanrank", "count", "gap"),
    *("time", "solved", "optimal", "win", "wins", "tie", "ties", "loss", "losses"),
    *("w/t/l", "+/=/-", "+/-/=", "p-value"),
}
_QUALIFIERS = {
    *("geometric", "geo", "shifted", "arithmetic", "standard", "st", "dev", "grand", "friedman"),
    *("of", "no", "number", "solutions"),
}
_WORD = re.compile(r"w/t/l|\+/./.|p-value|[^\W_]+")


def without_totals(table: Table, names: list[str], reading: Reading) -> Table:
    plain = [re.sub(r"\(\D.*\)", "", name.lower()) for name in names]
    words = [set(_WORD.findall(name)) - _QUALIFIERS for name in plain]
    means = [
        row
        for row, each in enumerate(words)
        if each & _MEANS and (each <= _FIGURES or plain[row].split()[0].rstrip(".:") in _MEANS)
    ]
    totals, end = set(means), len(names)
    while end - 1 in totals or (end and words[end - 1] and words[end - 1] <= _FIGURES):
        totals.add(end := end - 1)
    if means and means[-1] < end:
        raise InputError(
            f"line {table.lines[means[-1]]}, {names[means[-1]]!r}, sums up others, "
            f"so line {table.lines[end - 1]} below "
            "it may be no instance either; leave out the rows that are none, with --filter COLUMN!=NAME"
        )
    if not totals:
        return table
    listed = ", ".join(f"{names[row]!r} (line {table.lines[row]})" for row in sorted(totals))
    if not means and 2 * len(totals) >= len(names):
        raise InputError(f"{listed:.300} may be instances, or sum up the other rows; rename or remove them")
    reading.notes.append(f"Left out as summing up other rows: {listed:.300}.")
    return table.only([row for row in range(len(names)) if row not in totals])
