"""Numbers as people read them."""

import math

_UNITS_OF_TIME = ((86400, "days"), (3600, "h"), (60, "min"))


def number(value: float, digits: int = 4) -> str:
    """To so many significant digits, but with all that stand before the point."""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0:.{digits}g}"  # Adding 0 turns −0 into 0.


def percent(share: float) -> str:
    if 0.00995 <= abs(share) < 1:
        return f"{100 * share:.1f}%"
    return f"{number(100 * share, 2)}%" if math.isfinite(share) else number(share)


def factor(ratio: float) -> str:
    """Like "12,000 times"."""
    return f"{number(float(f'{ratio:.2g}'), 2)} times"


def confidence_level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def p_value(p: float) -> str:
    return f"{p:.2g}" if p >= 1e-4 else f"{p:.1g}"


def duration(seconds: float) -> str:
    """In the largest unit of which there are at least two."""
    for size, unit in _UNITS_OF_TIME:
        if seconds >= 2 * size:
            return f"{number(seconds / size, 2)} {unit}"
    return f"{number(seconds, 2)} s"
