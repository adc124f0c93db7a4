"""A problem: where instances come from, and how their solutions are checked."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from incumbent import Instance
from incumbent_adapters.plugins.plugin import Plugin
from incumbent_proto.messages import Sense


class UnverifiableError(ValueError):
    """A solution could not be read or checked, for the reason given. Its run is unverified, and not invalid."""


class NoSolutionError(UnverifiableError):
    """What a solver handed over says that it has no solution. Its run is judged as if it had handed over nothing."""

    def __init__(self, reason: str = "it says that there is no solution") -> None:
        super().__init__(reason)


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
        """Return a file's one instance, or a list of its named instances.

        A command gets the one instance as that file, and one of a list as `write` gives it.
        """
        raise ValueError(f"the problem {self.name} does not read files")

    def sources(self, path: Path, **params: Any) -> list[Path]:
        """Return other files that are part of a file's instance."""
        return []

    def generate(self, seed: int, **params: Any) -> Instance:
        """Return a new instance that depends only on the arguments."""
        raise ValueError(f"the problem {self.name} has no generator, so it needs instances.files")

    def catalogue(self, **params: Any) -> Instance | None:
        """Return the named instance that the parameters pick, if the problem has a fixed set that needs no files."""
        return None

    def write(self, data: Any) -> tuple[str, str]:
        """Return the extension and the text of a file that holds the instance."""
        raise ValueError(f"the problem {self.name} cannot write an instance for a command")

    def verify(self, data: Any, solution: Any) -> float | None:
        """Return the true objective of a solution: text in the field's format, or what a solver reported as JSON.

        Raises `ValueError` if it is infeasible, `UnverifiableError` if it cannot be read or checked, and
        `NoSolutionError` if it says that there is none. None, or any other error, also leaves the run unverified.
        """
        return None
