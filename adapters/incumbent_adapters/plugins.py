"""What plugins provide, and how they are found. A plugin's module must be light: heavy imports wait until use."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pluggy

from incumbent import Budget, Instance, Run
from incumbent.asking.queries import Import
from incumbent_proto.errors import InputError, suggest
from incumbent_proto.messages import Sense

if TYPE_CHECKING:
    from incumbent_adapters.experiment.spec import SolverTable

hook = pluggy.HookimplMarker("incumbent")
_spec = pluggy.HookspecMarker("incumbent")


class Plugin:
    name: ClassVar[str]
    install: ClassVar[str] = ""
    """The command that installs what it needs."""

    def version(self) -> str:
        """Of the software behind it. Raises `ImportError` or `OSError` if that is missing."""
        return ""


class Problem(Plugin):
    """Reads, generates and verifies. Methods raise `ValueError` with the cause; a problem needs only those it has."""

    sense: ClassVar[Sense] = "min"
    objective: ClassVar[str] = "objective"
    """What answers call the objective."""
    analysis: ClassVar[Mapping[str, Any]] = {}
    """The field's default query options."""
    companions: ClassVar[tuple[str, ...]] = ()
    """Endings of files that lie beside instances, and are not instances."""

    def read(self, path: Path, **params: Any) -> Instance | Sequence[Instance]:
        """A file's instance, which commands get as that file; or its named instances, which they get from `write`."""
        raise ValueError(f"the problem {self.name} does not read files")

    def sources(self, path: Path, **params: Any) -> list[Path]:
        """Other files that are part of a file's instance."""
        return []

    def generate(self, seed: int, **params: Any) -> Instance:
        """A new instance that depends only on the arguments."""
        raise ValueError(f"the problem {self.name} has no generator, so it needs instances.files")

    def catalogue(self, **params: Any) -> Instance | None:
        """The one named instance that the parameters pick, if the problem has a fixed set that needs no files."""
        return None

    def write(self, data: Any) -> tuple[str, str]:
        """The extension and the text of a file that holds the instance."""
        raise ValueError(f"the problem {self.name} cannot write an instance for a command")

    def verify(self, data: Any, solution: Any) -> float | None:
        """The true objective of a solution, which is text in the field's format or what a solver reported as JSON.

        Raises `ValueError` if it is infeasible. None means that it cannot be checked.
        """
        return None


@dataclass(frozen=True, slots=True)
class Progress:
    """What a line of output says. The fields are those of `Run.report`."""

    objective: float | None = None
    evaluations: int | None = None
    bound: float | None = None
    solution: Any = None
    status: str | None = None
    gap: float = 0
    absolute_gap: float = 0
    ready: bool = False


class Solver(Plugin):
    """One is made for each solver of an experiment, in the experiment's folder."""

    problems: ClassVar[tuple[str, ...]] = ()
    """The problems that it takes. Empty means any instance."""

    def __init__(self, table: "SolverTable") -> None:
        self.table = table

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        """Called once before any run: import what runs need, and raise `ValueError` for what cannot work."""

    def need_seconds(self, budget: Budget) -> None:
        if budget.seconds is None:
            raise ValueError(f"{self.name} counts no evaluations, so it needs budget.seconds")

    def only(self, params: Mapping[str, Any], known: Iterable[str]) -> None:
        for name in params.keys() - set(known := list(known)):
            raise ValueError(f"{self.name} has no parameter {name!r}; {suggest(name, known)}")

    def identity(self) -> object:
        """What its table says that tells its versions apart, other than parameters. It holds no paths."""
        return self.name

    def files(self) -> list[Path]:
        """The files whose contents are part of its version."""
        return []


class PythonSolver(Solver):
    def solve(self, instance: Any, run: Run, /, **params: Any) -> None:
        """Called in a process of its own for each run."""
        raise NotImplementedError


class CommandSolver(Solver):
    """It only builds a command line and reads output. The harness owns the limits and the clock.

    Each run gets a copy, so what `command` and `parse` assign to `self` lasts for that run.
    """

    ok_exit_codes: ClassVar[tuple[int, ...]] = ()
    expected: ClassVar[str] = "its usual output"
    """What it should print, for the message about a run that reported nothing."""

    def command(self, instance: Any, params: Mapping[str, Any], budget: Budget) -> list[str]:
        """The arguments, with placeholders such as `{instance}` and `{seconds}` still in them."""
        raise NotImplementedError

    def rewrite(self, instance: Any) -> tuple[str, str] | None:
        """The extension and text of `{instance}`, if the program cannot read the field's files as they are."""
        return None

    def finish(self) -> Progress | None:
        """What the output says as a whole, once it has ended."""
        return None

    def solution(self, file: Path) -> str | None:
        """What the program wrote to `{solution}`, in the field's format. None if it holds no solution."""
        return file.read_text(errors="replace")

    def parse(self, line: str) -> Progress | None:
        """None sends the line to the log. `ValueError` does too, and is shown as a warning."""
        raise NotImplementedError


