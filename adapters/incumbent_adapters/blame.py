"""Turns an error into a message that names the file or key at fault."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager

from incumbent_proto.errors import InputError


@contextmanager
def blaming(where: str, *also: type[BaseException]) -> Iterator[None]:
    """Report the errors that bad input causes inside the block, and those of the types `also`, as faults of `where`."""
    caught: tuple[type[BaseException], ...] = (ValueError, OSError, OverflowError, *also)
    try:
        yield
    except MemoryError:
        raise InputError(f"{where}: there is not enough memory to read it") from None
    except caught as error:
        raise InputError(f"{where}: {_cause(error, where)}") from None


def _cause(error: BaseException, where: str) -> str:
    if isinstance(error, OSError) and error.strerror and str(error.filename) in where:
        return error.strerror
    if isinstance(error, InputError | tomllib.TOMLDecodeError) or type(error) is ValueError:
        return str(error)
    return f"{type(error).__name__}: {error}"
