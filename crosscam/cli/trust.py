"""`crosscam trust`, which accepts a camera's new certificate."""

import re
from typing import Annotated

import typer

from crosscam.cli.options import DEFAULT_STORE, StoreOption
from crosscam.cli.printing import say
from crosscam.errors import InputError, NotFoundError


def trust(
    server: Annotated[str, typer.Argument(metavar="HOST:PORT", help="The camera, as its warning names it.")],
    fingerprint: Annotated[str, typer.Argument(help="The new certificate's SHA-256, with or without colons.")],
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Accept a camera's changed certificate.

    Running services use it within 30 seconds, and refuse the old one from then on.
    """
    from crosscam.store.certificates import Certificates
    from crosscam.store.site_store import SiteStore, store_errors

    server, fingerprint = server.lower(), re.sub(r"[:\s]", "", fingerprint).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", fingerprint):
        raise InputError("a certificate's SHA-256 fingerprint has 64 hexadecimal digits")
    with store_errors(), SiteStore(store) as opened:
        certificates = Certificates(opened.history)
        if not certificates.trusted(server):
            raise NotFoundError(f"{store} has no certificate for that HOST:PORT; copy it from the camera's warning")
        certificates.trust(server, fingerprint)
    say(f"{server} is now trusted by the certificate {fingerprint}.")
