"""The job shop: each job visits the machines in an order of its own, and the last job should end early."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Instance
from incumbent_adapters import Problem, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.problems import taillard
from incumbent_adapters.problems.solution_numbers import items_of, numbers


@dataclass(frozen=True)
class JobShop:
    jobs: list[list[tuple[int, int]]]
    """Each job's operations in order, as (machine, duration). Machines count from 0."""
    machines: int

    def order(self) -> list[int]:
        """Return each job's number, once for each of its operations. Any shuffle of it describes a schedule."""
        return [job for job, operations in enumerate(self.jobs) for _ in operations]

    def makespan(self, order: Iterable[int]) -> int:
        """Return the makespan of `schedule(order)`. Solvers call this in their inner loop, so it avoids `max`."""
        upcoming = [iter(operations) for operations in self.jobs]
        job_free, machine_free = [0] * len(self.jobs), [0] * self.machines
        for job in order:
            machine, duration = next(upcoming[job])
            ready, free = job_free[job], machine_free[machine]
            job_free[job] = machine_free[machine] = (ready if ready > free else free) + duration
        return max(job_free)

    def schedule(self, order: Iterable[int]) -> list[list[int]]:
        """Return the start times if each job in `order` in turn starts its next operation as early as it can."""
        starts: list[list[int]] = [[] for _ in self.jobs]
        job_free, machine_free = [0] * len(self.jobs), [0] * self.machines
        for job in order:
            machine, duration = self.jobs[job][len(starts[job])]
            start = max(job_free[job], machine_free[machine])
            starts[job].append(start)
            job_free[job] = machine_free[machine] = start + duration
        return starts


class JobShopProblem(Problem):
    name = "jobshop"
    objective = "makespan"

    def read(self, path: Path) -> Instance | list[Instance]:  # type: ignore[override]
        found = list(_parse(read_text(path, "replace")))
        if not found:
            raise ValueError("it holds no job shop: expected a line with the numbers of jobs and machines")
        if len(found) > 1:
            return [_described(each.shop, each.name or f"{path.stem}-{place}") for place, each in enumerate(found, 1)]
        (only,) = found
        if only.in_pairs:
            return _described(only.shop)
        # Commands expect OR-Library's layout, and they get an instance of a list rewritten in it.
        return [_described(only.shop, only.name)]

    def generate(self, seed: int, jobs: int = 15, machines: int = 15) -> Instance:  # type: ignore[override]
        if not (jobs > 0 and machines > 0 and jobs * machines <= 1_000_000):
            raise ValueError("jobs and machines must be positive, with at most a million operations")
        # Taillard's two streams are one sequence, so the second starts at a place that depends on the first.
        machine_seed = pow(16807, 10**9, taillard.MODULUS) * seed % taillard.MODULUS
        return _described(JobShop(taillard.generate(jobs, machines, seed, machine_seed), machines))

    def write(self, data: JobShop) -> tuple[str, str]:
        rows = (" ".join(f"{machine} {duration}" for machine, duration in job) for job in data.jobs)
        return ".txt", "\n".join([f"{len(data.jobs)} {data.machines}", *rows, ""])

    def verify(self, data: JobShop, solution: Any) -> float:
        """A solution is the start time of every operation, job after job: as lists, or as numbers in text."""
        if not isinstance(solution, str):
            solution = [start for row in items_of(solution) for start in (row if isinstance(row, list) else [row])]
        starts = numbers(solution)
        size = sum(map(len, data.jobs))
        if len(starts) != size:
            raise ValueError(f"it has {len(starts)} start times for {size} operations")
        upcoming = iter(starts)
        makespan = 0.0
        busy: list[list[tuple[float, float, int]]] = [[] for _ in range(data.machines)]
        for job, operations in enumerate(data.jobs):
            free = 0.0
            for step, (machine, duration) in enumerate(operations):
                start = next(upcoming)
                if not free <= start < 2**53:
                    raise ValueError(f"operation {step} of job {job} starts at {start:g}, but cannot before {free:g}")
                free = start + duration
                makespan = max(makespan, free)
                if duration > 0:
                    busy[machine].append((start, free, job))
        for machine, spans in enumerate(busy):
            for (_, end, first), (start, _, second) in pairwise(sorted(spans)):
                if start < end:
                    raise ValueError(f"jobs {first} and {second} overlap on machine {machine} at time {start:g}")
        return makespan


def _described(shop: JobShop, name: str = "") -> Instance:
    return Instance(shop, name=name, features={"jobs": len(shop.jobs), "machines": shop.machines})


class _NumberLine(NamedTuple):
    line: int
    numbers: list[int]
    title: str
    """The name of an instance, if a line just above gives one."""


class _ParsedShop(NamedTuple):
    name: str
    shop: JobShop
    in_pairs: bool
    """OR-Library's layout has pairs of machine and time. Taillard's has all the times, and then all the machines."""


def _parse(text: str) -> Iterator[_ParsedShop]:
    lines = list(_number_lines(text))
    at = 0
    while at < len(lines):
        header = lines[at]
        if not 2 <= len(header.numbers) <= 6 or 0 in header.numbers[:2]:
            raise ValueError(
                f"line {header.line} should have the numbers of jobs and machines, or one job too many precedes it"
            )
        jobs, machines = header.numbers[:2]
        at += 1
        in_pairs = at < len(lines) and len(lines[at].numbers) != machines
        height, width = (jobs, 2 * machines) if in_pairs else (2 * jobs, machines)
        block = lines[at : at + height]
        at += height
        for row in block:
            if len(row.numbers) != width:
                raise ValueError(
                    f"line {row.line} has {len(row.numbers)} numbers, but {machines} machines need {width}"
                )
        if len(block) < height:
            raise ValueError(f"line {header.line} announces {jobs} jobs, but the file ends before they do")
        shop = _shop(header, [row.numbers for row in block], in_pairs=in_pairs)
        yield _ParsedShop(header.title or taillard.name_of(*header.numbers[:4]), shop, in_pairs)


def _number_lines(text: str) -> Iterator[_NumberLine]:
    title = ""
    for number, line in enumerate(text.splitlines(), 1):
        data = line.partition("#")[0]
        if titled := re.fullmatch(r"[#\s]*instance\s+(\S+)\s*", line, re.IGNORECASE):
            title = titled[1]
        elif re.fullmatch(r"[\s\d]*\d\s*", data):
            yield _NumberLine(number, [int(word) for word in data.split()], title)
            title = ""
        elif re.fullmatch(r"[-+.,;\s\d]*\d[-+.,;\s]*", data):
            raise ValueError(f"line {number} must hold whole numbers that are not negative, with spaces between them")


def _shop(header: _NumberLine, matrix: list[list[int]], *, in_pairs: bool) -> JobShop:
    jobs, machines = header.numbers[:2]
    if in_pairs:
        routes = [row[::2] for row in matrix]
        times = [row[1::2] for row in matrix]
    else:
        times, routes = matrix[:jobs], matrix[jobs:]
    first_machine = min(1, *map(min, routes))  # Files count machines from 0 or from 1.
    if max(map(max, routes)) - first_machine >= machines:
        raise ValueError(f"the instance at line {header.line} uses more than its {machines} machines")
    operations = [
        [(machine - first_machine, duration) for machine, duration in zip(route, durations, strict=True)]
        for route, durations in zip(routes, times, strict=True)
    ]
    return JobShop(operations, machines)


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [JobShopProblem]
