"""A result once it has been put into words. Every format is made from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class WordedAnswer:
    headline: str
    table: pa.Table
    method: dict[str, Any] = field(default_factory=dict)
    """How it was reached, under keys that are public. Its `description` is shown under the headline."""
    notes: Sequence[str] = ()
    columns: Sequence[str] = ()
    """The columns that matter most. Empty means all."""
    palette: Sequence[str] = ()
    """All solvers of the experiment, oldest first. A solver's place decides its colour."""
