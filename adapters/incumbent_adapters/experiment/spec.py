"""The experiment file: its keys, and reading it with errors that name the key at fault."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from incumbent.asking.queries import Analysis, listed
from incumbent_adapters.blame import blaming
from incumbent_adapters.experiment.grids import expand
from incumbent_adapters.experiment.overrides import Overrides, apply_overrides, as_document
from incumbent_adapters.files import read_text
from incumbent_proto import limits
from incumbent_proto.errors import InputError, suggest

Count = Annotated[int, Meta(ge=1)]
Grid = dict[str, Annotated[list[Any], Meta(min_length=1)]]
Source = str | PathLike[str] | Mapping[str, Any]


class InstancesTable(Struct, forbid_unknown_fields=True):
    files: str | list[str] | None = None
    sense: str | None = None
    problem: str | None = None
    generate: Any = None
    table: str | None = None
    params: dict[str, Any] = {}
    grid: Grid = {}
    verify: bool = True


class DesignTable(Struct, forbid_unknown_fields=True):
    runs: Count | None = None
    repeats: Count | None = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 1


class BudgetTable(Struct, forbid_unknown_fields=True):
    seconds: float | str | None = None
    cpu_seconds: float | str | None = None
    evaluations: float | str | None = None
    target: float | str | None = None
    memory: int | str | None = None
    threads: Count = 1
    grace: Annotated[float, Meta(ge=0, le=1e9)] = 1.0
    timeout: Annotated[float, Meta(gt=0)] = 3600.0
    clock: Literal["start", "ready"] = "start"

    @property
    def has_time_limit(self) -> bool:
        return self.seconds is not None or self.cpu_seconds is not None


class SolverTable(Struct, forbid_unknown_fields=True):
    python: Any = None
    command: str | list[str] | None = None
    adapter: str | None = None
    params: dict[str, Any] = {}
    grid: Grid = {}
    progress: str | None = None
    ok_exit_codes: list[int] = []
    version: str | int | None = None
    sources: str | list[str] | None = None
    warm_up: bool | None = None

    @property
    def plugin(self) -> str:
        """The name of the adapter that runs it."""
        if self.adapter:
            return self.adapter
        return "command" if self.python is None else "python"


class Spec(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARACTERS)]
    instances: InstancesTable
    budget: BudgetTable
    solvers: Annotated[dict[str, SolverTable], Meta(min_length=1)]
    design: DesignTable = msgspec.field(default_factory=DesignTable)
    analysis: Analysis = msgspec.field(default_factory=Analysis)


def load(source: Source, overrides: Overrides = ()) -> tuple[Spec, Path]:
    """Return the experiment, and the folder that its paths and modules are relative to."""
    if isinstance(source, Mapping):
        where = "the experiment"
        folder = Path.cwd()
        document = as_document(source)
    else:
        path = _file(source)
        where = str(path)
        with blaming(where):
            folder = path.absolute().parent
            document = tomllib.loads(read_text(path))
    apply_overrides(document, overrides)
    with blaming(where):
        spec = _convert(document)
        _check_required(spec)
        _expand_solvers(spec)
    return spec, folder


def schema() -> str:
    """The JSON Schema of the experiment file, for editors."""
    described = msgspec.json.schema(Spec)
    described["$defs"]["Analysis"]["additionalProperties"] = False
    described["$defs"]["InstancesTable"]["properties"] |= {
        "generate": {"type": "string"},
        "sense": {"enum": ["min", "max"]},
    }
    described["$defs"]["SolverTable"]["properties"]["python"] = {"type": "string"}
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **described}, indent=1) + "\n"


def text_of(source: Source, overrides: Overrides) -> str:
    """The experiment file as it was run, for the record."""
    if isinstance(source, Mapping):
        return ""
    return "".join([*(f"# --set {change!r}\n" for change in listed(overrides)), read_text(_file(source))])


def _file(source: str | PathLike[str]) -> Path:
    return Path(source) / "experiment.toml" if Path(source).is_dir() else Path(source)


def _convert(document: dict[str, Any]) -> Spec:
    solvers = document.get("solvers")
    if isinstance(solvers, dict):
        document["solvers"] = {name: {"python": each} if callable(each) else each for name, each in solvers.items()}
    _check_keys(document, Spec, "")
    try:
        return msgspec.convert(document, Spec)
    except msgspec.ValidationError as error:
        raise InputError(_in_the_files_words(error, document)) from None


def _in_the_files_words(error: msgspec.ValidationError, document: dict[str, Any]) -> str:
    """Reword a message of msgspec, which speaks of JSON and leaves out the solver's name."""
    text, _, path = str(error).partition(" - at `$.")
    if "solvers[...]" in path:
        path = path.replace("[...]", f".{_faulty_solver(document['solvers'])}", 1)
    text = re.sub(r"Object missing required field `(\w+)`", r"`\1` is missing", text)
    text = text.replace("`object`", "a table").replace(" | null", "")
    return f"{path.rstrip('`')}: {text[0].lower()}{text[1:]}" if path else text


def _check_required(spec: Spec) -> None:
    if not spec.budget.has_time_limit and spec.budget.evaluations is None:
        raise InputError("budget: give seconds, cpu_seconds or evaluations")
    if spec.budget.seconds is not None and spec.budget.cpu_seconds is not None:
        raise InputError("budget: give seconds or cpu_seconds, not both; the wall limit behind cpu_seconds is timeout")
    if spec.instances.sense is None and spec.instances.problem is None:
        raise InputError('instances.sense is missing: say "min" or "max", since a guess could reverse the verdict')


def _expand_solvers(spec: Spec) -> None:
    """Check each solver, and replace it by one for each combination of its grid."""
    for name, table in list(spec.solvers.items()):
        with blaming(f"solvers.{name}"):
            limits.check_name("solver", name)
            _check_solver(table)
            del spec.solvers[name]
            for label, params in expand(name, table.params, table.grid).items():
                spec.solvers[label] = msgspec.structs.replace(table, params=params, grid={})


def _check_solver(table: SolverTable) -> None:
    given = [each for each in (table.python, table.command, table.adapter) if each is not None]
    is_adapter_with_command = table.adapter and table.command and table.python is None
    if len(given) != 1 and not is_adapter_with_command:
        raise InputError("give one of python, command and adapter")
    if table.python is not None and (table.progress or table.ok_exit_codes):
        raise InputError("progress and ok_exit_codes are for commands")


def _faulty_solver(solvers: dict[str, Any]) -> str:
    for name, table in solvers.items():
        try:
            msgspec.convert(table, SolverTable)
        except msgspec.ValidationError:
            return name
    return "*"


def _check_keys(table: Any, kind: Any, path: str) -> None:
    """Refuse an unknown key, at any depth, with the known one that is most like it."""
    if not isinstance(table, dict):
        return
    if get_origin(kind) is Annotated and get_args(kind)[0] == dict[str, SolverTable]:
        known: dict[str, Any] = dict.fromkeys(table, SolverTable)
    elif is_dataclass(kind):
        known = dict.fromkeys(field.name for field in fields(kind))
    elif isinstance(kind, type) and issubclass(kind, Struct):
        known = {field.name: field.type for field in msgspec.structs.fields(kind)}
    else:
        return
    for key, value in table.items():
        if key not in known:
            raise InputError(f"unknown key {path}{key}; {suggest(str(key), known)}")
        _check_keys(value, known[key], f"{path}{key}.")
