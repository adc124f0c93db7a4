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
from incumbent_adapters.experiment import fingerprints
from incumbent_proto.errors import suggest
from incumbent_proto.messages import PROOFS

_FIELDS = ("objective", "evaluations", "bound", "solution", "status", "gap", "absolute_gap", "ready")
_SCRIPTS = re.compile(
    r".*\.(py|sh|bash|jl|r|m?js|ts|jar|rb|pl|lua|m|dll|mzn|mod|toml|ini|cfg|conf|ya?ml|set|prm|par)", re.I
)
_SHELL = ("|", "||", "&&", ";", "<", ">", ">>", "2>&1")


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
        if isinstance(self.table.command, str) and (
            shell := [w for w in self.table.command.split() if w in _SHELL and w in self._words]
        ):
            raise ValueError(f"a command runs without a shell, so {shell[0]} has no meaning; use a script, or quote it")
        if shutil.which(program := self._words[0]) is None:
            local = Path(program).is_file()
            hint = (
                "it is not executable"
                if local and "/" in program
                else f"try ./{program}"
                if local
                else "no such program"
            )
            raise ValueError(f"cannot run {program}: {hint}")
        for word in self._words[1:2]:
            if _SCRIPTS.fullmatch(word) and re.fullmatch(r"[^-{=][^{= ]*", word) and not Path(word).exists():
                raise ValueError(f"there is no file {word}")
        for name in params:
            if not any(f"{{{name}}}" in word for word in self._words):
                raise ValueError(f"the parameter {name} would have no effect: the command has no {{{name}}}")
        try:
            groups = self._pattern.groupindex if self._pattern else {"objective": 1}
        except re.error as error:
            raise ValueError(f"progress is not a regular expression: {error}") from None
        for name in groups.keys() - _FIELDS:
            raise ValueError(f"progress has a group {name!r}; {suggest(name, _FIELDS)}")
        if not groups:
            raise ValueError(r"progress needs a named group, like (?P<objective>\S+)")

    def identity(self) -> object:
        """A file stands in it by its contents, or by its bare name where `version` or `sources` speak for those."""
        pinned = self.table.version is not None or self.table.sources

        def without_path(word: str, file: Path | None) -> str:
            flag = word.rpartition("=")[0] if word.startswith("-") else ""
            return word if file is None else f"{flag}={file.name if pinned else fingerprints.file_digest(file)}"

        files = [self._program, *map(self._script, self._words[1:])]
        return [list(map(without_path, self._words, files)), self.table.progress, sorted(self.table.ok_exit_codes)]

    def files(self) -> list[Path]:
        """The executable, the scripts and settings files among its arguments, and the files that those run."""
        scripts = [self._program, *filter(None, map(self._script, self._words[1:]))]
        modules = [name for flag, name in pairwise(self._words) if flag == "-m"]
        files = [file for name in modules for file in fingerprints.module_sources(f"{name}.__main__")]
        for script in scripts:
            python = script.suffix == ".py"
            files += fingerprints.local_sources(script, search=[str(script.resolve().parent)]) if python else [script]
            if script.stat().st_size < 1 << 16 and (
                script.suffix == ".sh" or re.match(rb"#!.*sh\b", script.read_bytes())
            ):
                words = set(re.findall(r"(?<![\w/.-])[\w.][\w./-]*", script.read_text(errors="replace")))
                scripts += [file for word in sorted(words) if (file := self._script(word)) and file not in scripts]
        return files

    @property
    def _program(self) -> Path:
        return Path(str(shutil.which(self._words[0])))

    def command(self, instance: Any, params: Mapping[str, Any], budget: Budget) -> list[str]:
        return self._words

    def parse(self, line: str) -> Progress | None:
        if self._pattern and (match := self._pattern.search(line)):
            for name, text in match.groupdict().items():
                if text and text[-1].isdigit() and re.match(r"\.\d|[eE][-+]?\d", line[match.end(name) :]):
                    raise ValueError(f"the pattern takes only {text!r} of the {name}; use \\S+ for a number")
            return _progress({name: text for name, text in match.groupdict().items() if text is not None})
        if line.lstrip().startswith("{"):
            try:
                said = json.loads(line)
            except (ValueError, RecursionError):
                if "objective" in line:
                    raise ValueError("it is not valid JSON") from None
                return None
            return _progress(said) if said.keys() & _FIELDS else None
        return None

    def _script(self, word: str) -> Path | None:
        """Other files are left out, since a command may write to them."""
        path = word.rpartition("=")[2] if word.startswith("-") else word
        if not os.path.isfile(path):  # noqa: PTH113, since it also takes text that is too long for a path
            return None
        with Path(path).open("rb") as file:
            return Path(path) if _SCRIPTS.fullmatch(path) or file.read(4).startswith((b"#!", b"\x7fELF")) else None


def _progress(said: dict[str, Any]) -> Progress:
    def number(name: str) -> float | None:
        value = said.get(name)
        try:
            return None if value is None else float(value.rstrip(",;.)") if isinstance(value, str) else value)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"its {name} is not a number") from None

    evaluations, status = number("evaluations"), str(said.get("status")).lower()
    if evaluations is not None and not 0 <= evaluations <= 2**53:
        raise ValueError("its evaluations are not a count")
    return Progress(
        number("objective"),
        None if evaluations is None else int(evaluations),
        number("bound"),
        said.get("solution"),
        status if status in PROOFS else None,
        number("gap") or 0,
        number("absolute_gap") or 0,
        bool(said.get("ready")),
    )


@hook
def incumbent_solvers() -> list[type[Command]]:
    return [Command]
