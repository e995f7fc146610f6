"""`crosscam trust`, which accepts a camera's new certificate."""

from typing import Annotated

import typer

from crosscam.cli.options import DEFAULT_STORE, StoreOption, open_store
from crosscam.cli.printing import say


def trust(
    server: Annotated[str, typer.Argument(metavar="HOST:PORT", help="The camera, as its warning names it.")],
    fingerprint: Annotated[str, typer.Argument(help="The new certificate's SHA-256, with or without colons.")],
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Accept a camera's changed certificate.

    Running services use it within 30 seconds, and refuse the old one from then on.
    """
    with open_store(store) as opened:
        say(f"{server} is now trusted by the certificate {opened.trust(server, fingerprint)}.")
