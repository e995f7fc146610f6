"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from crosscam import store

DEFAULT_STORE = Path(store.DEFAULT_STORE)

StoreOption = Annotated[Path, typer.Option("--store", metavar="DIR", help="The folder that holds the results.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
CamerasOption = Annotated[
    list[str] | None, typer.Option("--camera", metavar="NAME", help="Only this camera. Repeatable.")
]
SinceOption = Annotated[
    str | None,
    typer.Option("--since", "--from", metavar="TIME", help="An ISO 8601 time, or seconds into undated files."),
]
UntilOption = Annotated[str | None, typer.Option("--until", "--to", metavar="TIME", help="The end of that period.")]
