"""Which column of a table of results is which."""

import re
from dataclasses import dataclass

from incumbent.asking.queries import Import, listed
from incumbent_adapters.tabular.table import Table, plain_name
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
        "cpu_clock": "is cpu time",
    }.items()
}
_ROLES_IN_A_WIDE_TABLE = ("instance", "run", "seed", "best_known")


@dataclass
class ColumnUses:
    roles: dict[str, str]
    """The column that plays each role."""
    features: list[str]

    def unused(self, table: Table) -> list[str]:
        """Return the named columns that are neither. In a wide table, they are the solvers."""
        return [name for name in table.columns if name and name not in (*self.roles.values(), *self.features)]

    def texts(self, table: Table, role: str) -> list[str]:
        """Return a role's cells as text. They are empty if no column plays it."""
        if role not in self.roles:
            return [""] * len(table.lines)
        return list(map(as_text, table.columns[self.roles[role]]))


def find_uses(table: Table, options: Import) -> ColumnUses:
    """Give each role its column. The table gains the columns that options make up, such as `--column instance=A+B`."""
    features = [column_named(table, name.strip()) for names in listed(options.features) for name in names.split(",")]
    uses = ColumnUses(roles={}, features=features)
    for text in listed(options.column):
        _take_named_role(table, uses, text)
    for role in _ROLES_IN_A_WIDE_TABLE if options.wide else SYNONYMS:
        if role not in uses.roles:
            _recognise_role(table, uses, role)
    if options.wide:
        _recognise_row_names(table, uses)
        return uses
    _check_required_roles(table, uses, options)
    if "solver" not in uses.roles:
        uses.roles["solver"] = " solver"  # No name that was read starts with a space.
        table.columns[" solver"] = [options.solver] * len(table.lines)
    return uses


def column_named(table: Table, name: str) -> str:
    found = table.find([name])
    if found is None:
        raise InputError(f"there is no column {name!r}; {suggest(name, table.columns)}")
    return found


def as_text(cell: object) -> str:
    if cell is None:
        return ""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _take_named_role(table: Table, uses: ColumnUses, text: str) -> None:
    role, _, name = (part.strip() for part in text.partition("="))
    if role not in SYNONYMS or not name:
        raise InputError(f"--column takes ROLE=NAME, and {role!r} is no role; {suggest(role, SYNONYMS)}")
    if "+" in name and table.find([name]) is None:
        parts = [column_named(table, part) for part in name.split("+")]
        rows = zip(*(table.columns[part] for part in parts), strict=True)
        table.columns[name] = ["/".join(map(as_text, cells)) for cells in rows]
        if role == "instance":
            uses.features += [part for part in parts if part not in uses.features]
    uses.roles[role] = column_named(table, name)


def _recognise_role(table: Table, uses: ColumnUses, role: str) -> None:
    """Take the column that is named like the role, or else like one of its synonyms."""
    free = [
        name
        for name in table.columns
        if name not in uses.roles.values() and (name not in uses.features or plain_name(name) == role)
    ]
    found = [name for name in free if plain_name(name) == plain_name(role)]
    if not found:
        synonyms = set(map(plain_name, SYNONYMS[role]))
        found = [name for name in free if plain_name(name) in synonyms]
    if len(found) > 1:
        raise InputError(f"{found[0]!r} and {found[1]!r} could both be the {role}; choose with --column {role}=NAME")
    if found:
        uses.roles[role] = found[0]


def _recognise_row_names(table: Table, uses: ColumnUses) -> None:
    """Take the first column of a wide table for the instances, if its name says so or it holds mostly words."""
    first = next(iter(table.columns))
    cells = table.features(first)
    if "instance" in uses.roles or first in uses.roles.values() or first in uses.features:
        return
    words = [cell for cell in cells if isinstance(cell, str) and not re.fullmatch(r"[\d.,]+", cell)]
    if plain_name(first) in ("", "id", "name", "no", "index") or 2 * len(words) > len(cells):
        uses.roles["instance"] = first


def _check_required_roles(table: Table, uses: ColumnUses, options: Import) -> None:
    required = [] if options.solver else ["solver"]
    required.append("instance")
    if "seconds" not in uses.roles:
        required.append("objective")
    for role in required:
        if role not in uses.roles:
            raise InputError(
                f"no column is the {role}, among {', '.join(table.columns):.300}; "
                f"name it with --column {role}=NAME, or pass --wide if each solver has a column"
            )
    has_only_times = "objective" not in uses.roles and "status" not in uses.roles
    unused = uses.unused(table)
    if has_only_times and options.sense and unused:
        raise InputError(f"no column is the objective; name it, like --column objective={unused[0]}")
