"""Tells caches when an experiment has changed, so that a write to one leaves what is cached of the others alone."""

import threading
from collections.abc import Callable, Hashable, Iterable


class Revisions:
    """An experiment's revision is the number of the last commit that may have changed it.

    It advances after the commit and before the write is acknowledged. So whoever takes the revision and then reads the
    store gets data that is at least as new.
    """

    def __init__(self) -> None:
        self.of_store = 0
        """The number of the last commit of any kind."""
        self._of_experiments: dict[str, int] = {}
        self._last_change_to_all = 0

    def of(self, experiment: str) -> int:
        return max(self._of_experiments.get(experiment, 0), self._last_change_to_all)

    def advance(self, experiments: Iterable[str] | None) -> None:
        """Count a commit that changed these experiments, or with None perhaps any. Only the one writer calls this."""
        self.of_store += 1
        if experiments is None:
            self._last_change_to_all = self.of_store
        else:
            self._of_experiments.update(dict.fromkeys(experiments, self.of_store))


class RevisionCache[T]:
    """Holds one revision for each of the keys that were used last, so a busy experiment cannot push the others out."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: dict[Hashable, tuple[int, T]] = {}
        """The one that was used last stands last."""
        self._mutex = threading.Lock()

    def get(self, key: Hashable, revision: int, compute: Callable[[], T]) -> T:
        with self._mutex:
            entry = self._entries.pop(key, None)
            if entry and entry[0] == revision:
                self._entries[key] = entry
                return entry[1]
        del entry  # The old value may be large, and need not stay in memory while the new one is computed.
        value = compute()
        with self._mutex:
            self._entries[key] = (revision, value)
            if len(self._entries) > self._size:
                del self._entries[next(iter(self._entries))]
        return value
