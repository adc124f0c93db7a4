"""Refuses a table that is too large, before it is read."""

from incumbent_adapters.files import check_fits_in_memory
from incumbent_proto import limits
from incumbent_proto.errors import InputError

# Importing takes at least this much memory.
_BYTES_FOR_A_CELL = 100
_BYTES_FOR_A_ROW = 400


def check_size(rows: int, cells: int) -> None:
    if rows > limits.ROWS:
        raise InputError(f"it has {rows:,} rows, and a table is limited to {limits.ROWS:,}; import it in parts")
    check_fits_in_memory(rows * _BYTES_FOR_A_ROW + cells * _BYTES_FOR_A_CELL, f"its {rows:,} rows")
