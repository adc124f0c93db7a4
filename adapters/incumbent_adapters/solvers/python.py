"""A solver that is a Python function: `python = "module:function"`."""

import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from incumbent import Budget, Run
from incumbent_adapters import PythonSolver, hook
from incumbent_adapters.experiment.fingerprints import digest
from incumbent_adapters.experiment.functions import check_call, module_of, resolve
from incumbent_adapters.experiment.sources import module_sources


class Python(PythonSolver):
    name = "python"

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return resolve(self.table.python)

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        check_call(self._function, ("instance", "run"), params)

    def identity(self) -> object:
        """A function that is given as an object counts with its code, unless `version` or `sources` speak for it."""
        reference = self.table.python
        if isinstance(reference, str):
            return module_of(reference), reference.partition(":")[2]
        if self.table.version is not None or self.table.sources:
            return getattr(reference, "__name__", "")
        return digest(reference)

    def files(self) -> list[Path]:
        if not isinstance(self.table.python, str):
            return []
        module = module_of(self.table.python)
        if local_files := module_sources(module):
            return local_files
        installed_file = getattr(sys.modules[module], "__file__", None)
        return [Path(installed_file)] if installed_file else []

    def solve(self, instance: Any, run: Run, /, **params: Any) -> None:
        self._function(instance, run, **params)


@hook
def incumbent_solvers() -> list[type[Python]]:
    return [Python]
