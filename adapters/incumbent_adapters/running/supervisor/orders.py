"""What a runner and its supervisors say to each other.

A supervisor first gets a `Setup`. It then answers a `SurveyOrder` with a `Survey`, an `ImportOrder` with `Imports`, and
a `RunOrder` with an `Outcome`.
"""

from pathlib import Path
from typing import Any, NamedTuple

from incumbent_adapters.experiment.pool import Member
from incumbent_adapters.experiment.versions import SolverVersion
from incumbent_adapters.running.job import Fairness, Job
from incumbent_adapters.running.parent.orders import UsersCode
from incumbent_proto.messages import Sense


class PackedSolver(NamedTuple):
    """A solver's table stays pickled, so that only the processes that need its functions and data hold them."""

    plugin: str
    warm_up: bool
    pickled_table: bytes


class Setup(NamedTuple):
    pickled_spec: bytes
    """The experiment without its solvers. It stays pickled until `code` can be imported, which its generator needs."""
    solvers: dict[str, PackedSolver]
    code: UsersCode
    threads: int


class SurveyOrder:
    """Asks a supervisor to read the instances and work out the solvers' versions."""


class ImportOrder:
    """Asks a supervisor only to import the solvers."""


class Imports(NamedTuple):
    packages: tuple[str, ...]
    """What the solvers import, with versions."""
    has_python_solvers: bool
    """If so, the supervisor that has imported them all makes no runs."""


class Survey(NamedTuple):
    """What only importing the user's code can tell."""

    members: list[Member]
    versions: list[SolverVersion]
    sense: Sense
    objective: str
    analysis: dict[str, Any]
    fixed_settings: dict[str, str]
    imports: Imports

    @property
    def is_generated(self) -> bool:
        return self.members[0].generated


class JournalAddress(NamedTuple):
    folder: Path
    owner: str
    jobs: int
    """How many runs share the machine, which is recorded with each."""
    packages: tuple[str, ...]
    """What the solvers import in their own processes, which is recorded too."""


class RunOrder(NamedTuple):
    job: Job
    journal: JournalAddress
    fairness: Fairness
    cores: frozenset[int]
    """The processors that the run has to itself. It is empty if the run is not pinned."""
