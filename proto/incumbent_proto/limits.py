"""The stated limits. Input past one is refused before any work is done on it."""

from incumbent_proto.errors import InputError
from incumbent_proto.text import find_tokens, storable

MESSAGE_BYTES = 128 << 20
IMPORT_BYTES = 16 << 30
NAME_CHARACTERS = 1000
SOLUTION_BYTES = 16 << 20
LOG_BYTES = 64 << 10
POSITIONS = 1_000_000
RETRIES = 1_000_000
RESAMPLES = 1_000_000
RESAMPLED_VALUES = 5e10
ROWS = 20_000_000
EVALUATIONS = 2**53
TOLERANCE = 1e-6
"""The default for relative targets, claimed objectives and proofs."""
LOST_SHARE = 0.05
LOST_SECONDS = 0.05
"""A run that loses more than both of these to other processes or to suspension is disturbed."""
PAIRS_TO_STOP_EARLY = 30
"""For an early verdict about a class. Fewer miss a large loss on a tenth of the instances over 5% of the time."""


def check_name(kind: str, name: object) -> None:
    """Raise `InputError` unless the name can be stored and shown. `kind` says what it is the name of."""
    if not isinstance(name, str) or not 0 < len(name) <= NAME_CHARACTERS:
        raise InputError(f"the {kind} needs a name of 1 to {NAME_CHARACTERS:,} characters, not {name!r:.60}")
    if "inc_" in name and find_tokens(name):
        raise InputError(f"the name of the {kind} holds a token, which all could read there: {name}")
    if not name.isascii() and storable(name) != name:
        raise InputError(f"the name of the {kind} {name:.60} is not UTF-8 text")
