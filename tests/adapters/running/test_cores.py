import os
import sys
from collections import defaultdict
from itertools import pairwise

import pytest

from incumbent_adapters.running.cores import CoreLocks, read_machine, this_machine
from support import NO_CORES, Project

SHOW = """
import json, os, time
began = time.monotonic()
cpus = sorted(os.sched_getaffinity(0))
time.sleep(0.1)
print(json.dumps({"objective": 1, "solution": f"{began} {time.monotonic()} {' '.join(map(str, cpus))}"}))
"""
needs_cores = pytest.mark.skipif(len(this_machine().cores) < 2, reason=NO_CORES)


def sysfs(folder, cpus, **files):
    """`cpus` has the hardware threads, the last cache, the socket and the capacity of each processor."""
    names = ("topology/thread_siblings_list", "cache/index3/shared_cpu_list", "topology/physical_package_id")
    for cpu, values in enumerate(cpus):
        for name, value in zip((*names, "cpu_capacity"), values, strict=True):
            files[f"devices/system/cpu/cpu{cpu}/{name}"] = value
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")
    return folder


def test_only_allowed_physical_cores_of_the_fastest_kind_are_used(tmp_path):
    cpus = [("0-1", "", 0, 1024), ("0-1", "", 0, 1024), ("2-3", "", 0, 1012), ("2-3", "", 0, 1012), ("4", "", 0, 600)]
    sysfs(tmp_path, cpus)
    for allowed, used in (({0, 1, 2, 3, 4}, [0, 2]), ({1, 3, 4}, [1, 3]), ({4}, [4])):
        assert [core.cpu for core in read_machine(tmp_path, allowed).cores] == used
    sysfs(tmp_path, [], **{"devices/cpu_atom/cpus": "2-4"})
    assert [core.cpu for core in read_machine(tmp_path, set(range(5))).cores] == [0]


@pytest.mark.parametrize(
    ("files", "pins", "slots"),
    [
        ({"fs/cgroup/cpu.max": "max 100000"}, True, 4),
        ({"fs/cgroup/cpu.max": "250000 100000"}, False, 2),
        ({"fs/cgroup/cpu/cpu.cfs_quota_us": 50000, "fs/cgroup/cpu/cpu.cfs_period_us": 100000}, False, 1),
        ({"fs/cgroup/cpu/cpu.cfs_quota_us": -1, "fs/cgroup/cpu/cpu.cfs_period_us": 100000}, True, 4),
    ],
)
def test_a_container_under_a_quota_pins_nothing(tmp_path, files, pins, slots):
    machine = read_machine(sysfs(tmp_path, [(cpu, "", 0, 1) for cpu in range(4)], **files), set(range(4)))
    assert (machine.claims(1, 1) is not None, machine.slots(1)) == (pins, slots)


def test_a_job_gets_cores_that_are_close_and_runners_take_turns(tmp_path):
    cpus = [(f"{os.getpid()}.{cpu}", f"cache{cpu % 4}", cpu % 2, 1) for cpu in range(8)]
    cores = read_machine(sysfs(tmp_path, cpus), set(range(8))).cores
    first, second = CoreLocks(cores, threads=2), CoreLocks(cores, threads=4)
    pair, four = first.claim(), second.claim()
    assert (pair.cpus, four.cpus) == ({0, 4}, {1, 3, 5, 7})
    assert second.claim() is None
    four.release()
    assert first.claim() is None, "the other runner was waiting first"
    again = second.claim()
    last = first.claim()
    assert (again.cpus, last.cpus) == ({1, 3, 5, 7}, {2, 6})
    for claim in (pair, again, last):
        claim.release()


def test_a_runner_that_may_use_fewer_cores_gets_its_turn(tmp_path):
    cores = read_machine(sysfs(tmp_path, [(f"{os.getpid()}.{cpu}", "", 0, 1) for cpu in range(2)]), {0, 1}).cores
    wide, narrow = CoreLocks(cores, threads=1), CoreLocks(cores[:1], threads=1)
    first = wide.claim()
    assert narrow.claim() is None
    first.release()
    held = [wide.claim(), narrow.claim()]
    assert [each.cpus for each in held] == [{1}, {0}]
    for each in held:
        each.release()


def show(project, budget="seconds = 60", instances=2):
    project.write("show.py", SHOW)
    project.experiment(f"[solvers.s]\ncommand = '{sys.executable} show.py'", budget=budget, instances=instances)


def spans(project):
    words = [row["solution"].split() for row in project.rows("runs", "--details")]
    return [(float(began), float(ended), set(map(int, cpus))) for began, ended, *cpus in words]


@needs_cores
def test_two_runners_never_share_a_core(project, tmp_path, shared_store):
    other = Project(tmp_path / "other", shared_store, f"{project.name}-other")
    for each in (project, other):
        show(each, instances=12)
    with project.start("run", "experiment.toml") as one, other.start("run", "experiment.toml") as two:
        one.communicate(), two.communicate()
    by_cpu = defaultdict(list)
    for began, ended, (cpu,) in spans(project) + spans(other):
        by_cpu[cpu].append((began, ended))
    assert sum(map(len, by_cpu.values())) == 24
    assert all(earlier[1] <= later[0] for own in by_cpu.values() for earlier, later in pairwise(sorted(own)))


@needs_cores
@pytest.mark.parametrize("threads", [1, 2])
def test_a_python_solver_has_as_many_cores_as_threads_from_its_import_on(project, threads):
    body = """
        import os
        AT_IMPORT = os.process_cpu_count()
        def solve(instance, run):
            run.report(10 * AT_IMPORT + os.process_cpu_count())
        """
    project.function(body, budget=f"evaluations = 1\nthreads = {threads}", instances=3)
    project.run()
    assert [(row["objective"], row["pinned"]) for row in project.rows("runs", "--details")] == [
        (11 * threads, True)
    ] * 3


@needs_cores
@pytest.mark.parametrize("options", [["--no-pin"], ["--jobs", 2 * os.cpu_count()]])
def test_an_experiment_that_began_unpinned_stays_so(project, options):
    show(project)
    project.run(*options)
    assert "began without pinning" in project.run("--set", "design.repeats=2").stderr
    assert [cpus for _, _, cpus in spans(project)] == [os.sched_getaffinity(0)] * 4


@needs_cores
def test_leaving_out_the_pinning_of_an_experiment_is_pointed_out(project):
    show(project)
    project.run()
    assert "may not compare" in project.run("--no-pin", "--set", "design.repeats=2").stderr


@needs_cores
def test_a_solver_with_a_pool_is_told_to_ask_for_threads(project):
    spin = "timeout 1 sh -c 'while :; do :; done'"
    project.script(f"""for _ in 1 2 3 4; do {spin} & done; wait; echo '{{"objective": 1}}'""", budget="seconds = 60")
    assert "needs budget.threads" in project.run().stderr
