"""The experiment file: its keys, and reading it with errors that name the key at fault."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from incumbent.asking.queries import Analysis, listed
from incumbent_adapters.files import read_text
from incumbent_proto import limits
from incumbent_proto.errors import InputError, suggest

Count = Annotated[int, Meta(ge=1)]
Grid = dict[str, Annotated[list[Any], Meta(min_length=1)]]
Source = str | PathLike[str] | Mapping[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]
_MOST_COMBINATIONS = 100_000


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
    evaluations: float | str | None = None
    target: float | str | None = None
    memory: int | str | None = None
    threads: Count = 1
    grace: Annotated[float, Meta(ge=0, le=1e9)] = 1.0
    timeout: Annotated[float, Meta(gt=0)] = 3600.0
    clock: Literal["start", "ready"] = "start"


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

    @property
    def plugin(self) -> str:
        return self.adapter or ("python" if self.python is not None else "command")


class Spec(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARACTERS)]
    instances: InstancesTable
    budget: BudgetTable
    solvers: Annotated[dict[str, SolverTable], Meta(min_length=1)]
    design: DesignTable = msgspec.field(default_factory=DesignTable)
    analysis: Analysis = msgspec.field(default_factory=Analysis)


@contextmanager
def blaming(where: str, *also: type[BaseException]) -> Iterator[None]:
    """Report what goes wrong inside as a mistake in `where`."""
    caught: tuple[type[BaseException], ...] = (ValueError, OSError, OverflowError, *also)
    try:
        yield
    except MemoryError:
        raise InputError(f"{where}: there is not enough memory to read it") from None
    except caught as error:
        plain = isinstance(error, InputError) or type(error) is ValueError or isinstance(error, tomllib.TOMLDecodeError)
        cause = error.strerror if isinstance(error, OSError) and str(error.filename) in where else None
        raise InputError(f"{where}: {cause or (error if plain else f'{type(error).__name__}: {error}')}") from None


def load(source: Source, overrides: Overrides = ()) -> tuple[Spec, Path]:
    """The experiment, and the folder that its paths and modules are relative to."""
    if isinstance(source, Mapping):
        document, folder, where = _plain(source), Path.cwd(), "the experiment"
    else:
        path = _file(source)
        with blaming(where := str(path)):
            document, folder = tomllib.loads(read_text(path)), path.absolute().parent
    if isinstance(overrides, Mapping):
        changes = [(key, _plain(value)) for key, value in overrides.items()]
    else:
        changes = [_parse_override(text) for text in ([overrides] if isinstance(overrides, str) else overrides)]
    for key, value in changes:
        with blaming(f"--set {key}"):
            _override(document, key, value)
    with blaming(where):
        return _convert(document), folder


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


def expand(name: str, params: Mapping[str, Any], grid: Grid) -> dict[str, dict[str, Any]]:
    """The parameters of each combination of a grid, under names like `annealing/t0=5`."""
    size = 1
    for key, values in grid.items():
        if key in params:
            raise InputError(f"{key} is in both params and grid")
        if (size := size * len(values)) > _MOST_COMBINATIONS:
            raise InputError(f"the grid has more than {_MOST_COMBINATIONS:,} combinations")
    keys = sorted(grid)
    combinations = (dict(zip(keys, values, strict=True)) for values in product(*(grid[key] for key in keys)))
    expanded = {
        "/".join([name, *(f"{key}={getattr(value, '__name__', value)}" for key, value in chosen.items())]): {
            **params,
            **chosen,
        }
        for chosen in combinations
    }
    if len(expanded) < size:
        raise InputError("the grid lists a value twice")
    return expanded


def _plain(value: Any) -> Any:
    """A copy of the tables, with paths as text."""
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    if type(value) in (list, range):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, like design.runs=20; not {text!r}")
    # Text stays as typed: a version 1.10 is not the number 1.1.
    if not re.fullmatch(r"\s*(name|solvers\..*\.version)\s*", key) or value.startswith(("'", '"')):
        try:
            return key, tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            pass
    return key, value


def _override(document: dict[str, Any], key: str, value: Any) -> None:
    path, table = tomllib.loads(f"{key} = 0"), document
    while True:
        ((name, path),) = path.items()
        if not isinstance(path, dict):
            break
        if not isinstance(table := table.setdefault(name, {}), dict):
            raise InputError(f"{name} is not a table")
    instances = document.get("instances")
    if table is document.get("design") and name in ("runs", "repeats") and "files" in (instances or {}):
        table.pop("repeats" if name == "runs" else "runs", None)
    table[name] = value


def _convert(document: dict[str, Any]) -> Spec:
    if isinstance(solvers := document.get("solvers"), dict):
        document["solvers"] = {name: {"python": each} if callable(each) else each for name, each in solvers.items()}
    _check_keys(document, Spec, "")
    try:
        spec = msgspec.convert(document, Spec)
    except msgspec.ValidationError as error:
        text, _, path = str(error).partition(" - at `$.")
        if "solvers[...]" in path:
            path = path.replace("[...]", f".{_faulty_solver(document['solvers'])}", 1)
        text = re.sub(r"Object missing required field `(\w+)`", r"`\1` is missing", text)
        text = text.replace("`object`", "a table").replace(" | null", "")
        raise InputError(f"{path.rstrip('`')}: {text[0].lower()}{text[1:]}" if path else text) from None

    if spec.budget.seconds is None and spec.budget.evaluations is None:
        raise InputError("budget: give seconds or evaluations")
    if spec.instances.sense is None and spec.instances.problem is None:
        raise InputError('instances.sense is missing: say "min" or "max", since a guess could reverse the verdict')
    for name, table in list(spec.solvers.items()):
        with blaming(f"solvers.{name}"):
            limits.check_name("solver", name)
            if sum(key is not None for key in (table.python, table.command, table.adapter)) != 1 and not (
                table.adapter and table.command and table.python is None
            ):
                raise InputError("give one of python, command and adapter")
            if table.python is not None and (table.progress or table.ok_exit_codes):
                raise InputError("progress and ok_exit_codes are for commands")
            del spec.solvers[name]
            for label, params in expand(name, table.params, table.grid).items():
                spec.solvers[label] = msgspec.structs.replace(table, params=params, grid={})
    return spec


def _faulty_solver(solvers: dict[str, Any]) -> str:
    for name, table in solvers.items():
        try:
            msgspec.convert(table, SolverTable)
        except msgspec.ValidationError:
            return name
    return "*"


def _check_keys(table: Any, kind: Any, path: str) -> None:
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
