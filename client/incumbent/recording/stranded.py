"""Looks in this machine's other journals for results that may be meant for one store."""

import warnings
from dataclasses import replace
from pathlib import Path

from incumbent.connection.channel import Channel
from incumbent.recording import places, segments, waiting
from incumbent.recording.waiting import Waiting
from incumbent_proto import pb
from incumbent_proto.errors import DeliveryError, Error, NotFoundError
from incumbent_proto.folder import Folder
from incumbent_proto.text import for_terminal


class StrandedResults:
    """Results can wait under another store id or host name, where no connection ships them by itself."""

    def __init__(self, channel: Channel, folder: Path, owner: str) -> None:
        """`folder` is the journal of the connection `owner`, which reaches its store through `channel`."""
        self._channel = channel
        self._folder = folder
        self._owner = owner
        self.needs_warning = channel.folder is None
        """A store's folder holds its own journal, so only the results for a served store can go astray."""

    def warn_once(self) -> None:
        if not self.needs_warning:
            return
        self.needs_warning = False
        for each in waiting.survey(folder for folder in places.of_addresses() if folder != self._folder):
            if self._may_be_for_this_store(each):
                warnings.warn(for_terminal(each.describe(self._channel.name)), stacklevel=3)

    def journal_in(self, path: Path) -> Path:
        """The journal that a user means: that folder, or the one in that store's folder."""
        path = path.expanduser().resolve()
        for folder in (Folder(path).journal, path):
            if folder == self._folder.resolve():
                return self._folder
            if folder.is_dir() and (segments.has_writers(folder) or waiting.refused_files(folder)):
                return folder
        raise NotFoundError(f"nothing waits in {path}; `incumbent deliver` lists the folders in which results do")

    def check_delivered(self, source: Path | None) -> list[Waiting]:
        """Return what the journals of this machine still hold.

        Raises `DeliveryError` if results wait in `source`, or without one, if any may be meant for this store.
        """
        store = self._channel.name
        folders = dict.fromkeys([self._folder, source or self._folder, *places.of_folders(), *places.of_addresses()])
        found = [
            replace(each, store=store) if each.folder == self._folder else each
            for each in waiting.survey(folders, self._owner)
        ]
        if source is None:
            stranded = [each for each in found if self._may_be_for_this_store(each)]
        else:
            stranded = [each for each in found if each.waits and each.folder == source]
        if stranded:
            texts = [each.describe(store if each in stranded else None) for each in found]
            raise DeliveryError("\n".join(["results that may be meant for this store are not delivered", *texts]))
        return found

    def _may_be_for_this_store(self, found: Waiting) -> bool:
        if not found.waits:
            return False
        if found.store is None or found.store == self._channel.name:
            return True
        if found.folder == Folder(Path(found.store)).journal:
            return False  # It lies in another store's folder.
        # A store that was restored from an archive has a new id, and perhaps a new address too.
        has_same_id = found.folder.name == self._folder.name
        return has_same_id or any(map(self._has_experiment, found.experiments))

    def _has_experiment(self, name: str) -> bool:
        try:
            self._channel.call("Open", pb.OpenRequest(experiment=name), timeout=self._channel.patience)
        except Error:
            return False
        return True
