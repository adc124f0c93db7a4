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

MANIFEST, FORMAT = "incumbent-archive.json", 1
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

    if source := _columns(folder / "experiments.parquet", "source")["source"][0]:
        (folder / "experiment.toml").write_text(source, "utf-8")
    runs = _columns(folder / "runs.parquet", "solver", "status")
    counts = Counter(solver for solver, status in zip(*runs.values(), strict=True) if status != "running")
    queries = [
        "summary",
        "summary --wide",
        *["compare", "rank"] * (len(counts) > 1),
        "curves",
        "audit",
        "report -o report.html",
    ]
    commands = "\n".join(f"incumbent {query} --store ../restored -- {shlex.quote(experiment)}" for query in queries)
    (folder / "README.md").write_text(
        _README.format(manifest=MANIFEST, version=version("incumbent"), commands=commands), "utf-8"
    )
    checksums = {file.name: _checksum(file) for file in sorted(folder.iterdir())}
    manifest = Manifest(FORMAT, experiment, version("incumbent"), dict(counts), checksums)
    (folder / MANIFEST).write_text(json.dumps(manifest._asdict(), indent=2) + "\n")


def _columns(path: Path, *names: str) -> dict[str, list[Any]]:
    from pyarrow import parquet

    with path.open("rb") as file:  # Arrow takes only paths that are UTF-8.
        columns: dict[str, list[Any]] = parquet.ParquetFile(file).read(names).to_pydict()
    return columns


def checked_manifest(folder: Path) -> Manifest:
    with (folder / MANIFEST).open("rb") as manifest_file:
        said = json.loads(manifest_file.read(limits.MESSAGE_BYTES))
    if not isinstance(said, dict) or said.get("format") != FORMAT or said.keys() != set(Manifest._fields):
        raise InputError(f"{MANIFEST} is damaged, or from a later release of Incumbent")
    manifest = Manifest(**said)
    for name in {file.name for file in folder.glob("*.parquet")} | {
        name for name in manifest.sha256 if name.endswith(".parquet")
    }:
        if not (file := folder / Path(name).name).is_file() or _checksum(file) != manifest.sha256.get(name):
            raise InputError(f"{name} is missing, or does not match its checksum")
    return manifest


def upload(folders: list[Path]) -> Iterator[pb.ImportRequest]:
    for index, folder in enumerate(folders):
        for path in folder.glob("*.parquet"):
            with path.open("rb") as file:
                for data in iter(partial(file.read, 4 << 20), b""):
                    yield pb.ImportRequest(archive=pb.FilePart(experiment=str(index), name=path.name, data=data))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
