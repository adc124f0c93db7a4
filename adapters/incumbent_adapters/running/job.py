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


class Outcome(NamedTuple):
    """What the runner needs to know about a run. The run itself reaches the store through the journal."""

    status: str
    reason: str
    log: str


class EndedJob(NamedTuple):
    job: Job
    outcome: Outcome


LOST = Outcome("interrupted", "its supervisor was killed, so the next `run` makes it again", log="")
