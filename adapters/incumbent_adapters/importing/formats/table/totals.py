"""The rows in which a paper's table sums up its other rows. Counted as instances, they could change the verdict."""

import re

from incumbent_adapters import Reading
from incumbent_adapters.tabular.table import Table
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
"""A row that is called only these is no instance if it stands at the foot of the table."""
_QUALIFIERS = {
    *("geometric", "geo", "shifted", "arithmetic", "standard", "st", "dev", "grand", "friedman"),
    *("of", "no", "number", "solutions"),
}
_WORD = re.compile(r"w/t/l|\+/./.|p-value|[^\W_]+")


def without_totals(table: Table, names: list[str], reading: Reading) -> Table:
    """Return the table without the rows that sum up others, given each row's name. If that is unclear, ask."""
    means = [row for row, name in enumerate(names) if _is_mean(name)]
    foot = len(names)
    while foot > 0 and (_is_mean(names[foot - 1]) or _is_figure(names[foot - 1])):
        foot -= 1
    if means and means[-1] < foot:
        raise InputError(
            f"line {table.lines[means[-1]]}, {names[means[-1]]!r}, sums up others, "
            f"so line {table.lines[foot - 1]} below "
            "it may be no instance either; leave out the rows that are none, with --filter COLUMN!=NAME"
        )
    totals = {*means, *range(foot, len(names))}
    if not totals:
        return table
    listed = ", ".join(f"{names[row]!r} (line {table.lines[row]})" for row in sorted(totals))
    if not means and 2 * len(totals) >= len(names):
        raise InputError(f"{listed:.300} may be instances, or sum up the other rows; rename or remove them")
    reading.notes.append(f"Left out as summing up other rows: {listed:.300}.")
    return table.only([row for row in range(len(names)) if row not in totals])


def _is_mean(name: str) -> bool:
    words = _words(name)
    if words.isdisjoint(_MEANS):
        return False
    first_word = _without_remarks(name).split()[0].rstrip(".:")
    return words <= _FIGURES or first_word in _MEANS


def _is_figure(name: str) -> bool:
    words = _words(name)
    return bool(words) and words <= _FIGURES


def _words(name: str) -> set[str]:
    return set(_WORD.findall(_without_remarks(name))) - _QUALIFIERS


def _without_remarks(name: str) -> str:
    """Drop a remark in brackets, like "(all runs)". A number in brackets may be part of an instance's name."""
    return re.sub(r"\(\D.*\)", "", name.lower())
