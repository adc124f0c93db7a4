"""Which column of a table of results is which, and which rows are wanted."""

import re

from incumbent.asking.queries import Import, listed
from incumbent_adapters.importing.formats import tables
from incumbent_adapters.importing.formats.tables import Table, key
from incumbent_proto.conditions import parse_condition
from incumbent_proto.errors import InputError, suggest

SYNONYMS = {
    role: [role, *names.split(",")]
    for role, names in {
        "solver": "algorithm,alg,algo,method,optimizer,optimiser,heuristic,solver name,algorithm name,approach",
        "instance": "problem,dataset,benchmark,function,instance name,instance id,problem name,task,file,game",
        "objective": "obj,objective value,value,cost,fitness,score,result,makespan,best objective,best value,best,f,y",
        "run": "repeat,repetition,rep,replicate,replication,trial,run id,run number",
        "seed": "random seed,rng seed",
        "seconds": "time,runtime,time s,runtime s,wall time,elapsed,secs,cpu time,solve time",
        "evaluations": "evals,fes,nfev,function evaluations",
        "status": "runstatus,solved,found,success,outcome",
        "best_known": "bks,best known value,optimum",
        "bound": "dual bound",
        "version": "solver version",
        "budget_seconds": "time limit,cutoff",
        "budget_evaluations": "max evals",
    }.items()
}


def find_roles(table: Table, options: Import, features: list[str]) -> dict[str, str]:
    """The column that plays each role."""
    roles: dict[str, str] = {}
    for text in listed(options.column):
        role, _, name = (part.strip() for part in text.partition("="))
        if role not in SYNONYMS or not name:
            raise InputError(f"--column takes ROLE=NAME, and {role!r} is no role; {suggest(role, SYNONYMS)}")
        if "+" in name and table.find([name]) is None:
            parts = [named(table, part) for part in name.split("+")]
            table.columns[name] = [
                "/".join(map(as_text, cells)) for cells in zip(*(table.columns[part] for part in parts), strict=True)
            ]
            features += [part for part in parts if role == "instance" and part not in features]
        roles[role] = named(table, name)
    for role in ("instance", "run", "seed", "best_known") if options.wide else SYNONYMS:
        free = [
            name for name in table.columns if name not in roles.values() and (name not in features or key(name) == role)
        ]
        found = [name for name in free if key(name) == key(role)] or [
            name for name in free if key(name) in map(key, SYNONYMS[role])
        ]
        if role not in roles and len(found) > 1:
            raise InputError(
                f"{found[0]!r} and {found[1]!r} could both be the {role}; choose with --column {role}=NAME"
            )
        roles |= {role: found[0]} if found and role not in roles else {}
    if options.wide:
        first, cells = next(iter(table.columns.items()))
        words = [cell for cell in table.features(first) if isinstance(cell, str) and not re.fullmatch(r"[\d.,]+", cell)]
        if (
            "instance" not in roles
            and first not in (*roles.values(), *features)
            and (key(first) in ("", "id", "name", "no", "index") or 2 * len(words) > len(cells))
        ):
            roles["instance"] = first
        return roles
    for role in ("solver", "instance", "seconds" if "seconds" in roles else "objective"):
        if role not in roles and not (role == "solver" and options.solver):
            raise InputError(
                f"no column is the {role}, among {', '.join(table.columns):.300}; "
                f"name it with --column {role}=NAME, or pass --wide if each solver has a column"
            )
    if "solver" not in roles:
        table.columns[roles.setdefault("solver", " solver")] = [options.solver] * len(table.lines)
    if "objective" not in roles and "status" not in roles and options.sense:
        unused = [name for name in table.columns if name and name not in (*roles.values(), *features)]
        if unused:
            raise InputError(f"no column is the objective; name it, like --column objective={unused[0]}")
    return roles


def filtered(table: Table, conditions: list[str]) -> Table:
    for condition in conditions:
        name, compare, wanted = parse_condition("--filter", condition)
        cells, value = table.features(named(table, name)), tables.number(wanted, ".")
        numeric = value is not None and not any(isinstance(cell, str | bool) for cell in cells)
        kept = [
            row
            for row, cell in enumerate(cells)
            if (
                cell is not None and compare(cell, value) if numeric else compare(as_text(cell).lower(), wanted.lower())
            )
        ]
        if not kept:
            raise InputError(f"no row has {condition}; {suggest(wanted, map(as_text, cells))}")
        table = table.only(kept)
    return table


def named(table: Table, name: str) -> str:
    if (found := table.find([name])) is None:
        raise InputError(f"there is no column {name!r}; {suggest(name, table.columns)}")
    return found


def as_text(cell: object) -> str:
    return "" if cell is None else repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
