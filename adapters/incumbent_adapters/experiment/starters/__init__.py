"""Experiments that ship with the package, and are written out for people to run and change."""

from pathlib import Path

from incumbent_adapters.experiment.spec import schema
from incumbent_adapters.problems import taillard
from incumbent_adapters.problems.jobshop import JobShop, JobShopProblem
from incumbent_proto.errors import InputError

_DEMO_INSTANCES = 30


def write_starter(folder: Path) -> Path:
    files = _shipped("init") | {"experiment.schema.json": schema()}
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} is already there; name another folder: incumbent init FOLDER")
    return _write(folder, files)


def write_demo(folder: Path) -> Path:
    """Files that are already there are left as they are."""
    files = _shipped("demo")
    table = ["instance,best_known"]
    for name, each in list(taillard.PUBLISHED.items())[:_DEMO_INSTANCES]:
        jobs = taillard.generate(each.jobs, each.machines, each.time_seed, each.machine_seed)
        extension, text = JobShopProblem().write(JobShop(jobs, each.machines))
        files[f"instances/{name}{extension}"] = text
        table.append(f"{name},{each.best_known}")
    return _write(folder, files | {"instances.csv": "\n".join([*table, ""])})


def _shipped(name: str) -> dict[str, str]:
    return {file: (Path(__file__).parent / name / file).read_text() for file in ("experiment.toml", "solvers.py")}


def _write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        path = folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    return folder / "experiment.toml"
