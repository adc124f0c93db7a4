"""The table of best-known values and features: `instances.table`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from incumbent_adapters.experiment.pool import Member
from incumbent_adapters.files import stem
from incumbent_adapters.importing.formats import tables
from incumbent_proto.errors import InputError
from incumbent_proto.messages import to_sense

NAME = ("instance", "name", "instance name", "problem", "file")
BEST_KNOWN = (
    "best known",
    "best known value",
    "bks",
    "bkv",
    "optimum",
    "optimal",
    "opt",
    "best",
    "min cost",
    "upper bound",
)


def annotate(members: list[Member], path: Path, *, minimise: bool) -> list[Member]:
    """The members, with what the table says about them. It may list more instances, or fewer."""
    if any(member.generated for member in members):
        raise InputError("a table describes fixed instances; a generator can return incumbent.Instance(features=…)")
    table = tables.read(path, NAME + BEST_KNOWN)
    if (name_column := table.find(NAME)) is None:
        raise InputError(f"it needs a column named instance, and has {', '.join(table.columns)}")
    best_column, sense_column = table.find(BEST_KNOWN if minimise else BEST_KNOWN[:-1]), table.find(["sense"])
    absent = [None] * len(table.lines)
    best = table.numbers([best_column])[0] if best_column else absent
    senses = table.columns[sense_column] if sense_column else absent
    features = {
        name: table.features(name) for name in table.columns if name not in (name_column, best_column, sense_column)
    }

    rows: dict[str, tuple[Any, Any, dict[str, Any]]] = {}
    for row, name in enumerate(map(str, table.columns[name_column])):
        said = (best[row], senses[row], {key: cells[row] for key, cells in features.items() if cells[row] is not None})
        if rows.setdefault(name, said) != said:
            raise InputError(f"line {table.lines[row]} lists {name!r} again, with other values")
    by_file = {stem(name).lower(): said for name, said in rows.items()}

    annotated, matched = [], False
    for member in members:
        about = member.about
        own = about.name.lower() if not member.path or member.index is not None else stem(member.path.name).lower()
        if found := rows.get(about.name) or by_file.get(about.name.lower()) or by_file.get(own):
            value, sense, more = found
            if sense and about.sense and to_sense(sense) != to_sense(about.sense):
                raise InputError(f"it says {sense} for {about.name}, whose file says {about.sense}")
            best_known = about.best_known if value is None else value
            about = replace(
                about, best_known=best_known, sense=sense or about.sense, features={**about.features, **more}
            )
            matched = True
        annotated.append(replace(member, about=about))
    if not matched:
        raise InputError(f"it lists none of the instances, which have names like {members[0].about.name!r}")
    return annotated
