"""A solver that is a program: `command = "./solver {instance}"`."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from incumbent import Budget
from incumbent_adapters import CommandSolver, Progress, hook
from incumbent_adapters.experiment.sources import module_sources, script_sources
from incumbent_adapters.experiment.stamps import file_digest
from incumbent_proto.errors import suggest
from incumbent_proto.statuses import PROOFS

_FIELDS = ("objective", "evaluations", "bound", "solution", "status", "gap", "absolute_gap", "ready")
_SCRIPTS = re.compile(
    r".*\.(py|sh|bash|jl|r|m?js|ts|jar|rb|pl|lua|m|dll|mzn|mod|toml|ini|cfg|conf|ya?ml|set|prm|par)", re.I
)
_SHELL_OPERATORS = ("|", "||", "&&", ";", "<", ">", ">>", "2>&1")
_LARGEST_SHELL_SCRIPT = 1 << 16


class Command(CommandSolver):
    name = "command"

    @cached_property
    def _words(self) -> list[str]:
        command = self.table.command
        return shlex.split(command) if isinstance(command, str) else list(command or ())

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        return None if self.table.progress is None else re.compile(self.table.progress)

    @property
    def expected(self) -> str:  # type: ignore[override]
        if self._pattern:
            return f"lines that match '{self._pattern.pattern}'"
        return 'one JSON line like {"objective": 1297} for each improvement, or set a `progress` pattern'

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        if not self._words:
            raise ValueError("the command is empty")
        self._check_no_shell()
        self._check_program()
        for name in params:
            if not any(f"{{{name}}}" in word for word in self._words):
                raise ValueError(f"the parameter {name} would have no effect: the command has no {{{name}}}")
        self._check_pattern()

    def identity(self) -> object:
        """A file stands in it by its contents, or by its bare name where `version` or `sources` speak for those."""
        is_pinned = self.table.version is not None or self.table.sources

        def without_path(word: str, file: Path | None) -> str:
            if file is None:
                return word
            flag, _ = _flag_and_value(word)
            return f"{flag}={file.name if is_pinned else file_digest(file)}"

        files = [self._program, *map(_script_in, self._words[1:])]
        words = list(map(without_path, self._words, files, strict=True))
        return [words, self.table.progress, sorted(self.table.ok_exit_codes)]

    def files(self) -> list[Path]:
        """Return the executable, the scripts and settings files among its arguments, and the files that those run."""
        modules = [name for flag, name in pairwise(self._words) if flag == "-m"]
        files = [file for name in modules for file in module_sources(f"{name}.__main__")]
        scripts = [self._program, *filter(None, map(_script_in, self._words[1:]))]
        for script in scripts:  # The list grows as shell scripts name further ones.
            files += script_sources(script) if script.suffix == ".py" else [script]
            scripts += [named for named in _scripts_named_by(script) if named not in scripts]
        return files

    def command(self, instance: Any, params: Mapping[str, Any], budget: Budget) -> list[str]:
        return self._words

    def parse(self, line: str) -> Progress | None:
        match = self._pattern.search(line) if self._pattern else None
        if match:
            return _progress(_fields_of(match))
        if not line.lstrip().startswith("{"):
            return None
        try:
            fields = json.loads(line)
        except ValueError, RecursionError:
            if "objective" in line:
                raise ValueError("it is not valid JSON") from None
            return None
        return _progress(fields) if fields.keys() & _FIELDS else None

    @property
    def _program(self) -> Path:
        return Path(str(shutil.which(self._words[0])))

    def _check_no_shell(self) -> None:
        if not isinstance(self.table.command, str):
            return
        for word in self.table.command.split():
            if word in _SHELL_OPERATORS and word in self._words:
                raise ValueError(f"a command runs without a shell, so {word} has no meaning; use a script, or quote it")

    def _check_program(self) -> None:
        """Check that the program is there, and so is the script that it is to interpret."""
        program, *arguments = self._words
        if shutil.which(program) is None:
            if not Path(program).is_file():
                hint = "no such program"
            elif "/" in program:
                hint = "it is not executable"
            else:
                hint = f"try ./{program}"
            raise ValueError(f"cannot run {program}: {hint}")
        script = arguments[0] if arguments else ""
        is_plain_path = re.fullmatch(r"[^-{=][^{= ]*", script)
        if is_plain_path and _SCRIPTS.fullmatch(script) and not Path(script).exists():
            raise ValueError(f"there is no file {script}")

    def _check_pattern(self) -> None:
        try:
            pattern = self._pattern
        except re.error as error:
            raise ValueError(f"progress is not a regular expression: {error}") from None
        if pattern is None:
            return
        for name in pattern.groupindex:
            if name not in _FIELDS:
                raise ValueError(f"progress has a group {name!r}; {suggest(name, _FIELDS)}")
        if not pattern.groupindex:
            raise ValueError(r"progress needs a named group, like (?P<objective>\S+)")


def _flag_and_value(word: str) -> tuple[str, str]:
    """Split `--flag=value`. Any other word is a value without a flag."""
    if not word.startswith("-"):
        return "", word
    flag, _, value = word.rpartition("=")
    return flag, value


def _script_in(word: str) -> Path | None:
    """Return the script, program or settings file that a word names. Other files may be the command's output."""
    _, path = _flag_and_value(word)
    if not os.path.isfile(path):  # noqa: PTH113, since it also takes text that is too long for a path
        return None
    with Path(path).open("rb") as file:
        return Path(path) if _SCRIPTS.fullmatch(path) or file.read(4).startswith((b"#!", b"\x7fELF")) else None


def _scripts_named_by(script: Path) -> list[Path]:
    """Return the scripts that a shell script mentions. A file of any other kind gives none."""
    if script.stat().st_size >= _LARGEST_SHELL_SCRIPT:
        return []
    if script.suffix != ".sh" and not re.match(rb"#!.*sh\b", script.read_bytes()):
        return []
    words = set(re.findall(r"(?<![\w/.-])[\w.][\w./-]*", script.read_text(errors="replace")))
    return list(filter(None, map(_script_in, sorted(words))))


def _fields_of(match: re.Match[str]) -> dict[str, str]:
    """Return the groups that matched, unless one stops in the middle of a number."""
    fields = {name: text for name, text in match.groupdict().items() if text is not None}
    for name, text in fields.items():
        if text[-1:].isdigit() and re.match(r"\.\d|[eE][-+]?\d", match.string[match.end(name) :]):
            raise ValueError(f"the pattern takes only {text!r} of the {name}; use \\S+ for a number")
    return fields


def _progress(fields: dict[str, Any]) -> Progress:
    def number(name: str) -> float | None:
        value = fields.get(name)
        if value is None:
            return None
        try:
            return float(value.rstrip(",;.)") if isinstance(value, str) else value)
        except TypeError, ValueError, OverflowError:
            raise ValueError(f"its {name} is not a number") from None

    evaluations = number("evaluations")
    if evaluations is not None and not 0 <= evaluations <= 2**53:
        raise ValueError("its evaluations are not a count")
    status = str(fields.get("status")).lower()
    return Progress(
        objective=number("objective"),
        evaluations=None if evaluations is None else int(evaluations),
        bound=number("bound"),
        solution=fields.get("solution"),
        status=status if status in PROOFS else None,
        gap=number("gap") or 0,
        absolute_gap=number("absolute_gap") or 0,
        ready=bool(fields.get("ready")),
    )


@hook
def incumbent_solvers() -> list[type[Command]]:
    return [Command]
