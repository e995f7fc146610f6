"""`crosscam compile`."""

from typing import Annotated

import typer

from crosscam.cli.printing import say
from crosscam.cli.run import DEVICE_HELP
from crosscam.engines import DeviceName

USUAL_PICTURE = (1080, 1920)


def compile(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME|PATH...]", help="The default is the default models, and those of the body fit."),
    ] = None,
    device: Annotated[DeviceName, typer.Option(help=DEVICE_HELP)] = "cuda",
) -> None:
    """Build the models' engines for this machine's GPU ahead of time, and check them against the CPU."""
    from crosscam.body.finder import body_engine
    from crosscam.engines.devices import open_device
    from crosscam.models import catalogue
    from crosscam.runtime.detector import Detector
    from crosscam.runtime.embedder import Embedder

    usual = (catalogue.DEFAULT_DETECTOR, catalogue.DEFAULT_EMBEDDER, catalogue.KEYPOINT_MODEL, catalogue.MASK_MODEL)
    cards, opened = [catalogue.any_card(name) for name in models or usual], open_device(device)
    for card in cards:
        if card.task == "detect":
            Detector(card.name, opened).engine_for(*USUAL_PICTURE)
        elif card.task == "embed":
            Embedder(card, device=opened)
        else:
            body_engine(card, opened)
        say(f"{card.reference} is ready for {opened.description}")


COMMANDS = (compile,)
