"""What the supervisor needs of a solver's process, whether it runs a command or a Python function."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from incumbent_adapters.running.supervisor.output import SolverOutput
from incumbent_adapters.running.supervisor.referee import Limit, Referee
from incumbent_proto import pb


class LaunchError(Exception):
    """The solver's process could not be started, which is the solver's failure."""


class Testimony(NamedTuple):
    """What a solver has left beside its reports, once its process has ended."""

    end: pb.End | None = None
    """Its own account of how it ended. Without one, its exit code speaks for it."""
    ok_exit_codes: tuple[int, ...] = ()
    unread: str = ""
    """The reason, if some of what it reported could not be read."""
    written_solution: str | None = None
    written_fault: str = ""
    """The reason, if it wrote a solution that its adapter could not translate."""
    previous_objective: float | None = None
    """The objective that it announced before its best, to which a written solution may still belong."""


class SolverProcess(Protocol):
    """Starts one run's process, and passes what the solver reports on to the run and the referee.

    It has no clock and enforces nothing: `watch` and the referee do that, in the same way for every kind of solver.
    """

    known_limits: frozenset[Limit]
    """The limits that the solver is told of, at which it may end by itself within the grace period."""
    forked_from: int | None
    """The parent of which the process is a copy, if any. What the two share is the solver's memory."""
    cues: list[int]
    """The descriptors on which the solver says at once that it is ready or done."""

    @property
    def expected(self) -> str:
        """How it should report, for the message about a run that reported nothing."""

    def launch(self) -> SolverOutput:
        """Set the solver going as the first process of the tree, or raise `LaunchError`."""

    def take_cue(self, referee: Referee) -> None:
        """Read one of `cues`."""

    def read_lines(self, lines: Iterable[str], referee: Referee) -> None:
        """Take lines that the solver has just printed."""

    def poll(self, referee: Referee) -> None:
        """Take what the solver has reported in any other way. This is called now and then."""

    def read_rest(self, output: SolverOutput, referee: Referee) -> None:
        """Take all that is still unread, once the process and its descendants are dead."""

    def conclude(self) -> Testimony:
        """Return what the solver has left behind. This is called last, unless the supervisor is stopped."""
