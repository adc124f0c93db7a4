"""Finds the plugins that are installed."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from incumbent_adapters.plugins.hooks import Hooks
from incumbent_proto.errors import InputError, suggest


class Plugins:
    """Loads the entry points of the group `incumbent` one at a time, so that a broken one costs only itself."""

    def __init__(self) -> None:
        self.broken: dict[str, str] = {}
        """The cause for each plugin that did not load."""
        self._manager = pluggy.PluginManager("incumbent")
        self._manager.add_hookspecs(Hooks)
        self._unloaded = list(entry_points(group="incumbent"))

    def every(self, kind: str) -> dict[str, type[Any]]:
        """Return all the classes of a kind, such as "solvers", by name."""
        self._load(list(self._unloaded))
        return self._loaded(kind)

    def find(self, kind: str, name: str) -> type[Any]:
        """Return one class. The entry point of that name is tried first, which saves importing all the others."""
        self._load([entry for entry in self._unloaded if entry.name == name])
        found = self._loaded(kind).get(name) or self.every(kind).get(name)
        if found is None:
            broken = "".join(f"\nThe plugin {plugin} did not load: {cause}" for plugin, cause in self.broken.items())
            raise InputError(f"no plugin provides {name!r}; {suggest(name, self.every(kind))}{broken}")
        return found

    def _load(self, entries: list[EntryPoint]) -> None:
        for entry in entries:
            self._unloaded.remove(entry)
            try:
                self._manager.register(entry.load(), f"{entry.name} ({entry.value})")
            except Exception as error:
                self.broken[entry.name] = f"{type(error).__name__}: {error}"

    def _loaded(self, kind: str) -> dict[str, type[Any]]:
        found: dict[str, type[Any]] = {}
        for implementation in getattr(self._manager.hook, f"incumbent_{kind}").get_hookimpls():
            try:
                found = {plugin.name: plugin for plugin in implementation.function()} | found
            except Exception as error:
                self.broken[implementation.plugin_name] = f"{type(error).__name__}: {error}"
        return found
