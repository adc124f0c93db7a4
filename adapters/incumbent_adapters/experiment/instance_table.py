"""The table of best-known values and features: `instances.table`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Instance
from incumbent_adapters.experiment.pool import Member
from incumbent_adapters.files import stem
from incumbent_adapters.tabular.readers import read_table
from incumbent_proto.errors import InputError
from incumbent_proto.messages import to_sense

_NAME_COLUMNS = ("instance", "name", "instance name", "problem", "file")
_BEST_COLUMNS = ("best known", "best known value", "bks", "bkv", "optimum", "optimal", "opt", "best", "min cost")
_BEST_COLUMNS_OF_A_MINIMUM = (*_BEST_COLUMNS, "upper bound")


class _Facts(NamedTuple):
    """What the table says about one instance."""

    best_known: float | None
    sense: Any
    features: dict[str, Any]


def annotate(members: list[Member], path: Path, *, minimise: bool) -> list[Member]:
    """Return the members with what the table says about them. It may list more instances, or fewer."""
    if any(member.generated for member in members):
        raise InputError("a table describes fixed instances; a generator can return incumbent.Instance(features=…)")
    by_name = _read_facts(path, minimise=minimise)
    by_stem = {stem(name).lower(): facts for name, facts in by_name.items()}

    def facts_about(member: Member) -> _Facts | None:
        name = member.about.name
        facts = by_name.get(name) or by_stem.get(name.lower())
        if facts is None and member.path and member.index is None:
            return by_stem.get(stem(member.path.name).lower())
        return facts

    found = [facts_about(member) for member in members]
    if not any(found):
        raise InputError(f"it lists none of the instances, which have names like {members[0].about.name!r}")
    return [
        replace(member, about=_with_facts(member.about, facts)) if facts else member
        for member, facts in zip(members, found, strict=True)
    ]


def _read_facts(path: Path, *, minimise: bool) -> dict[str, _Facts]:
    table = read_table(path, _NAME_COLUMNS + _BEST_COLUMNS_OF_A_MINIMUM)
    name_column = table.find(_NAME_COLUMNS)
    if name_column is None:
        raise InputError(f"it needs a column named instance, and has {', '.join(table.columns)}")
    best_column = table.find(_BEST_COLUMNS_OF_A_MINIMUM if minimise else _BEST_COLUMNS)
    sense_column = table.find(["sense"])
    absent = [None] * len(table.lines)
    best = table.numbers([best_column])[0] if best_column else absent
    senses = table.columns[sense_column] if sense_column else absent
    features = {
        name: table.features(name) for name in table.columns if name not in (name_column, best_column, sense_column)
    }

    by_name: dict[str, _Facts] = {}
    for row, name in enumerate(map(str, table.columns[name_column])):
        own_features = {feature: cells[row] for feature, cells in features.items() if cells[row] is not None}
        facts = _Facts(best[row], senses[row], own_features)
        if by_name.setdefault(name, facts) != facts:
            raise InputError(f"line {table.lines[row]} lists {name!r} again, with other values")
    return by_name


def _with_facts(instance: Instance, facts: _Facts) -> Instance:
    if facts.sense and instance.sense and to_sense(facts.sense) != to_sense(instance.sense):
        raise InputError(f"it says {facts.sense} for {instance.name}, whose file says {instance.sense}")
    return replace(
        instance,
        best_known=instance.best_known if facts.best_known is None else facts.best_known,
        sense=facts.sense or instance.sense,
        features={**instance.features, **facts.features},
    )
