"""A format of results that were made elsewhere, and the runs that it reads."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from incumbent import Budget, Instance
from incumbent.asking.queries import Import
from incumbent_adapters.plugins.plugin import Plugin
from incumbent_proto.messages import Sense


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
    cpu_clock: bool = False
    """Whether its seconds are CPU time."""


@dataclass
class Reading:
    """The options of an import, and what its formats have to say beside the runs."""

    options: Import
    sense: Sense | None = None
    """The sense of data that does not state one. It comes from `--sense`, or else from the experiment."""
    notes: list[str] = field(default_factory=list)
    analysis: dict[str, Any] = field(default_factory=dict)
    """The field's default query options."""
    objective: str = ""
    """What answers call the objective."""
    used: set[Path] = field(default_factory=set)
    """The data files that have been read."""
    seen: Counter[object] = field(default_factory=Counter)
    """Whatever a format needs to count across files."""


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
