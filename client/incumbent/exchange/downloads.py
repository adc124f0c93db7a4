"""Fetches an experiment's files, and names them safely."""

import hashlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from incumbent_proto import pb
from incumbent_proto.errors import InputError

if TYPE_CHECKING:
    from incumbent.bench import Bench


def fetch(
    bench: Bench, experiment: str, place: Callable[[str], Path], files: Sequence[str] = (), *, texts: bool = True
) -> dict[str, Path]:
    """Download each experiment's files into the folder that `place` gives for its name, and return those folders.

    An empty `experiment` or `files` means all. Without `texts`, logs and solutions are left out.
    """
    bench.flush()
    folders: dict[str, Path] = {}
    request = pb.ExportRequest(experiment=experiment, files=files, without_texts=not texts)
    for part in bench.channel.parts("Export", request):
        if not re.fullmatch(r"[a-z]+\.(parquet|csv)", part.name):
            raise InputError(f"the server sent a file named {part.name!r}")
        folder = folders.setdefault(part.experiment, place(part.experiment))
        folder.mkdir(exist_ok=True)
        with (folder / part.name).open("ab") as file:
            file.write(part.data)
    return folders


def file_name(name: str) -> str:
    """A name that is safe on any system, and that no other name gives, even where letter case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:60].strip("-_")
    return f"{readable}_{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("_")
