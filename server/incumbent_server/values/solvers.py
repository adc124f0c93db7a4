"""Finds the versions that the names of solvers mean."""

from collections import defaultdict
from collections.abc import Sequence

from incumbent_proto.errors import InputError, NotFoundError, suggest
from incumbent_proto.text import listing
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.options import split

_SHORTEST_ABBREVIATION = 4


class Solvers:
    """A label is `NAME` or `NAME@VERSION`, and a version is an index into the snapshot's."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._versions = snapshot.versions
        self.history: dict[str, list[int]] = defaultdict(list)
        """Each solver's versions, in the order of their first declaration."""
        for index, version in enumerate(snapshot.versions):
            self.history[version.solver].append(index)

    def labels(self, given: Sequence[str]) -> list[str]:
        """The labels as given, split at commas unless a solver has such a name."""
        labels: list[str] = []
        for text in given:
            items = [text] if self._name_in(text) in self.history else split([text])
            if not items:
                raise InputError("a solver's name is empty; leave the option out to mean all solvers")
            labels += items
        return list(dict.fromkeys(labels))

    def find(self, label: str) -> int:
        """A bare name is the version declared last, and `@previous` the one before. A version may be abbreviated."""
        name = self._name_in(label)
        if name not in self.history:
            name = name.rpartition("@")[0] or name
            raise NotFoundError(f"there is no solver {name!r:.100}; {suggest(name, self.history)}")
        # A version that is run again becomes the latest, so this order can differ from that of the history.
        by_age = sorted(self.history[name], key=lambda index: self._versions[index].age, reverse=True)
        if name == label:
            return by_age[-1]
        known = {self._versions[index].version: index for index in by_age}
        found = _versions_called(label.removeprefix(f"{name}@"), known)
        if len(found) != 1:
            raise NotFoundError(f"{label!r:.100} must name one version of {name!r}, which has {listing(known, 8)}")
        return found[0]

    def every(self, labels: Sequence[str]) -> list[int]:
        """The versions that labels name, where a bare name, or no label at all, means all of them."""
        found: list[int] = []
        for label in labels or list(self.history):
            found += self.history[label] if label in self.history else [self.find(label)]
        return list(dict.fromkeys(found))

    def _name_in(self, label: str) -> str:
        """The longest name of a solver that stands before an `@`, since names may have one too. Else the label."""
        parts = label.split("@")
        for size in range(len(parts), 0, -1):
            name = "@".join(parts[:size])
            if name in self.history and "," not in label[len(name) :]:
                return name
        return label


def _versions_called(wanted: str, known: dict[str, int]) -> list[int]:
    """By the whole version, by its label, by its first characters, or as the previous one. `known` is by age."""
    if wanted in known:
        return [known[wanted]]
    found = [index for version, index in known.items() if version.startswith(f"{wanted}+")]
    if not found and len(wanted) >= _SHORTEST_ABBREVIATION:
        found = [index for version, index in known.items() if version.startswith(wanted)]
    if not found and wanted == "previous":
        found = list(known.values())[-2:-1]
    return found
