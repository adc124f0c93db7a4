"""An experiment's instances: finding, naming and loading them."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Instance
from incumbent.recording.versions import params_text
from incumbent_adapters.experiment import fingerprints
from incumbent_adapters.experiment.spec import Spec, blaming, expand
from incumbent_adapters.files import stem
from incumbent_adapters.plugins import Plugins, Problem
from incumbent_adapters.solvers.python import check_call, resolve
from incumbent_proto.errors import ConflictError, InputError
from incumbent_proto.messages import SIGNS, to_sense
from incumbent_proto.seeds import seed_for
from incumbent_proto.text import storable


@dataclass(frozen=True)
class Member:
    """What the stream is dealt from: an instance, or a family of generated ones."""

    about: Instance
    """Without its data."""
    params: dict[str, Any]
    checksum: str
    path: Path | None = None
    stamp: tuple[fingerprints.Stamp, str] | None = None
    """With the file's digest."""
    index: int | None = None
    """Its place in a file that holds several."""
    generated: bool = False


class Loaded(NamedTuple):
    instance: Instance
    checksum: str
    path: Path | None
    """The file that holds just this instance."""


class Pool:
    def __init__(self, spec: Spec, plugins: Plugins) -> None:
        self._table, self._seed = spec.instances, spec.design.seed
        table = self._table
        self.problem: Problem | None = None
        if table.problem is not None:
            with blaming("instances.problem"):
                self.problem = need(plugins.find("problems", table.problem)())
        with blaming("instances.sense"):
            self.sense = to_sense(table.sense or (self.problem or Problem).sense)
            if self.problem and self.sense != to_sense(self.problem.sense):
                raise InputError(f"the problem {self.problem.name} knows its sense, so leave this out")
        with blaming("instances.generate"):
            self._generate = None if table.generate is None else resolve(table.generate)
        if table.files is not None and self._generate:
            raise InputError("instances: give files or generate, not both")
        if table.files is None and not self._generate and not self.problem:
            raise InputError("instances: give files, generate or problem")
        if table.files is not None and not self.problem and (table.params or table.grid):
            raise InputError("instances: params and grid go to a generator or a problem, and there is neither")
        self._latest: tuple[str, Loaded] | None = None

    def members(self) -> list[Member]:
        """Reads every file and tries every generator, so that a fault shows before any run starts."""
        table = self._table
        members: dict[str, Member] = {}
        with blaming("instances.grid"):
            variants = expand("", table.params, table.grid)
        for suffix, params in variants.items():
            features = {key: params[key] for key in table.grid}
            found = (
                self._from_files(params, suffix) if table.files is not None else [self._from_nothing(params, suffix)]
            )
            for member in found:
                if (name := member.about.name) in members:
                    first, second = (each.path or "the grid" for each in (members[name], member))
                    raise InputError(f"instances: {first} and {second} both give an instance named {name!r}")
                members[name] = replace(
                    member, about=replace(member.about, features={**features, **member.about.features})
                )
        return list(members.values())

    def load(self, member: Member, name: str) -> Loaded:
        if member.path and member.stamp and fingerprints.has_changed(member.path, *member.stamp):
            raise ConflictError(f"{member.path} has changed while the experiment was running")
        if self._latest is None or self._latest[0] != name:
            self._latest = None
            self._latest = name, self._load(member, name)
        return self._latest[1]

    def sign(self, instance: Instance) -> int:
        return SIGNS[to_sense(instance.sense) or self.sense]

    def fixed_settings(self, members: list[Member]) -> dict[str, str]:
        table = self._table
        generator = getattr(table.generate, "__name__", str(table.generate or "none").rpartition(":")[2])
        settings = {
            "problem": table.problem or "none",
            "generate": generator,
            "params": params_text(table.params) or "none",
        }
        settings |= {
            f"generate (the output of {each.about.name})": each.checksum[:8] for each in members if each.generated
        }
        return {f"instances.{key}": value for key, value in settings.items()}

    def _load(self, member: Member, name: str) -> Loaded:
        about = member.about
        if member.generated:
            made = self._make(name, seed_for(self._seed, name, 0), member.params)
            features = {key: member.params[key] for key in self._table.grid} | dict(made.features)
            path = made.data if isinstance(made.data, Path) else None
            return Loaded(replace(made, name=name, features=features), fingerprints.digest(made.data), path)
        if not self.problem:
            return Loaded(replace(about, data=member.path), member.checksum, member.path)
        read = self._read(member.path, member.params) if member.path else self.problem.catalogue(**member.params)
        data = read.data if isinstance(read, Instance) else read[member.index]  # type: ignore[index]
        if member.index is None:
            return Loaded(replace(about, data=data), member.checksum, member.path)
        return Loaded(replace(about, data=data.data), member.checksum, None)

    def _from_files(self, params: dict[str, Any], suffix: str) -> Iterator[Member]:
        skipped = self.problem.companions if self.problem else ()
        table = self._table.table and Path(self._table.table).resolve()
        with blaming("instances.files"):
            files = [(name, path) for name, path in find_files(self._table.files) if not path.name.endswith(skipped)]
        for name, path in files:
            if path.resolve() == table:
                continue
            with blaming(str(path)):
                stamp, checksum = fingerprints.stamp(path), fingerprints.file_digest(path)
            read = self._read(path, params) if self.problem else Instance()
            if self.problem and (more := self.problem.sources(path, **params)):
                whole = fingerprints.digest([checksum, *more])
            else:
                whole = checksum
            for index, instance in [(None, read)] if isinstance(read, Instance) else enumerate(read):
                own = (
                    name
                    if index is None
                    else f"{name[: name.rfind('/') + 1]}{instance.name}"
                    if instance.name
                    else name
                )
                about = replace(instance, data=None, name=own + suffix)
                yield Member(about, params, whole, path.absolute(), (stamp, checksum), index)

    def _from_nothing(self, params: dict[str, Any], suffix: str) -> Member:
        if self.problem and not self._generate:
            with blaming("instances", Exception):
                listed = self.problem.catalogue(**params)
            if listed:
                return Member(replace(listed, data=None), params, fingerprints.digest(sorted(params.items())))
        name = (self.problem.name if self.problem else getattr(self._generate, "__name__", "generated")).strip(
            "<>"
        ) + suffix
        if self._generate:
            with blaming("instances.generate"):
                check_call(self._generate, ("seed",), params)
        first, again = (self._make(name, 1, params) for _ in range(2))
        if (checksum := fingerprints.digest(first.data)) != fingerprints.digest(again.data):
            raise InputError(
                "instances.generate: one seed gave two different instances, so solvers would not meet the same ones"
            )
        return Member(replace(first, data=None, name=name), params, checksum, generated=True)

    def _read(self, path: Path, params: dict[str, Any]) -> Instance | list[Instance]:
        assert self.problem
        with blaming(str(path), Exception):
            read = self.problem.read(path, **params)
        return read if isinstance(read, Instance) else list(read)

    def _make(self, name: str, seed: int, params: dict[str, Any]) -> Instance:
        from incumbent_adapters.running.supervisor.forked import seed_libraries

        seed_libraries(seed)
        with blaming(f"generating {name}", Exception):
            made = self._generate(seed, **params) if self._generate else self.problem.generate(seed, **params)  # type: ignore[union-attr]
        return made if isinstance(made, Instance) else Instance(made)


def find_files(patterns: str | list[str] | None) -> list[tuple[str, Path]]:
    """The files that globs match, each with its path below the glob's root, less its extensions."""
    found: dict[Path, str] = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns or ():
        path = Path(pattern).expanduser()
        if path.is_file():
            root, matches = path.parent, [path]
        else:
            path = path / "*" if path.is_dir() else path
            root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
            matches = [match for match in map(Path, sorted(glob.glob(str(path), recursive=True))) if match.is_file()]  # noqa: PTH207
        if not matches:
            raise InputError(f"no file matches {pattern!r} in {Path.cwd()}")
        for match in matches:
            found.setdefault(match, storable(stem(match.relative_to(root).as_posix())))
    if not found:
        raise InputError("the list is empty")
    return [(name, path) for path, name in found.items()]


def need(plugin: Any) -> Any:
    """The plugin, if the software behind it is there."""
    try:
        plugin.version()
    except (ImportError, OSError) as error:
        raise InputError(f"{plugin.name} is not installed ({error}); get it with: {plugin.install}") from None
    return plugin
