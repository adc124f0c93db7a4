"""Reads text files, compressed or not, within bounds."""

import importlib
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from incumbent_proto import limits
from incumbent_proto.errors import InputError

EXTENSIONS = re.compile(r"(\.(?!gz$|bz2$|xz$|zst$)[A-Za-z][A-Za-z0-9]{0,7})?(\.(gz|bz2|xz|zst))?$")
_COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_MOST_GROWTH = 200
_FREE_BYTES = 64 << 20
"""Any packed file may grow to this size. Beyond it, a file may grow `_MOST_GROWTH` times."""
GROWS_TOO_MUCH = f"it unpacks to over {_MOST_GROWTH} times its size; if you trust it, unpack it yourself"
_MEMORY_FOR_A_BYTE = 8
"""Parsing a file takes at least this many times its size."""
_SMALL = 16 << 20
"""So much memory is always there."""


def stem(name: str) -> str:
    """Return a file's name without its extension, and without that of any compression."""
    return EXTENSIONS.sub("", name, count=1)


def room_to_unpack(packed: Path) -> int:
    return min(max(_MOST_GROWTH * packed.stat().st_size, _FREE_BYTES), limits.IMPORT_BYTES)


def check_fits_in_memory(size: int, what: str) -> None:
    """Refuse work that cannot fit, before the system ends the process for it."""
    if size > _SMALL and size > _memory():
        raise InputError(
            f"{what} would take more than the {_memory() / 1e9:.3g} GB of memory that this process may use; "
            "split the file, or use a larger machine"
        )


def check_packed(path: Path) -> None:
    """Refuse a compressed file that unpacks to too much, without holding any of it."""
    if path.suffix.lower() in _COMPRESSED:
        room = room_to_unpack(path)
        size = 0
        for chunk in _chunks(path):
            size += len(chunk)
            if size > room:
                raise InputError(GROWS_TOO_MUCH)


def read_bytes(path: Path) -> bytes:
    check_packed(path)
    check_fits_in_memory(_MEMORY_FOR_A_BYTE * path.stat().st_size, "reading it")
    return b"".join(_chunks(path))


def read_text(path: Path, errors: str = "strict") -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), "utf-8-sig", errors).read()
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None


def _chunks(path: Path) -> Iterator[bytes]:
    opener = importlib.import_module(_COMPRESSED.get(path.suffix.lower(), "builtins")).open
    size = 0
    try:
        with opener(path, "rb") as file:
            while chunk := file.read(1 << 20):
                size += len(chunk)
                check_fits_in_memory(_MEMORY_FOR_A_BYTE * size, "reading it")
                yield chunk
    except EOFError, zlib.error, lzma.LZMAError:
        raise InputError("the compressed file is damaged or cut short") from None


@cache
def _memory() -> int:
    """The least of the machine's memory, the container's, and the limit of `ulimit -v`."""
    import psutil

    sizes = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        sizes.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
        with suppress(OSError, ValueError):
            sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(size for size in sizes if size > 0)
