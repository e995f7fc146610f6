"""`crosscam serve`, and the commands that manage its credentials."""

import contextlib
import ipaddress
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from crosscam.cli.options import DEFAULT_STORE, JsonOption, StoreOption, open_store
from crosscam.cli.printing import print_json, print_table, say
from crosscam.cli.services import store_for
from crosscam.times import for_people

if TYPE_CHECKING:
    from crosscam.client import Store

PORT = 8420
FIRST_CREDENTIAL = "owner"

Role = Literal["view", "correct", "manage"]


def serve(
    store: StoreOption = DEFAULT_STORE,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port to listen on. 0 picks a free one.")
    ] = PORT,
    site: Annotated[Path | None, typer.Option(metavar="FILE", help="A deployment's site file.")] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name to answer to, as behind a proxy. Repeatable.")
    ] = None,
) -> None:
    """Serve the console and the HTTP API."""
    from crosscam.console.server import listen, serving

    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        if site:
            from crosscam.config import load_site
            from crosscam.store.site_store import SiteStore

            settings = load_site(site)
            store = store_for(settings, site, store)
            stack.enter_context(SiteStore(store, settings))  # The console may start before the stages do.
        opened = stack.enter_context(open_store(store))
        address = stack.enter_context(serving(opened, listener, allow_host or ()))
        with contextlib.suppress(KeyboardInterrupt):
            _announce(opened, address, ipaddress.ip_address(listener.getsockname()[0]).is_loopback)
            signal.pause()


def _announce(store: "Store", address: str, loopback: bool) -> None:
    # A service's output goes into its log, where a credential must not appear.
    if not store.credentials() and (loopback or sys.stdout.isatty()):
        say(f"The console is at {address}/#token={store.grant(FIRST_CREDENTIAL, 'manage')}")
        say("That link holds a credential that may do everything. Keep it: it is not shown again.")
    else:
        say(f"The console is at {address}/")
        say("It needs a credential. `crosscam grant NAME --role manage` on this store makes one.")
    if not loopback:
        say("Other machines can reach it, and it does not encrypt, so put it behind TLS.")


def grant(
    name: Annotated[str, typer.Argument(help="Who or what will use it. The audit log shows this.")],
    role: Annotated[
        Role, typer.Option(help="correct adds merging and splitting; manage adds export, holds, erasure and audit.")
    ] = "view",
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Add a credential for the console and API, and print its token."""
    with open_store(store) as opened:
        say(opened.grant(name, role))
    typer.echo("Sign in with this token, or send it as a bearer token. It is not shown again.", err=True)


def credentials(store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """List the console's credentials."""
    with open_store(store) as opened:
        found, zone = opened.credentials(), opened.zone
    if json:
        return print_json(found)
    if not found:
        return say("There are no credentials.")
    print_table(("Name", "Role", "Since"), ((each.name, each.role, for_people(each.created, zone)) for each in found))


def revoke(name: str, store: StoreOption = DEFAULT_STORE) -> None:
    """Remove a credential. It stops working at once."""
    with open_store(store) as opened:
        opened.revoke(name)
    say(f"Revoked {name}.")
