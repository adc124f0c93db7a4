"""TSPLIB's file layout and distances (Reinelt 1991), which CVRPLIB shares."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from incumbent_adapters.files import read_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

_METRICS = ("EUC_2D", "EUC_3D", "CEIL_2D", "ATT", "GEO", "MAN_2D", "MAN_3D", "MAX_2D", "MAX_3D", "EXACT_2D")
_KEYWORD = re.compile(r"^[ \t]*([A-Za-z][A-Za-z_]+)[ \t]*(?::(.*)|[ \t]+(.*)|$)", re.MULTILINE)


@dataclass(frozen=True)
class Graph:
    """Nodes count from 0."""

    size: int
    metric: str
    """One of TSPLIB's weight types, or EXACT_2D for Euclidean distances that are not rounded."""
    numbers: NDArray[Any]
    """A row of coordinates for each node, or with EXPLICIT weights the matrix."""

    @cached_property
    def matrix(self) -> NDArray[Any]:
        import numpy as np

        nodes = np.arange(self.size)
        return np.stack([self.distances(np.full(self.size, node), nodes) for node in nodes])

    def distances(self, sources: Any, targets: Any) -> NDArray[Any]:
        """Return the distance from each source to the target at the same place."""
        import numpy as np

        found: NDArray[Any]
        if self.metric == "EXPLICIT":
            found = self.numbers[sources, targets]
        elif self.metric == "GEO":
            found = _on_the_globe(self.numbers[sources], self.numbers[targets])
        else:
            found = _in_space(self.numbers[sources], self.numbers[targets], self.metric.partition("_")[0])
        return np.where(np.equal(sources, targets), 0, found)

    def walk(self, nodes: list[int]) -> float:
        """Return the length of the round trip through the nodes."""
        return self.distances(nodes, [*nodes[1:], nodes[0]]).sum().item() if nodes else 0


def _on_the_globe(sources: NDArray[Any], targets: NDArray[Any]) -> Any:
    """Return kilometres between points whose coordinates are degrees, with minutes after the decimal point."""
    import numpy as np

    def radians(points: NDArray[Any]) -> Any:
        degrees = np.trunc(points)
        return 3.141592 * (degrees + 5 * (points - degrees) / 3) / 180  # This is TSPLIB's own value of π.

    latitude_a, longitude_a = radians(sources).T
    latitude_b, longitude_b = radians(targets).T
    q1 = np.cos(longitude_a - longitude_b)
    q2 = np.cos(latitude_a - latitude_b)
    q3 = np.cos(latitude_a + latitude_b)
    return (6378.388 * np.arccos(np.clip(((1 + q1) * q2 - (1 - q1) * q3) / 2, -1, 1)) + 1).astype(int)


def _in_space(sources: NDArray[Any], targets: NDArray[Any], kind: str) -> Any:
    import numpy as np

    apart = np.abs(sources - targets)
    if kind == "MAN":
        exact = apart.sum(1)
    elif kind == "MAX":
        exact = apart.max(1)
    elif kind == "ATT":
        exact = np.sqrt((apart**2).sum(1) / 10)
    else:
        exact = np.sqrt((apart**2).sum(1))
    if kind == "EXACT":
        return exact
    if kind in ("CEIL", "ATT"):
        return np.ceil(exact).astype(int)
    return (exact + 0.5).astype(int)


class File:
    """The values of a file's keywords, and the text of its sections."""

    def __init__(self, source: Path | str) -> None:
        text = read_text(source, "replace") if isinstance(source, Path) else source
        self.parts: dict[str, str] = {}
        found = list(_KEYWORD.finditer(text))
        for match, following in zip_longest(found, found[1:]):
            name, value = match[1].upper(), match[2] or match[3] or ""
            body = text[match.end() : following and following.start()] if name.endswith("_SECTION") else ""
            self.parts[name] = f"{value}{body}".strip().strip('"')

    def word(self, name: str, default: str = "") -> str:
        return (self.parts.get(name, "").split() or [default])[0].upper()

    def numbers(self, name: str, count: int | None = None) -> NDArray[Any]:
        import numpy as np

        if name not in self.parts:
            raise ValueError(f"it has no {name}")
        try:
            values = np.array(self.parts[name].split(), dtype=float)
        except ValueError as error:
            raise ValueError(f"{name} must hold numbers: {error}") from None
        if not (np.abs(values) < 2**53).all():
            raise ValueError(f"{name} holds a number that is not finite")
        if count is not None and len(values) != count:
            raise ValueError(f"{name} has {len(values):,} numbers, and should have {count:,}")
        return values.astype(int) if (values == values.round()).all() else values

    def by_node(self, name: str, size: int, width: int) -> NDArray[Any]:
        rows = self.numbers(name, size * (width + 1)).reshape(size, -1)
        return rows[rows[:, 0].argsort(), 1:]

    def graph(self) -> Graph:
        import numpy as np

        size = int(self.numbers("DIMENSION", 1)[0])
        metric = self.word("EDGE_WEIGHT_TYPE")
        if size < 2:
            raise ValueError("DIMENSION must be at least 2")
        if metric in _METRICS:
            return Graph(
                size, metric, self.by_node("NODE_COORD_SECTION", size, 3 if "3D" in metric else 2).astype(float)
            )
        layout = self.word("EDGE_WEIGHT_FORMAT")
        if metric != "EXPLICIT" or not re.fullmatch(r"FULL_MATRIX|(UPPER|LOWER)_(DIAG_)?(ROW|COL)", layout):
            raise ValueError(f"its weights ({metric or 'none'} {layout}) are not EXPLICIT or {', '.join(_METRICS)}")
        if layout == "FULL_MATRIX":
            return Graph(size, metric, self.numbers("EDGE_WEIGHT_SECTION", size * size).reshape(size, size))
        skip = 0 if "DIAG" in layout else 1
        side = size - skip
        weights = self.numbers("EDGE_WEIGHT_SECTION", side * (side + 1) // 2)
        upper = layout.startswith("UPPER") == layout.endswith("ROW")  # A column of one half is a row of the other.
        rows, columns = np.triu_indices(size, skip) if upper else np.tril_indices(size, -skip)
        matrix = np.zeros((size, size), dtype=weights.dtype)
        matrix[rows, columns] = matrix[columns, rows] = weights
        return Graph(size, metric, matrix)


def node_section(name: str, rows: Any) -> list[str]:
    return [name, *(" ".join(f"{number:.15g}" for number in (node, *row)) for node, row in enumerate(rows, 1))]
