"""What a runner and its supervisors say to each other.

A supervisor first gets a `Setup`. It then answers a `SurveyOrder` with a `Survey`, and a `RunOrder` with an `Outcome`.
"""

from pathlib import Path
from typing import Any, NamedTuple

from incumbent_adapters.experiment.pool import Member
from incumbent_adapters.experiment.versions import SolverVersion
from incumbent_adapters.running.job import Job
from incumbent_proto.messages import Sense


class Setup(NamedTuple):
    pickled_spec: bytes
    """It stays pickled until `import_path` is in place, which loading its functions needs."""
    folder: Path
    import_path: list[str]
    """The runner's `sys.path`. It is empty on another machine, where the supervisor keeps its own."""
    threads: int


class SurveyOrder:
    """Asks a supervisor to read the instances and work out the solvers' versions."""


class Survey(NamedTuple):
    """What only importing the user's code can tell."""

    members: list[Member]
    versions: list[SolverVersion]
    sense: Sense
    objective: str
    analysis: dict[str, Any]
    fixed_settings: dict[str, str]

    @property
    def is_generated(self) -> bool:
        return self.members[0].generated


class JournalAddress(NamedTuple):
    folder: Path
    owner: str
    jobs: int
    """How many runs share the machine, which is recorded with each."""


class RunOrder(NamedTuple):
    job: Job
    journal: JournalAddress
