"""A solver adapter: a Python function to call, or a command line to build and output to read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from incumbent import Budget, Run
from incumbent_adapters.plugins.plugin import Plugin
from incumbent_proto.errors import suggest

if TYPE_CHECKING:
    from incumbent_adapters.experiment.spec import SolverTable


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

    def __init__(self, table: "SolverTable") -> None:  # noqa: UP037 (unquoted, `inspect.signature` would fail)
        self.table = table

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        """Called once before any run: import what runs need, and raise `ValueError` for what cannot work."""

    def need_seconds(self, budget: Budget) -> None:
        """Raise `ValueError` unless the budget has a time limit."""
        if budget.seconds is None:
            raise ValueError(f"{self.name} counts no evaluations, so it needs budget.seconds or cpu_seconds")

    def only(self, params: Mapping[str, Any], known: Iterable[str]) -> None:
        """Raise `ValueError` unless every parameter is a known one."""
        known = list(known)
        for name in params:
            if name not in known:
                raise ValueError(f"{self.name} has no parameter {name!r}; {suggest(name, known)}")

    def identity(self) -> object:
        """Return JSON data that tells its versions apart, other than parameters and files. It must hold no paths."""
        return self.name

    def files(self) -> list[Path]:
        """Return the files whose contents are part of its version."""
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
        """Return the arguments, with placeholders such as `{instance}` and `{seconds}` still in them."""
        raise NotImplementedError

    def rewrite(self, instance: Any) -> tuple[str, str] | None:
        """Return the extension and text of `{instance}`, if the program cannot read the field's files as they are."""
        return None

    def finish(self) -> Progress | None:
        """Return what the output says as a whole, once it has ended."""
        return None

    def solution(self, file: Path) -> str | None:
        """Return what the program wrote to `{solution}`, in the field's format, or None if that is no solution.

        An error leaves the run unverified.
        """
        return file.read_text(errors="replace")

    def parse(self, line: str) -> Progress | None:
        """Return what a line says, or None if it is only for the log. A `ValueError` is shown as a warning."""
        raise NotImplementedError
