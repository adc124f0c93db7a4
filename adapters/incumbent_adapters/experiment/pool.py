"""An experiment's instances: finding, naming and loading them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Instance
from incumbent.recording.versions import params_text
from incumbent_adapters.blame import blaming
from incumbent_adapters.experiment.fingerprints import digest
from incumbent_adapters.experiment.functions import check_call, resolve, seed_libraries
from incumbent_adapters.experiment.globs import find_files
from incumbent_adapters.experiment.grids import expand
from incumbent_adapters.experiment.spec import Spec
from incumbent_adapters.experiment.stamps import Stamp, has_changed, stamp_of
from incumbent_adapters.plugins import Plugins, Problem
from incumbent_adapters.plugins.plugin import check_installed
from incumbent_proto.errors import ConflictError, InputError
from incumbent_proto.messages import SIGNS, to_sense
from incumbent_proto.seeds import seed_for


@dataclass(frozen=True)
class Member:
    """What the stream is dealt from: an instance, or a family of generated ones."""

    about: Instance
    """Its name and what is known about it, without its data."""
    params: dict[str, Any]
    checksum: str
    path: Path | None = None
    stamp: Stamp | None = None
    index: int | None = None
    """Its place in a file that holds several."""
    generated: bool = False


class LoadedInstance(NamedTuple):
    instance: Instance
    checksum: str
    path: Path | None
    """The file that holds just this instance."""


class Pool:
    """The instances that the table `[instances]` describes: files, a problem's catalogue, or a generator's output."""

    def __init__(self, spec: Spec, plugins: Plugins) -> None:
        table = spec.instances
        self._table = table
        self._seed = spec.design.seed
        self._latest: LoadedInstance | None = None
        self._latest_name = ""
        self.problem: Problem | None = None
        if table.problem is not None:
            with blaming("instances.problem"):
                problem = plugins.find("problems", table.problem)()
                check_installed(problem)
            self.problem = problem
        with blaming("instances.sense"):
            self.sense = to_sense(table.sense or (self.problem or Problem).sense)
            if self.problem and self.sense != to_sense(self.problem.sense):
                raise InputError(f"the problem {self.problem.name} knows its sense, so leave this out")
        with blaming("instances.generate"):
            self._own_generator = None if table.generate is None else resolve(table.generate)
        if table.files is not None and self._own_generator:
            raise InputError("instances: give files or generate, not both")
        if table.files is None and not self._own_generator and not self.problem:
            raise InputError("instances: give files, generate or problem")
        if table.files is not None and not self.problem and (table.params or table.grid):
            raise InputError("instances: params and grid go to a generator or a problem, and there is neither")

    def members(self) -> list[Member]:
        """Read every file and try every generator, so that a fault shows before any run starts."""
        with blaming("instances.grid"):
            variants = expand("", self._table.params, self._table.grid)
        members: dict[str, Member] = {}
        for suffix, params in variants.items():
            for member in self._members_with(params, suffix):
                name = member.about.name
                if name in members:
                    first, second = (each.path or "the grid" for each in (members[name], member))
                    raise InputError(f"instances: {first} and {second} both give an instance named {name!r}")
                members[name] = replace(member, about=self._with_grid_features(member.about, params))
        return list(members.values())

    def load(self, member: Member, name: str) -> LoadedInstance:
        """Return an instance with its data. The latest is kept, since the solvers meet it one after another."""
        if member.path and member.stamp and has_changed(member.path, member.stamp):
            raise ConflictError(f"{member.path} has changed while the experiment was running")
        if self._latest is None or self._latest_name != name:
            self._latest = None  # Two large instances need not fit in memory together.
            self._latest = self._load_generated(member, name) if member.generated else self._load_fixed(member)
            self._latest_name = name
        return self._latest

    def sign(self, instance: Instance) -> int:
        return SIGNS[to_sense(instance.sense) or self.sense]

    def fixed_settings(self, members: list[Member]) -> dict[str, str]:
        """Return what all runs of an experiment must share, by the key of the experiment file."""
        table = self._table
        named_function = str(table.generate or "none").rpartition(":")[2]
        settings = {
            "instances.problem": table.problem or "none",
            "instances.generate": getattr(table.generate, "__name__", named_function),
            "instances.params": params_text(table.params) or "none",
        }
        for member in members:
            if member.generated:
                settings[f"instances.generate (the output of {member.about.name})"] = member.checksum[:8]
        return settings

    def _with_grid_features(self, instance: Instance, params: dict[str, Any]) -> Instance:
        from_grid = {key: params[key] for key in self._table.grid}
        return replace(instance, features={**from_grid, **instance.features})

    def _load_generated(self, member: Member, name: str) -> LoadedInstance:
        made = self._generate(name, seed_for(self._seed, name, 0), member.params)
        instance = self._with_grid_features(replace(made, name=name), member.params)
        path = made.data if isinstance(made.data, Path) else None
        return LoadedInstance(instance, digest(made.data), path)

    def _load_fixed(self, member: Member) -> LoadedInstance:
        path = member.path
        if not self.problem:
            data: Any = path
        elif path is None:
            listed = self.problem.catalogue(**member.params)
            assert listed
            data = listed.data
        else:
            data = self._read(path, member.params)[member.index].data
        return LoadedInstance(replace(member.about, data=data), member.checksum, path if member.index is None else None)

    def _members_with(self, params: dict[str, Any], suffix: str) -> Iterator[Member]:
        """Yield the members for one combination of the grid, whose names end in `suffix`."""
        if self._table.files is None:
            yield self._catalogued_member(params) or self._generated_member(params, suffix)
            return
        with blaming("instances.files"):
            files = find_files(self._table.files)
        companions = self.problem.companions if self.problem else ()
        instance_table = Path(self._table.table).resolve() if self._table.table else None
        for path, name in files.items():
            if not path.name.endswith(companions) and path.resolve() != instance_table:
                yield from self._members_in_file(path, name, params, suffix)

    def _members_in_file(self, path: Path, file_name: str, params: dict[str, Any], suffix: str) -> Iterator[Member]:
        with blaming(str(path)):
            stamp = stamp_of(path)
        instances = self._read(path, params)
        other_files = self.problem.sources(path, **params) if self.problem else []
        checksum = digest([stamp.digest, *other_files]) if other_files else stamp.digest
        folder, slash, _ = file_name.rpartition("/")
        for index, instance in instances.items():
            has_own_name = index is not None and instance.name
            name = f"{folder}{slash}{instance.name}" if has_own_name else file_name
            about = replace(instance, data=None, name=name + suffix)
            yield Member(about, params, checksum, path=path.absolute(), stamp=stamp, index=index)

    def _catalogued_member(self, params: dict[str, Any]) -> Member | None:
        if self._own_generator or not self.problem:
            return None
        with blaming("instances", Exception):
            listed = self.problem.catalogue(**params)
        if not listed:
            return None
        return Member(replace(listed, data=None), params, checksum=digest(sorted(params.items())))

    def _generated_member(self, params: dict[str, Any], suffix: str) -> Member:
        family = self.problem.name if self.problem else getattr(self._own_generator, "__name__", "generated")
        name = family.strip("<>") + suffix
        if self._own_generator:
            with blaming("instances.generate"):
                check_call(self._own_generator, ("seed",), params)
        first = self._generate(name, 1, params)
        again = self._generate(name, 1, params)
        checksum = digest(first.data)
        if checksum != digest(again.data):
            raise InputError(
                "instances.generate: one seed gave two different instances, so solvers would not meet the same ones"
            )
        return Member(replace(first, data=None, name=name), params, checksum, generated=True)

    def _read(self, path: Path, params: dict[str, Any]) -> dict[int | None, Instance]:
        """Return a file's instances by their place in it. A file that is itself one instance gives the place None."""
        if not self.problem:
            return {None: Instance()}
        with blaming(str(path), Exception):
            read = self.problem.read(path, **params)
        return {None: read} if isinstance(read, Instance) else dict(enumerate(read))

    def _generate(self, name: str, seed: int, params: dict[str, Any]) -> Instance:
        seed_libraries(seed)
        with blaming(f"generating {name}", Exception):
            made = self._generator()(seed, **params)
        return made if isinstance(made, Instance) else Instance(made)

    def _generator(self) -> Callable[..., Any]:
        if self._own_generator:
            return self._own_generator
        assert self.problem
        return self.problem.generate
