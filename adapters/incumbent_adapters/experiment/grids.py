"""Expands a grid of parameters into its combinations."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from incumbent_proto.errors import InputError

_MOST_COMBINATIONS = 100_000


def expand(name: str, params: Mapping[str, Any], grid: Mapping[str, list[Any]]) -> dict[str, dict[str, Any]]:
    """Return the parameters of each combination, under names like `annealing/t0=5`."""
    size = 1
    for key, values in grid.items():
        if key in params:
            raise InputError(f"{key} is in both params and grid")
        size *= len(values)
        if size > _MOST_COMBINATIONS:
            raise InputError(f"the grid has more than {_MOST_COMBINATIONS:,} combinations")
    keys = sorted(grid)
    expanded = {}
    for combination in product(*(grid[key] for key in keys)):
        chosen = dict(zip(keys, combination, strict=True))
        labels = [f"{key}={getattr(value, '__name__', value)}" for key, value in chosen.items()]
        expanded["/".join([name, *labels])] = {**params, **chosen}
    if len(expanded) < size:
        raise InputError("the grid lists a value twice")
    return expanded
