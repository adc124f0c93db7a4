"""The commands that serve a store, and say who may use it."""

import os
from pathlib import Path
from typing import Literal

from cyclopts import App

import incumbent
from incumbent.bench import store_or_default
from incumbent.channel import Channel
from incumbent.embedded import server_command
from incumbent_cli.options import Store
from incumbent_proto import pb
from incumbent_proto.errors import InputError

token = App(name="token", help="Manage the tokens with which others use a served store.")


def serve(
    *,
    listen: str = "127.0.0.1:7420",
    store: Store = None,
    certificate: Path | None = None,
    key: Path | None = None,
    behind_proxy: bool = False,
) -> None:
    """Serve a store's folder to other machines, until it is stopped.

    Parameters
    ----------
    listen
        HOST:PORT (127.0.0.1:7420). Beyond loopback it needs TLS, or --behind-proxy.
    certificate
        The TLS certificate chain, as PEM.
    key
        Its private key, as PEM.
    behind_proxy
        State that a proxy in front provides TLS.
    """
    if (folder := Channel(store_or_default(store), None).folder) is None:
        raise InputError("serve needs a folder as its --store, not an address")
    files = [f"--{name}={path}" for name, path in (("certificate", certificate), ("key", key)) if path]
    command = [*server_command(folder), f"--listen={listen}", *files, *["--behind-proxy"] * behind_proxy]
    os.execv(command[0], command)


@token.command
def create(name: str, /, *, role: Literal["read", "write", "admin"] = "write", store: Store = None) -> None:
    """Print a new token. It is shown only this once.

    Parameters
    ----------
    name
        Whose it is. Runs carry this name.
    role
        read asks; write (the default) also records; admin also deletes and manages tokens.
    """
    with incumbent.connect(store) as bench:
        print(bench.channel.call("CreateToken", pb.CreateTokenRequest(name=name, role=role))[0].token)