@dataclass(slots=True)
class Result:
    """A run that was made elsewhere."""

    solver: str
    instance: Instance
    """Its name, and what is known about it."""
    label: str
    """Tells it from the solver's other runs on the instance, in this and any later import."""
    events: bytes = b""
    """Little-endian doubles, four for each event: seconds, evaluations, objective, bound. NaN marks an absent one."""
    status: str = "finished"
    seconds: float | None = None
    evaluations: int | None = None
    seed: int | None = None
    budget: Budget | None = None
    version: str = ""
    params: Mapping[str, Any] | None = None
    reason: str = ""


@dataclass
class Reading:
    """The options of an import, and what its formats have to say beside the runs."""

    options: Import
    sense: Sense | None = None
    """For data that does not know its own: the option, or else the experiment's."""
    notes: list[str] = field(default_factory=list)
    analysis: dict[str, Any] = field(default_factory=dict)
    """The field's default query options."""
    objective: str = ""
    """What answers call the objective."""
    used: set[Path] = field(default_factory=set)
    """The data files that have been read."""
    seen: Counter[object] = field(default_factory=Counter)
    """For whatever a format counts across files."""


class Format(Plugin):
    """Reads results. It raises `ValueError` with the cause, and the line if there is one."""

    in_folders: ClassVar[bool] = True
    """Whether its files are looked for in folders and archives, or must be named."""
    data_suffixes: ClassVar[tuple[str, ...]] = ()
    """A file that ends like this, and that no index leads to, is pointed out."""

    def claims(self, path: Path) -> bool:
        """Whether the file is one to `read`: an index, say, and not the data files that it leads to."""
        raise NotImplementedError

    def read(self, path: Path, reading: Reading) -> Iterable[Result]:
        raise NotImplementedError


class Hooks:
    @_spec
    def incumbent_formats(self) -> Sequence[type[Format]]:
        """The result formats of a plugin."""
        return []

    @_spec
    def incumbent_solvers(self) -> Sequence[type[Solver]]:
        """The solver adapters of a plugin."""
        return []

    @_spec
    def incumbent_problems(self) -> Sequence[type[Problem]]:
        """The problems of a plugin."""
        return []


class Plugins:
    """Loads the entry points of the group `incumbent` one at a time, so that a broken one costs only itself."""

    def __init__(self) -> None:
        self.broken: dict[str, str] = {}
        self._manager = pluggy.PluginManager("incumbent")
        self._manager.add_hookspecs(Hooks)
        self._waiting = list(entry_points(group="incumbent"))

    def every(self, kind: str) -> dict[str, type[Any]]:
        """All of a kind, such as "solvers", by name."""
        self._load(lambda name: True)
        return self._loaded(kind)

    def find(self, kind: str, name: str) -> type[Any]:
        self._load(lambda entry: entry == name)
        if found := self._loaded(kind).get(name) or self.every(kind).get(name):
            return found
        broken = "".join(f"\nThe plugin {plugin} did not load: {cause}" for plugin, cause in self.broken.items())
        raise InputError(f"no plugin provides {name!r}; {suggest(name, self.every(kind))}{broken}")

    def _load(self, wanted: Any) -> None:
        for entry in [entry for entry in self._waiting if wanted(entry.name)]:
            self._waiting.remove(entry)
            try:
                self._manager.register(entry.load(), f"{entry.name} ({entry.value})")
            except Exception as error:
                self.broken[entry.name] = f"{type(error).__name__}: {error}"

    def _loaded(self, kind: str) -> dict[str, type[Any]]:
        found: dict[str, type[Any]] = {}
        for implementation in getattr(self._manager.hook, f"incumbent_{kind}").get_hookimpls():
            try:
                found = {plugin.name: plugin for plugin in implementation.function()} | found
            except Exception as error:
                self.broken[implementation.plugin_name] = f"{type(error).__name__}: {error}"
        return found
