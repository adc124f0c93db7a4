"""What an analysis returns, and the words and numbers that answers are made of."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class Answer:
    headline: str
    table: pa.Table
    method: dict[str, Any] = field(default_factory=dict)
    """Its `description` is shown under the headline."""
    notes: Sequence[str] = ()
    columns: Sequence[str] = ()
    """The columns that matter most. Empty means all."""
    palette: Sequence[str] = ()


def table(columns: Mapping[str, Any]) -> pa.Table:
    """NaN becomes a missing value."""
    return pa.table(
        {
            name: values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
            for name, values in columns.items()
        }
    )


def table_of_rows(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    return table({name: [row.get(name) for row in rows] for name in dict.fromkeys(key for row in rows for key in row)})


def listing(names: Iterable[object], most: int = 4) -> str:
    """Like "a, b and c", or "a, b, c and 7 more"."""
    words = [str(name) for name in names]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def number(value: float, digits: int = 4) -> str:
    """To so many significant digits, but with all that stand before the point."""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0:.{digits}g}"


def percent(share: float) -> str:
    if 0.00995 <= abs(share) < 1:
        return f"{100 * share:.1f}%"
    return number(100 * share, 2) + "%" * math.isfinite(share)


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def p_value(p: float) -> str:
    return f"{p:.2g}" if p >= 1e-4 else f"{p:.1g}"


def duration(seconds: float) -> str:
    size, unit = next(pair for pair in ((86400, "days"), (3600, "h"), (60, "min"), (0, "s")) if seconds >= 2 * pair[0])
    return f"{number(seconds / (size or 1), 2)} {unit}"
