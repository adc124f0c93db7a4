"""Imports results that were made elsewhere: all of them or none, and each only once."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Bench
from incumbent.asking.queries import Import
from incumbent.exchange import archives
from incumbent_adapters.blame import blaming
from incumbent_adapters.importing.formats.table.results import results_in
from incumbent_adapters.importing.unpacker import Unpacker
from incumbent_adapters.importing.upload import Upload
from incumbent_adapters.plugins import Format, Plugins, Reading, Result
from incumbent_adapters.tabular.readers import from_frame
from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError, NotFoundError
from incumbent_proto.messages import Sense, to_sense


class Imported(NamedTuple):
    experiments: list[str]
    runs: Counter[str]
    """How many runs of each solver were read."""
    added: int
    """How many of them the store did not have."""
    notes: list[str]


class _Listing(NamedTuple):
    """A path that the user gave, and the files in it."""

    path: Path
    files: list[Path]

    def archive_folders(self) -> list[Path]:
        return [file.parent for file in self.files if file.name == archives.MANIFEST]


def import_results(bench: Bench, sources: Sequence[Any], experiment: str | None, options: Import) -> Imported:
    """Each source is a path or a data frame. Only archives know their own experiment."""
    if "" in (experiment, options.solver, options.version, options.budget):
        raise InputError("--experiment, --solver, --version and --budget cannot be empty; leave out what is not meant")
    paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    frames = [source for source in sources if not isinstance(source, str | os.PathLike)]
    bench.flush()
    with Unpacker() as unpacker:
        listings = [_Listing(path, unpacker.files(path)) for path in paths]
        archive_folders = [folder for listing in listings for folder in listing.archive_folders()]
        if archive_folders:
            if _has_other_results(listings) or options.solver or options.version or options.budget:
                raise InputError("an archive is restored as it is, so import it without other results or options")
            return _restore(bench, archive_folders, experiment)
        if experiment is None:
            raise InputError("name the experiment to import into, with --experiment NAME")
        reading = Reading(options, options.sense or _stored_sense(bench, experiment))
        upload = Upload(experiment, reading)
        from_frames = [results_in(from_frame(frame), reading) for frame in frames]
        results = chain(*from_frames, _read_files(listings, reading))
        (response,) = bench.channel.stream("Import", upload.requests(results))
        notes = list(map(unpacker.as_given, dict.fromkeys([*reading.notes, *response.warnings])))
    return Imported([experiment], upload.runs, response.added, notes)


def _has_other_results(listings: list[_Listing]) -> bool:
    """Whether anything that was given holds results beside archives."""
    if not all(listing.archive_folders() for listing in listings):
        return True
    folders = {folder for listing in listings for folder in listing.archive_folders()}
    formats = [format for format in _formats() if format.in_folders]
    others = (file for listing in listings for file in listing.files if file.parent not in folders)
    return any(format.claims(file) for file in others for format in formats)


def _restore(bench: Bench, folders: list[Path], experiment: str | None) -> Imported:
    names = []
    runs: Counter[str] = Counter()
    for folder in folders:
        with blaming(str(folder)):
            manifest = archives.checked_manifest(folder)
        names.append(experiment or manifest.experiment)
        runs.update(manifest.runs)
    last = pb.ImportRequest(commit=pb.DeclareRequest(experiment=experiment))
    (response,) = bench.channel.stream("Import", chain(archives.upload(folders), [last]))
    return Imported(list(dict.fromkeys(names)), runs, response.added, list(response.warnings))


def _stored_sense(bench: Bench, experiment: str) -> Sense | None:
    """Return the experiment's sense, if it exists and all its instances share one."""
    limits.check_name("experiment", experiment)
    try:
        (stored,) = bench.channel.call("Open", pb.OpenRequest(experiment=experiment))
    except NotFoundError:
        return None
    if stored.senses:
        return None
    return "min" if stored.sense == pb.SENSE_MIN else "max"


def _formats() -> list[Format]:
    """Return the formats. Those whose files must be named come last, since they claim any file."""
    return sorted((kind() for kind in Plugins().every("formats").values()), key=lambda format: not format.in_folders)


def _read_files(listings: list[_Listing], reading: Reading) -> Iterator[Result]:
    formats = _formats()
    claimed = [claim for listing in listings for claim in _claims(listing, formats)]
    for format, file in _with_progress_bar(claimed):
        with blaming(str(file), LookupError, TypeError, ArithmeticError):
            for result in format.read(file, reading):
                if reading.options.sense and to_sense(result.instance.sense) != to_sense(reading.options.sense):
                    raise InputError(f"its sense is {result.instance.sense}, and --sense says otherwise")
                yield result
    suffixes = {suffix for format, _ in claimed for suffix in format.data_suffixes}
    data_files = [file for listing in listings for file in listing.files if file.suffix in suffixes]
    stray = [file for file in data_files if file.resolve() not in reading.used]
    if stray:
        reading.notes.append(
            f"No index names {len(stray):,} of the data files, so they were left out; one is {stray[0]}."
        )


def _claims(listing: _Listing, formats: list[Format]) -> list[tuple[Format, Path]]:
    """Return the files to read, each with the first format that claims it."""
    usable = [format for format in formats if format.in_folders or len(listing.files) == 1]
    claimed = []
    for file in listing.files:
        format = next((each for each in usable if each.claims(file)), None)
        if format is not None:
            claimed.append((format, file))
    if not claimed:
        known = ", ".join(format.name for format in formats if format.in_folders)
        raise InputError(
            f"{listing.path} holds no results in a known format ({known}); a table must be named as a file"
        )
    return claimed


def _with_progress_bar(claimed: list[tuple[Format, Path]]) -> Iterable[tuple[Format, Path]]:
    if not sys.stderr.isatty():
        return claimed
    from rich import console, progress

    return progress.track(claimed, "Reading", console=console.Console(stderr=True), transient=True)
