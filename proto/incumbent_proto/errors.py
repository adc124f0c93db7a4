"""Errors, each with the gRPC status that carries it and the exit code that reports it."""

from collections.abc import Iterable


class Error(Exception):
    """The base of every error that Incumbent raises."""

    status = "INTERNAL"
    exit_code = 1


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
    """Results were refused, or still wait in the journal. Either way they are kept on disk."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message about `word`: the nearest choice, or else what there is."""
    from difflib import get_close_matches

    known = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(word.lower(), known, n=1):
        return f"did you mean {known[near[0]]!r}?"
    listed = ", ".join(list(known.values())[:12]) + (", …" if len(known) > 12 else "")
    return f"choose from {listed}" if known else "there are none"
