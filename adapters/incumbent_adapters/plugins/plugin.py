"""What problems, solvers and formats have in common."""

from typing import ClassVar

from incumbent_proto.errors import InputError


class Plugin:
    name: ClassVar[str]
    install: ClassVar[str] = ""
    """The command that installs what it needs."""

    def version(self) -> str:
        """Return the version of the software behind it, or raise `ImportError` or `OSError` if that is missing."""
        return ""


def check_installed(plugin: Plugin) -> None:
    """Raise an error that says how to get the software behind a plugin, if it is missing."""
    try:
        plugin.version()
    except (ImportError, OSError) as error:
        raise InputError(f"{plugin.name} is not installed ({error}); get it with: {plugin.install}") from None
