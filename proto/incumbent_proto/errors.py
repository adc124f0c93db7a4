"""Errors, each with the gRPC status that carries it and the exit code that reports it."""

from collections.abc import Iterable

from incumbent_proto.text import for_terminal

ERROR_MARK = "incumbent-error"
"""The key of the trailing metadata by which the server's own errors are known."""
_CHOICES_SHOWN = 12


class Error(Exception):
    """The base of every error that Incumbent raises."""

    status = "INTERNAL"
    exit_code = 1
    from_store = False
    """Whether the store's server has said this, and not a proxy or the network."""

    def __str__(self) -> str:
        return for_terminal(super().__str__())


class InputError(Error, ValueError):
    """An argument, option or file is wrong."""

    status = "INVALID_ARGUMENT"
    exit_code = 2


class NotFoundError(InputError):
    """The store has no such experiment, solver, feature or run."""

    status = "NOT_FOUND"


class ConflictError(InputError):
    """The request contradicts what the store holds."""

    status = "FAILED_PRECONDITION"


class RefusedError(Error):
    """The data cannot support the answer that was asked for."""

    status = "ABORTED"


class AccessError(Error):
    """The token is missing, unknown or too weak."""

    status = "PERMISSION_DENIED"


class UnavailableError(Error):
    """The store cannot be reached, or cannot write for now."""

    status = "UNAVAILABLE"


class DeliveryError(Error):
    """Results have not arrived in the store. The message says where they are kept, and how to deliver them."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message about `word`: the nearest choice, or else what there is."""
    from difflib import get_close_matches

    known = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(word.lower(), known, n=1):
        return f"did you mean {known[near[0]]!r}?"
    if not known:
        return "there are none"
    listed = list(known.values())
    if len(listed) > _CHOICES_SHOWN:
        listed[_CHOICES_SHOWN:] = ["…"]
    return f"choose from {', '.join(listed)}"
