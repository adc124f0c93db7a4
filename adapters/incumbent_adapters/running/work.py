"""What to run next. A plan wants every run that the store lacks; a race, in race.py, wants fewer."""

from collections import Counter
from collections.abc import Iterator
from typing import Protocol

from incumbent import Bench
from incumbent_adapters.running.job import Job
from incumbent_adapters.running.shard import Shard
from incumbent_adapters.running.supervisor.orders import Survey
from incumbent_proto import pb
from incumbent_proto.errors import InputError


class WorkSource(Protocol):
    def rounds(self) -> Iterator[Iterator[Job]]:
        """Yield the jobs of one round after another. All jobs of a round end before the next round is asked for.

        A job is taken only when there is room to start it, so a source can go by the jobs that have ended.
        """

    def ended(self, job: Job) -> None:
        """Take note that a job has ended."""

    def give_up(self, solver: str) -> None:
        """Give no more jobs of a solver that does not work."""


class PlannedWork:
    """The runs of an experiment's design that the store lacks, as one round."""

    def __init__(self, bench: Bench, declaration: pb.DeclareRequest, survey: Survey, shard: Shard) -> None:
        self.bench = bench
        self.declaration = declaration
        self._survey = survey
        self._shard = shard
        self._given_up: set[str] = set()
        self.refresh()

    def refresh(self) -> None:
        """Declare the experiment to the store, which answers with what it has and lacks."""
        self.bench.flush()  # An earlier runner may have left finished runs in the journal.
        (response,) = self.bench.channel.call("Declare", self.declaration)
        if not response.HasField("protections"):
            raise InputError(
                "the store's server is too old to keep how runs were timed. Upgrade a shared server; that of a "
                "local folder ends half a minute after the old release has last used it."
            )
        self.declaration.retry = False  # A run is retried once, however often the plan is refreshed.
        self.protections: pb.Protections = response.protections
        """Those that the experiment began with."""
        self.measures_time: bool = response.measures_time
        self.untried = _untried(self.declaration, response)
        self._missing: list[pb.Position] = [place for place in response.missing if self._shard.has(place.position)]
        self.stored: int = response.done
        self.failed: int = response.failed

    @property
    def lacking(self) -> int:
        return sum(len(place.solvers) for place in self._missing)

    def rounds(self) -> Iterator[Iterator[Job]]:
        yield self.jobs()

    def ended(self, job: Job) -> None:
        """A plan does not depend on results."""

    def give_up(self, solver: str) -> None:
        self._given_up.add(solver)

    def jobs(self) -> Iterator[Job]:
        """Yield the jobs in the stream's order. Solvers take turns in going first, so that drift hits all alike."""
        members = {member.about.name: member for member in self._survey.members}
        for count, place in enumerate(self._missing, 1):
            retries = dict(zip(place.solvers, place.retries, strict=False))
            first = count % len(place.solvers)
            for solver in (*place.solvers[first:], *place.solvers[:first]):
                version = self._survey.versions[solver]
                if version.solver in self._given_up:
                    continue
                yield Job(
                    version=version,
                    member=members[place.member],
                    instance=place.instance,
                    position=place.position,
                    repeat=place.repeat,
                    seed=place.seed,
                    retry=retries.get(solver, 0),
                )


def _untried(declaration: pb.DeclareRequest, response: pb.DeclareResponse) -> list[str]:
    """Return the solvers that have no stored run."""
    solvers = [solver.name for solver in declaration.solvers]
    lacking = Counter(solvers[index] for place in response.missing for index in place.solvers)
    planned = (response.done + lacking.total()) // len(solvers)
    retried = {
        solvers[index]
        for place in response.missing
        for index, retry in zip(place.solvers, place.retries, strict=False)
        if retry
    }
    return [solver for solver in solvers if lacking[solver] == planned and solver not in retried]
