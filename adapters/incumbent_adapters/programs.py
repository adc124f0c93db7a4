"""Asks a program a short question, such as its version. Runs of solvers go through the supervisor instead."""

import subprocess

from incumbent_proto.text import environment_without_tokens


def output_of(*arguments: object, seconds: float = 60, text: str = "") -> str:
    """Return all that a program prints, given `text` to read."""
    done = subprocess.run(
        list(map(str, arguments)),
        input=text,
        errors="replace",
        timeout=seconds,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment_without_tokens(),
    )
    return done.stdout
