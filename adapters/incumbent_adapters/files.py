"""Reads text files, compressed or not, and runs helper programs."""

import importlib
import re
import subprocess
from pathlib import Path

from incumbent_proto.errors import InputError

EXTENSIONS = re.compile(r"(\.(?!gz$|bz2$|xz$|zst$)[A-Za-z][A-Za-z0-9]{0,7})?(\.(gz|bz2|xz|zst))?$")
_COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def stem(name: str) -> str:
    """Less its extension, and that of any compression."""
    return EXTENSIONS.sub("", name, count=1)


def read_text(path: Path, errors: str = "strict") -> str:
    opener = importlib.import_module(_COMPRESSED.get(path.suffix.lower(), "builtins")).open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors=errors) as file:
            return str(file.read())
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    except EOFError:
        raise InputError("the compressed file is cut short") from None


def output_of(*arguments: object, seconds: float = 60, text: str = "") -> str:
    """All that a program prints, given `text` to read."""
    words, merged = list(map(str, arguments)), subprocess.STDOUT
    done = subprocess.run(words, input=text, errors="replace", timeout=seconds, stdout=subprocess.PIPE, stderr=merged)
    return done.stdout
