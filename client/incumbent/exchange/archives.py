"""An archive: a folder of Parquet files with checksums, from which every answer can be made again."""

import hashlib
import json
import shlex
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError
from incumbent_proto.statuses import RUNNING

MANIFEST = "incumbent-archive.json"
FORMAT = 2
"""Format 2 says how each run was timed. A release that cannot store that refuses the archive."""
_READABLE_FORMATS = (1, FORMAT)
_PART_BYTES = 4 << 20
_README = """# Results of a benchmark

`results.csv` has the final result of each run. The Parquet files have everything: each improvement (`events`, joined to
`runs` by `number`), the instances, the design and where the runs were made. `{manifest}` has their checksums.

To make every table again with Incumbent {version}, from this folder:

```sh
incumbent import . --store ../restored
{commands}
```
"""


class Manifest(NamedTuple):
    format: int
    experiment: str
    incumbent: str
    runs: dict[str, int]
    sha256: dict[str, str]


def complete(folder: Path, experiment: str) -> None:
    """Add what people need to the files that the server has sent."""
    from importlib.metadata import version

    release = version("incumbent")
    source = _columns(folder / "experiments.parquet", "source")["source"][0]
    if source:
        (folder / "experiment.toml").write_text(source, "utf-8")
    runs = _columns(folder / "runs.parquet", "solver", "status")
    counts = Counter(solver for solver, status in zip(runs["solver"], runs["status"], strict=True) if status != RUNNING)
    readme = _README.format(manifest=MANIFEST, version=release, commands=_commands(experiment, len(counts)))
    (folder / "README.md").write_text(readme, "utf-8")
    checksums = {file.name: _checksum(file) for file in sorted(folder.iterdir())}
    manifest = Manifest(format=FORMAT, experiment=experiment, incumbent=release, runs=dict(counts), sha256=checksums)
    (folder / MANIFEST).write_text(json.dumps(manifest._asdict(), indent=2) + "\n")


def _commands(experiment: str, solvers: int) -> str:
    """The commands that make the tables of an experiment with so many solvers."""
    queries = ["summary", "summary --wide"]
    if solvers > 1:
        queries += ["compare", "rank"]
    queries += ["curves", "audit", "report -o report.html"]
    return "\n".join(f"incumbent {query} --store ../restored -- {shlex.quote(experiment)}" for query in queries)


def _columns(path: Path, *names: str) -> dict[str, list[Any]]:
    from pyarrow import parquet

    with path.open("rb") as file:  # Arrow takes only paths that are UTF-8.
        columns: dict[str, list[Any]] = parquet.ParquetFile(file).read(names).to_pydict()
    return columns


def checked_manifest(folder: Path) -> Manifest:
    """Read an archive's manifest, and raise `InputError` unless its Parquet files are just those that it lists."""
    with (folder / MANIFEST).open("rb") as file:
        fields = json.loads(file.read(limits.MESSAGE_BYTES))
    has_fields = isinstance(fields, dict) and fields.keys() == set(Manifest._fields)
    if not has_fields or fields["format"] not in _READABLE_FORMATS:
        raise InputError(f"{MANIFEST} is damaged, or from a later release of Incumbent")
    manifest = Manifest(**fields)
    present = {path.name for path in folder.glob("*.parquet")}
    listed = {name for name in manifest.sha256 if name.endswith(".parquet")}
    for name in present | listed:
        path = folder / Path(name).name  # A manifest must not lead out of its folder.
        if not path.is_file() or _checksum(path) != manifest.sha256.get(name):
            raise InputError(f"{name} is missing, or does not match its checksum")
    return manifest


def upload(folders: list[Path]) -> Iterator[pb.ImportRequest]:
    """The requests that carry the archives' tables to a server, in parts."""
    for index, folder in enumerate(folders):
        for path in folder.glob("*.parquet"):
            with path.open("rb") as file:
                for data in iter(partial(file.read, _PART_BYTES), b""):
                    yield pb.ImportRequest(archive=pb.FilePart(experiment=str(index), name=path.name, data=data))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
