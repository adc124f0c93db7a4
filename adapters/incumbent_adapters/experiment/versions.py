"""A solver's version: one state of its code and parameters."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from incumbent.recording.versions import params_text, version_of
from incumbent_adapters.blame import blaming
from incumbent_adapters.experiment.fingerprints import digest
from incumbent_adapters.experiment.globs import find_files
from incumbent_adapters.experiment.stamps import Stamp, has_changed, stamp_of
from incumbent_adapters.plugins import Solver
from incumbent_proto import pb
from incumbent_proto.errors import ConflictError

_SCALARS = (type(None), bool, int, float, str)


class SolverVersion(NamedTuple):
    solver: str
    version: str
    params: dict[str, Any]
    """The parameters that are numbers, flags or text. Runs are made with these, over those of the solver's table.

    Functions, arrays and other objects reach a supervisor once, with the table, and not again with every job.
    """
    params_json: str
    """All the parameters, as they are stored."""
    files: dict[Path, Stamp]
    """The files that count toward the version, so that a rebuild during the experiment is noticed."""

    def message(self) -> pb.Solver:
        return pb.Solver(name=self.solver, version=self.version, params=self.params_json)

    def check_unchanged(self) -> None:
        for path, stamp in self.files.items():
            if has_changed(path, stamp):
                raise ConflictError(
                    f"{path} has changed while {self.solver} was running; run again to measure the new version "
                    "(if the solver writes that file, list its real `sources`)"
                )


def current_version(name: str, solver: Solver) -> SolverVersion:
    """Work out the version from what the solver's files hold now. It is stored data, so the recipe must not change."""
    table = solver.table
    files = {path.absolute(): stamp_of(path) for path in _source_files(solver)}
    file_digests = sorted(stamp.digest for stamp in files.values())
    identity = solver.identity()
    software = solver.version()
    param_digests = {key: digest(table.params[key]) for key in sorted(table.params)}
    parts = [identity, software, param_digests, file_digests]
    if table.warm_up is False:
        parts.append("cold")
    details = json.dumps(parts)
    label = software if table.version is None else str(table.version)
    return SolverVersion(
        solver=name,
        version=version_of(label or None, details),
        params={key: value for key, value in table.params.items() if type(value) in _SCALARS},
        params_json=params_text(table.params),
        files=files,
    )


def _source_files(solver: Solver) -> list[Path]:
    if solver.table.sources is not None:
        with blaming("sources"):
            return list(find_files(solver.table.sources))
    return solver.files() if solver.table.version is None else []
