"""Makes text from users and solvers safe to show: free of our tokens, and unable to steer a terminal."""

import math
import os
import re
from base64 import urlsafe_b64encode
from collections.abc import Iterable

HIDDEN_TOKEN = "inc_(hidden)"
_TOKEN = re.compile(r"inc_(?<![a-z]{2}inc_)(?=[0-9a-z_-]{0,42}[A-Z])[\w-]{42}[AEIMQUYcgkosw048](?![\w-])", re.ASCII)
"""Every token is `inc_` and 32 random bytes in base 64, so it has capitals and ends with one of 16 characters.

That tells it from ordinary names, such as long ones that start with `minizinc_`.
"""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def new_token() -> str:
    return f"inc_{urlsafe_b64encode(os.urandom(32)).decode().rstrip('=')}"


def find_tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def hide_tokens(text: str) -> str:
    return _TOKEN.sub(HIDDEN_TOKEN, text)


def environment_without_tokens() -> dict[str, str]:
    """The environment for a process that we start. A token is left out under any name, since CI jobs copy secrets."""
    return {name: value for name, value in os.environ.items() if name != "INCUMBENT_TOKEN" and not _TOKEN.search(value)}


def printable(text: str, keep: str = "") -> str:
    """The text with its control characters spelt out, apart from those in `keep`."""
    return _CONTROL.sub(lambda match: match[0] if match[0] in keep else repr(match[0])[1:-1], text)


def for_terminal(text: str) -> str:
    """A message of any number of lines, as it may be printed."""
    return printable(hide_tokens(storable(text)), keep="\n\t")


def storable(text: str) -> str:
    """The text as valid Unicode. Bytes of a file's name that are not UTF-8 are spelt out, like `caf\\xe9`."""
    if text.isascii():
        return text
    return re.sub(r"[\ud800-\udfff]", lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)


def brief(value: object) -> str:
    """A value for an error message."""
    if isinstance(value, int) and value.bit_length() > 200:
        return f"a number of about {value.bit_length() * math.log10(2):,.0f} digits"
    return f"{value!r:.60}"


def count(n: float, noun: str, plural: str = "") -> str:
    """Like "1 run" or "2,000 runs"."""
    if n == 1:
        return f"1 {noun}"
    return f"{n:,.0f} {plural or noun + 's'}"


def listing(names: Iterable[object], most: int = 4) -> str:
    """Like "a, b and c", or "a, b, c and 7 more"."""
    words = [str(name) for name in names]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"
