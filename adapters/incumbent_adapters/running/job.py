"""A run that is to be made, and how it ended. Both are plain data, so they can travel to any process or machine."""

from typing import NamedTuple

from incumbent_adapters.experiment.pool import Member
from incumbent_adapters.experiment.versions import SolverVersion


class Job(NamedTuple):
    version: SolverVersion
    """The solver, with its parameters."""
    member: Member
    instance: str
    """The name of the member, or of one instance of its family."""
    position: int
    repeat: int
    seed: int
    retry: int = 0
    """How many times the run has crashed and been asked for again."""

    @property
    def key(self) -> tuple[str, int]:
        """What tells it from the other jobs of its experiment."""
        return self.version.solver, self.position


class Spare(NamedTuple):
    """An instance to warm up on."""

    member: Member
    name: str


class Fairness(NamedTuple):
    """How all the jobs of a runner are protected, beside pinning."""

    warm_up: bool
    spares: tuple[Spare, ...]
    """Two unlike instances, or none if there are not two."""
    remake: bool
    """Whether a disturbed run is made again."""


class Outcome(NamedTuple):
    """What the runner needs to know about a run. The run itself reaches the store through the journal."""

    status: str
    reason: str
    log: str
    disturbance: float = 0
    """The share of its time that it lost, if that was enough to disturb it."""
    remarks: tuple[str, ...] = ()
    """Warnings about how it was made. The runner shows each one once."""


class EndedJob(NamedTuple):
    job: Job
    outcome: Outcome


LOST = Outcome("interrupted", "its supervisor was killed, so the next `run` makes it again", log="")
