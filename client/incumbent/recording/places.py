"""Where this user's journals are, for any store."""

import os
import platform
import shlex
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_FORGOTTEN_SECONDS = 7 * 86400


def _state() -> Path:
    from platformdirs import user_state_path

    return user_state_path("incumbent")


def for_address(store_id: str) -> Path:
    """The journal for a served store. Home folders are often shared between machines, and a memory map is not."""
    return _state() / "journal" / platform.node() / store_id.encode().hex()


def rescued(owner: str) -> Path:
    """Where a connection's results go if its journal is removed under it."""
    return _state() / "journal" / platform.node() / f"rescued-{owner}"


def remember(journal: Path) -> None:
    """Note where the journal of a store's folder is, so that it can be found from anywhere."""
    links = _state() / "folders"
    link = links / sha256(os.fsencode(journal)).hexdigest()[:24]
    with suppress(OSError):  # A store works without a home folder.
        if not link.is_symlink():
            links.mkdir(mode=0o700, parents=True, exist_ok=True)
            for other in links.iterdir():
                if not other.exists():
                    other.unlink()
            link.symlink_to(journal)


def of_folders() -> list[Path]:
    """The journals of the stores' folders that this user has opened."""
    return sorted(link.resolve() for link in _state().glob("folders/*") if os.path.isdir(link))  # noqa: PTH112


def of_addresses() -> list[Path]:
    """The journals for served stores and the rescued ones, under any host name."""
    found = []
    for folder in sorted(_state().glob("journal/*/*")):
        with suppress(OSError):
            if any(folder.iterdir()):
                found.append(folder)
            elif folder.stat().st_mtime < time.time() - _FORGOTTEN_SECONDS:  # Each container adds a host name.
                folder.rmdir()
                folder.parent.rmdir()
    return found


def command(folder: Path, store: str | None, *options: str) -> str:
    """The command that delivers a journal. It always names a store, since the default may be another one."""
    return shlex.join(["incumbent", "deliver", *options, "--from", str(folder), "--store", store or "STORE"])
