"""What solvers report, in whatever types they use, as floats and JSON."""

import math
from numbers import Real
from typing import Any

from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_proto.messages import to_float


def as_float(value: Any) -> float:
    """The float in a number, a NumPy or tensor scalar, a container of one, or a pair of one and its gradient.

    None is NaN.
    """
    try:
        if isinstance(value, (float, int, Real)):
            return to_float(value)
        if value is None:
            return math.nan
        if isinstance(value, list | tuple):
            if len(value) == 2 and _is_vector(value[1]):
                return as_float(value[0])
            (only,) = value
            return as_float(only)
        if hasattr(value, "filled"):  # NumPy's masked value would read as 0.
            value = value.astype(float).filled(math.nan)
        return float(value.item() if hasattr(value, "item") else value)
    except InputError:
        raise
    except TypeError, ValueError, OverflowError, RuntimeError:
        raise InputError(
            f"expected one real number, not {value!r:.60}; with run.wrap(f, batch=True), one for each point"
        ) from None


def _is_vector(value: Any) -> bool:
    """Whether it is a list or an array. The shape of a NumPy scalar is empty."""
    return bool(value.shape) if hasattr(value, "shape") else isinstance(value, list)


def encode_solution(solution: Any) -> bytes:
    """The solution as JSON. It is encoded at once, since solvers go on changing what they have reported."""
    from msgspec import json

    try:
        encoded = json.encode(solution, enc_hook=lambda value: value.tolist())
    except TypeError, AttributeError, ValueError, OverflowError:
        raise InputError(f"a solution is text, or numbers, lists, dicts and arrays; not {solution!r:.60}") from None
    if len(encoded) > limits.SOLUTION_BYTES:
        raise InputError(f"this solution takes {len(encoded):,} bytes, and the limit is {limits.SOLUTION_BYTES:,}")
    return encoded


def decode_solution(encoded: bytes) -> Any:
    from msgspec import json

    return json.decode(encoded)
