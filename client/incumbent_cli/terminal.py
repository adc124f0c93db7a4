"""Printing. Names come from other people's files and stores, so none reaches a terminal as it is."""

import sys

from incumbent_proto.text import for_terminal, printable


def say(text: str, *, aside: bool = False, end: str = "\n") -> None:
    """Print a message, to standard error if it is an `aside`."""
    print(for_terminal(text), end=end, file=sys.stderr if aside else sys.stdout, flush=True)


def write(data: bytes) -> None:
    """Print an answer. A file or a pipe gets its very bytes."""
    if sys.stdout.isatty():
        data = printable(data.decode(errors="replace"), keep="\n\t").encode()
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
