"""Generates studies as untidy as real ones, and stores them in a store of this process."""

import itertools
import math
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from incumbent_proto import pb
from incumbent_proto.errors import InputError, RefusedError
from incumbent_proto.events import EVENT
from incumbent_proto.messages import to_scalars
from incumbent_server.present import asking
from incumbent_server.store import Store

BUDGET = 10.0
BEST = "m"
"""The solver that is better in every run of a dominated study. Its name is neither the first nor the last."""


class Instance(NamedTuple):
    name: str
    sign: int
    best_known: float | None
    family: int


class Run(NamedTuple):
    solver: str
    instance: str
    events: tuple[tuple[float, float], ...]
    """Seconds, and the objective."""
    budget: float = BUDGET
    status: int = pb.RUN_STATUS_FINISHED
    verified: bool = False
    cpu_clock: bool = False
    disturbed: bool = False


@dataclass(frozen=True)
class Study:
    instances: list[Instance]
    runs: list[Run]

    @property
    def solvers(self):
        return sorted({run.solver for run in self.runs})

    def times(self, factor):
        """Every objective times a factor. A negative one flips the senses."""
        instances = [
            each._replace(
                sign=each.sign if factor > 0 else -each.sign,
                best_known=None if each.best_known is None else factor * each.best_known + 0.0,
            )
            for each in self.instances
        ]
        runs = [run._replace(events=tuple((at, factor * value + 0.0) for at, value in run.events)) for run in self.runs]
        return Study(instances, runs)

    def renamed(self, solvers, instances):
        return Study(
            [each._replace(name=instances[each.name]) for each in self.instances],
            [run._replace(solver=solvers[run.solver], instance=instances[run.instance]) for run in self.runs],
        )

    def shuffled(self, rng):
        return replace(self, runs=[self.runs[index] for index in rng.permutation(len(self.runs))])

    def only(self, solvers):
        return replace(self, runs=[run for run in self.runs if run.solver in solvers])


def generate(seed, *, dominated=False, size=None, is_tidy=False):
    """Senses, signs, references, ties, failures, run counts, budgets and families all vary from seed to seed.

    A tidy study has no failures and no trial runs, and 3 runs of each solver on each instance.
    """
    rng = np.random.default_rng(seed)
    is_whole = rng.random() < 0.4
    senses = _one_of(rng, [[1], [-1], [1, -1]])
    optima = _one_of(rng, [[1], [-1], [0], [1, -1], [1, 0], [1, 0, -1]])
    references = _one_of(rng, [["exact"], ["exact"], ["none"], ["beaten"], ["exact", "none", "beaten"]])
    size_of_errors = _one_of(rng, [3, 40] if is_whole else [1e-6, 0.3, 40])
    solvers = ["a", BEST, "z"][: rng.integers(2, 4)]
    counts = _one_of(rng, [[1], [3], [1, 4], [2, 3, 5]])
    failing, tying = _one_of(rng, [0, 0, 0.15]), _one_of(rng, [0, 0.4])
    if is_tidy:
        counts, failing = [3], 0
    skill = dict(zip(solvers, rng.normal(0, 0.7, 3), strict=False))
    instances, runs = [], []
    for number in range(size or rng.integers(9, 15)):
        sign, optimum = _one_of(rng, senses), _one_of(rng, optima) * float(rng.integers(20, 2000))
        known = {"exact": optimum, "none": None, "beaten": optimum + sign * 2 * size_of_errors}
        instances.append(Instance(f"i{number:02}", sign, known[_one_of(rng, references)], number % 8))
        for solver in solvers:
            for _ in range(_one_of(rng, counts)):
                error = size_of_errors * rng.lognormal(skill[solver], 0.6) * (rng.random() >= tying)
                end = rng.uniform(1, 9)
                if dominated:
                    is_best = solver == BEST
                    error = size_of_errors * (rng.uniform(0, 0.5) * (error > 0) if is_best else 1 + rng.lognormal())
                    end = rng.uniform(1, 2) if is_best else rng.uniform(3, 9)
                errors = np.array([error + 9 * size_of_errors, error + 2 * size_of_errors, error])
                values = optimum + sign * (np.floor(errors) if is_whole else errors)
                events = tuple(zip((end / 8, end / 2, end), values.tolist(), strict=True))
                if rng.random() < failing and not (dominated and solver == BEST):
                    events = ()
                runs.append(Run(solver, instances[-1].name, events))
    if rng.random() < 0.3 and not is_tidy:
        runs += [Run(BEST, each.name, (), budget=BUDGET / 100) for each in instances[1:]]
    return Study(instances, runs)


def _one_of(rng, choices):
    return choices[rng.integers(len(choices))]


class Stored:
    """A study in a store."""

    def __init__(self, store, name):
        self.store, self.name = store, name
        self.snapshot = store.snapshot(name)

    def ask(self, rpc, **options):
        """The answer, or None if the question is refused."""
        try:
            return asking.answered(self.store, self.snapshot, rpc, options).answer
        except InputError, RefusedError:
            return None


@contextmanager
def new_store():
    """Yields a function that stores a study."""
    numbers = itertools.count()
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder) / "store.duckdb")
        try:
            yield lambda study: _stored(store, f"e{next(numbers)}", study)
        finally:
            store.close()


def _stored(store, name, study):
    declaration = pb.DeclareRequest(experiment=name, sense=pb.SENSE_MIN)
    for each in study.instances:
        sense = pb.SENSE_MIN if each.sign > 0 else pb.SENSE_MAX
        features = to_scalars({"family": each.family, "half": each.family % 2})
        declaration.instances.add(name=each.name, sense=sense, best_known=each.best_known, features=features)
    store.declare(declaration)
    batch = pb.RecordRequest()
    for number, run in enumerate(study.runs):
        start = pb.Start(
            experiment=name, solver={"name": run.solver}, instance={"name": run.instance}, budget_seconds=run.budget
        )
        events = b"".join(EVENT.pack(at, math.ceil(100 * at**2), value, math.nan) for at, value in run.events)
        end = pb.End(
            events=len(run.events), status=run.status, verified=run.verified, seconds=run.budget, evaluations=10_000
        )
        start.cpu_clock = run.cpu_clock
        if run.disturbed:
            end.MergeFrom(pb.End(disturbed=True, wall_seconds=run.budget, lost_seconds=run.budget / 2))
        batch.reports.add(run=f"{name}-{number}", start=start, events=events, end=end)
    assert not store.record(batch, batch.ByteSize(), "").result().refusals
    return Stored(store, name)
