"""The commands that serve a store, and say who may use it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

import incumbent
from incumbent.asking.answer import FORMATS
from incumbent.bench import store_or_default
from incumbent.connection.channel import Channel
from incumbent.connection.embedded import server_command
from incumbent.recording import places, waiting
from incumbent_cli.options import FLAT, Output, Store, connect_existing, need_existing
from incumbent_cli.terminal import say
from incumbent_proto import pb
from incumbent_proto.errors import AccessError, Error, InputError, UnavailableError
from incumbent_proto.locks import is_held
from incumbent_proto.text import environment_without_tokens

token = App(name="token", help="Manage the tokens with which others use a served store.")


def serve(
    *,
    listen: str = "127.0.0.1:7420",
    web: str | None = None,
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
    web
        HOST:PORT for the dashboard, /metrics and /health.
    certificate
        The TLS certificate chain, as PEM.
    key
        Its private key, as PEM.
    behind_proxy
        State that a proxy in front provides TLS.
    """
    given = {"listen": listen, "web": web, "certificate": certificate, "key": key}
    arguments = [f"--{name}={value}" for name, value in given.items() if value]
    if behind_proxy:
        arguments.append("--behind-proxy")
    _become_server(store, *arguments)


def dashboard(*, port: int = 7421, store: Store = None) -> None:
    """Show a folder's experiments in the browser, live. For a served store, use serve --web."""
    need_existing(store)
    _become_server(store, "--listen=127.0.0.1:0", f"--web=127.0.0.1:{port}", "--sign-in")


def health(*, store: Store = None) -> None:
    """Exit with 0 if the store's server answers. It never starts one, so it suits a container's health check."""
    channel = Channel(store_or_default(store), None)
    folder = channel.folder
    if folder:
        address = folder.read_address() if is_held(folder.server_lock) else None
        if address is None:
            raise UnavailableError(f"nothing serves {folder.path}")
        channel = Channel(f"grpc://127.0.0.1:{address.port}", None)
    with suppress(AccessError):  # A refusal is an answer too.
        channel.call("Open", pb.OpenRequest(), timeout=5)
    say("ok")


def deliver(
    *,
    source: Annotated[str | None, Parameter(name="--from")] = None,
    refused: bool = False,
    store: Store = None,
) -> int:
    """Deliver the results that wait for this store, and list those that wait on this machine for any other.

    Parameters
    ----------
    source
        Deliver the journal in this folder to the store, whichever store it was recorded for.
    refused
        Also send again what the store has refused, once the cause is mended.
    """
    try:
        bench = connect_existing(store)
    except Error:
        found = waiting.survey([*places.of_folders(), *places.of_addresses()])
        _print_waiting(found)
        has_named_any = store or source or os.environ.get("INCUMBENT_STORE")
        if has_named_any or not found:
            raise
        # The list is what was asked for, and it needs no store in the working directory.
        return 1 if any(each.waits for each in found) else 0
    with bench:
        found = bench.deliver(refused=refused, source=source)
        _print_waiting(found)
    has_refused = any(each.refused and each.store in (None, bench.channel.name) for each in found)
    if not has_refused and not any(each.waits for each in found):
        is_busy = any(each.living for each in found)
        say("Nothing waits from processes that have ended." if is_busy else "Nothing waits any more.")
    return 0


def _print_waiting(found: list[waiting.Waiting]) -> None:
    for each in found:
        say(each.describe())


def _become_server(store: str | None, *arguments: str) -> None:
    """Replace this process with the server, which is never imported."""
    folder = Channel(store_or_default(store), None).folder
    if folder is None:
        raise InputError("this needs a folder as its --store, not an address")
    command = [*server_command(folder), *arguments]
    os.execve(command[0], command, environment_without_tokens())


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


@token.command(name="list")
def list_(*, output: Annotated[Output | None, FLAT] = None) -> None:
    """List the tokens' names and roles."""
    output = output or Output()
    with connect_existing(output.store) as bench:
        channel = bench.channel
        output.show_answer(
            lambda format: incumbent.Answer(channel, "ListTokens", pb.ListTokensRequest(format=FORMATS[format]))
        )


@token.command
def revoke(name: str, /, *, store: Store = None) -> None:
    """Revoke a token at once, also for streams that are open."""
    with connect_existing(store) as bench:
        bench.channel.call("RevokeToken", pb.RevokeTokenRequest(name=name))
    say(f"Revoked {name}")
