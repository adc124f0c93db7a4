"""Lists the files of results, and unpacks zip and tar files within bounds."""

import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO

from incumbent_adapters.blame import blaming
from incumbent_adapters.files import GROWS_TOO_MUCH, room_to_unpack
from incumbent_proto import scratch
from incumbent_proto.errors import InputError

_PACKED = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_MOST_FILES = 1_000_000


class Unpacker:
    """What it has unpacked lasts until its `with` block ends. Errors that leave the block name the packed file."""

    def __init__(self) -> None:
        self._folders: dict[Path, Path] = {}
        self._cleanup = ExitStack()
        self._scratch: Path | None = None

    def files(self, path: Path) -> list[Path]:
        """Return the file, or those in the folder. A packed file is replaced by its files, but only one level deep."""
        with blaming(str(path)):
            path.stat()
        found = []
        for file in _visible(path) if path.is_dir() else [path]:
            found += _visible(self._unpack(file)) if _PACKED.search(file.name) else [file]
        return found

    def as_given(self, text: str) -> str:
        """Replace the temporary folders in a message by the packed files that the user knows."""
        for folder, packed in self._folders.items():
            text = text.replace(str(folder), str(packed))
        return text

    def __enter__(self) -> Unpacker:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._cleanup.close()
        if isinstance(error, InputError):
            error.args = (self.as_given(str(error)),)

    def _unpack(self, packed: Path) -> Path:
        self._scratch = self._scratch or self._cleanup.enter_context(scratch.folder())
        folder = self._scratch / str(len(self._folders)) / (_PACKED.sub("", packed.name).strip(".") or "results")
        self._folders[folder] = packed
        room = room_to_unpack(packed)
        with blaming(str(packed), tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
            for count, (name, size, source) in enumerate(_members(packed)):
                parts = PurePosixPath(name.replace("\\", "/"))
                if parts.is_absolute() or ".." in parts.parts or re.fullmatch("[A-Za-z]:.*", parts.parts[0]):
                    raise InputError(f"its member {name!r} would lie outside it")
                room -= size
                if room < 0 or count > _MOST_FILES:
                    raise InputError(GROWS_TOO_MUCH)
                (folder / parts).parent.mkdir(parents=True, exist_ok=True)
                with source, (folder / parts).open("wb") as target:
                    shutil.copyfileobj(source, target)
        return folder


def _members(packed: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Yield each plain file's name, size and contents. Links are left out, so that none can lead outside.

    Neither library reads past a member's stated size.
    """
    if packed.suffix.lower() == ".zip":
        with zipfile.ZipFile(packed) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)
    else:
        with tarfile.open(packed) as tarred:
            for member in tarred:
                contents = tarred.extractfile(member) if member.isfile() else None
                if contents:
                    yield member.name, member.size, contents


def _visible(folder: Path) -> list[Path]:
    """Return the files below a folder that are not hidden. Links are followed, and each folder is entered once."""
    files = []
    entered = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        real = Path(root).resolve()
        if real in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files += [Path(root, name) for name in names if not name.startswith(".")]
    return sorted(file for file in files if file.is_file())
