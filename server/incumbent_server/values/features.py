"""Choosing and grouping instances by their features."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from incumbent_proto.conditions import parse_condition
from incumbent_proto.errors import InputError, NotFoundError, suggest
from incumbent_server.arrays import Flags, Ints
from incumbent_server.store.snapshot import Instances
from incumbent_server.values.options import Grouping


def feature(instances: Instances, name: str) -> list[Any]:
    """Each instance's value, or None. All are numbers, or all are flags, or all are text."""
    if name == "instance":
        return instances.names
    if name not in instances.features:
        raise NotFoundError(
            f"no instance has the feature {name!r:.60}; {suggest(name, ['instance', *instances.features])}"
        )
    values = [None if value != value else value for value in instances.features[name]]  # NaN differs from itself.
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} or kinds == {bool}:
        return values
    return [None if value is None else str(value) for value in values]


def matching(instances: Instances, conditions: Iterable[str]) -> Flags:
    """The instances that meet every condition. One without the feature meets none."""
    chosen = np.ones(len(instances.names), dtype=bool)
    for condition in conditions:
        name, compare, text = parse_condition("--where", condition)
        values = feature(instances, name)
        example = next((value for value in values if value is not None), "")
        wanted: Any = text
        try:
            if isinstance(example, bool):
                wanted = {"true": True, "false": False}[wanted.lower()]
            elif not isinstance(example, str):
                wanted = float(wanted)
        except KeyError, ValueError:
            raise InputError(f"the feature {name!r} has values like {example}, so it cannot be {text!r:.60}") from None
        chosen &= np.array([value is not None and compare(value, wanted) for value in values], dtype=bool)
    return chosen


class Partition(NamedTuple):
    part: Ints
    """The part that each instance is in."""
    names: list[str]
    keys: list[tuple[Any, ...]]
    """The features' values in each part, ascending."""

    def columns(self, parts: Any) -> dict[str, list[Any]]:
        """Each feature's value in each of these parts."""
        keys = [self.keys[part] for part in np.asarray(parts).tolist()] if self.names else []
        return {name: [key[place] for key in keys] for place, name in enumerate(self.names)}

    def values_in(self, part: int) -> dict[str, Any]:
        return dict(zip(self.names, self.keys[part], strict=True))


def partition(instances: Instances, names: list[str]) -> Partition:
    """Instances are in one part if they have the same values of these features."""
    if not names:
        return Partition(np.zeros(len(instances.names), dtype=int), [], [()])
    keys = list(zip(*(feature(instances, name) for name in names), strict=True))
    some_lack_one = any(None in key for key in keys)
    ordered = sorted(dict.fromkeys(keys), key=_missing_last if some_lack_one else None)
    place = {key: index for index, key in enumerate(ordered)}
    return Partition(np.array([place[key] for key in keys], dtype=int), names, ordered)


def families(instances: Instances, grouping: Grouping, used: Ints) -> Ints:
    """The unit of each instance: its family, or else itself. Each of the `used` instances must have one."""
    if grouping.unit is None or grouping.unit == "instance":
        return np.arange(len(instances.names))
    parts = partition(instances, [grouping.unit])
    in_last_part = used[parts.part[used] == len(parts.keys) - 1]
    if parts.keys[-1] == (None,) and len(in_last_part):
        name = instances.names[in_last_part[0]]
        raise InputError(f"the instance {name!r} lacks {grouping.unit!r}, which --unit needs")
    return parts.part


def _missing_last(key: tuple[Any, ...]) -> list[tuple[bool, Any]]:
    return [(value is None, value) for value in key]
