"""The job shop: each job visits the machines in an order of its own, and the last job should end early."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from incumbent import Instance
from incumbent_adapters import Problem, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.problems import taillard


@dataclass(frozen=True)
class JobShop:
    jobs: list[list[tuple[int, int]]]
    """Each job's operations in order, as (machine, duration). Machines count from 0."""
    machines: int

    def order(self) -> list[int]:
        """Each job's number, once for each of its operations. Any shuffle of it describes a schedule."""
        return [job for job, operations in enumerate(self.jobs) for _ in operations]

    def makespan(self, order: Iterable[int]) -> int:
        """Of `schedule(order)`, but quicker."""
        upcoming = [iter(operations) for operations in self.jobs]
        job_free, machine_free = [0] * len(self.jobs), [0] * self.machines
        for job in order:
            machine, duration = next(upcoming[job])
            ready, free = job_free[job], machine_free[machine]
            job_free[job] = machine_free[machine] = (ready if ready > free else free) + duration
        return max(job_free)

    def schedule(self, order: Iterable[int]) -> list[list[int]]:
        """The start times when, for each number in `order`, that job's next operation starts as early as it can."""
        starts: list[list[int]] = [[] for _ in self.jobs]
        job_free, machine_free = [0] * len(self.jobs), [0] * self.machines
        for job in order:
            machine, duration = self.jobs[job][len(starts[job])]
            starts[job].append(start := max(job_free[job], machine_free[machine]))
            job_free[job] = machine_free[machine] = start + duration
        return starts


class JobShopProblem(Problem):
    name = "jobshop"
    objective = "makespan"

    def read(self, path: Path) -> Instance | list[Instance]:  # type: ignore[override]
        found = list(_parse(read_text(path, "replace")))
        if not found:
            raise ValueError("it holds no job shop: expected a line with the numbers of jobs and machines")
        if len(found) == 1 and found[0][2]:
            return _described(found[0][1])
        fallback = [f"{path.stem}-{k}" if len(found) > 1 else "" for k in range(1, len(found) + 1)]
        return [_described(shop, name or other) for (name, shop, _), other in zip(found, fallback, strict=True)]

    def generate(self, seed: int, jobs: int = 15, machines: int = 15) -> Instance:  # type: ignore[override]
        if not (jobs > 0 < machines and jobs * machines <= 1_000_000):
            raise ValueError("jobs and machines must be positive, with at most a million operations")
        # Taillard's two streams are one sequence, so the second starts at a place that depends on the first.
        machine_seed = pow(16807, 10**9, taillard.MODULUS) * seed % taillard.MODULUS
        return _described(JobShop(taillard.generate(jobs, machines, seed, machine_seed), machines))

    def write(self, data: JobShop) -> tuple[str, str]:
        rows = (" ".join(f"{machine} {duration}" for machine, duration in job) for job in data.jobs)
        return ".txt", "\n".join([f"{len(data.jobs)} {data.machines}", *rows, ""])

    def verify(self, data: JobShop, solution: Any) -> float:
        """A solution is the start time of every operation, job after job: as lists, or as numbers in text."""
        rows = solution.split() if isinstance(solution, str) else solution
        starts = [float(start) for row in rows for start in (row if isinstance(row, list) else [row])]
        if len(starts) != (size := sum(map(len, data.jobs))):
            raise ValueError(f"it has {len(starts)} start times for {size} operations")
        upcoming, makespan = iter(starts), 0.0
        busy: list[list[tuple[float, float, int]]] = [[] for _ in range(data.machines)]
        for job, operations in enumerate(data.jobs):
            free = 0.0
            for step, (machine, duration) in enumerate(operations):
                if not free <= (start := next(upcoming)) < 2**53:
                    raise ValueError(f"operation {step} of job {job} starts at {start:g}, but cannot before {free:g}")
                makespan = max(makespan, free := start + duration)
                busy[machine] += [(start, free, job)] * (duration > 0)
        for machine, spans in enumerate(busy):
            for (_, end, first), (start, _, second) in pairwise(sorted(spans)):
                if start < end:
                    raise ValueError(f"jobs {first} and {second} overlap on machine {machine} at time {start:g}")
        return makespan


def _described(shop: JobShop, name: str = "") -> Instance:
    return Instance(shop, name=name, features={"jobs": len(shop.jobs), "machines": shop.machines})


def _parse(text: str) -> Iterator[tuple[str, JobShop, bool]]:
    """Each instance with its name, if it has one, and whether it is in OR-Library's layout rather than Taillard's."""
    rows: list[tuple[int, list[int], str]] = []
    name = ""
    for number, line in enumerate(text.splitlines(), 1):
        if titled := re.fullmatch(r"[#\s]*instance\s+(\S+)\s*", line, re.IGNORECASE):
            name = titled[1]
        elif re.fullmatch(r"[\s\d]*\d\s*", data := line.partition("#")[0]):
            rows.append((number, [int(word) for word in data.split()], name))
            name = ""
        elif re.fullmatch(r"[-+.,;\s\d]*\d[-+.,;\s]*", data):
            raise ValueError(f"line {number} must hold whole numbers that are not negative, with spaces between them")
    at = 0
    while at < len(rows):
        number, header, name = rows[at]
        if not 2 <= len(header) <= 6 or 0 in header[:2]:
            raise ValueError(
                f"line {number} should have the numbers of jobs and machines, or one job too many precedes it"
            )
        jobs, machines = header[:2]
        paired = at + 1 < len(rows) and len(rows[at + 1][1]) != machines
        height, width = (jobs, 2 * machines) if paired else (2 * jobs, machines)
        block = rows[at + 1 : (at := at + 1 + height)]
        for line_number, row, _ in block:
            if len(row) != width:
                raise ValueError(f"line {line_number} has {len(row)} numbers, but {machines} machines need {width}")
        if len(block) < height:
            raise ValueError(f"line {number} announces {jobs} jobs, but the file ends before they do")
        matrix = [row for _, row, _ in block]
        routes, times = (
            ([row[::2] for row in matrix], [row[1::2] for row in matrix]) if paired else (matrix[jobs:], matrix[:jobs])
        )
        first = min(1, *map(min, routes))
        if max(map(max, routes)) - first >= machines:
            raise ValueError(f"the instance at line {number} uses more than its {machines} machines")
        shop = JobShop(
            [[(m - first, t) for m, t in zip(*job, strict=True)] for job in zip(routes, times, strict=True)], machines
        )
        yield name or taillard.name_of(*header[:4]) if len(header) > 3 else name, shop, paired


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [JobShopProblem]
