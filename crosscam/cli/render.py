"""`crosscam render`."""

import collections
from pathlib import Path
from typing import Annotated, Literal

import typer

from crosscam.cli.printing import say
from crosscam.errors import InputError


def render(
    source: Annotated[Path, typer.Argument(metavar="IMAGE|DATASET", help="One person's crop, or a folder of crops.")],
    output: Annotated[Path, typer.Option(help="The picture to write for a crop, or the folder for a data set.")],
    look: Annotated[
        Literal["textured", "grey", "wrapped"],
        typer.Option(help="The body's surface. grey is as in the paper; wrapped also colours the unseen side."),
    ] = "textured",
    height: Annotated[int, typer.Option(min=32, max=1024, help="Each view's height in pixels, twice its width.")] = 256,
    all_views: Annotated[bool, typer.Option("--all-views", help="All twenty views, not the fixed twelve.")] = False,
    points: Annotated[int, typer.Option(min=0, max=1_000_000, help="Points per point cloud; 0 for no clouds.")] = 4096,
    smpl: Annotated[Path | None, typer.Option(help="Your own SMPL file, to use in place of the mannequin.")] = None,
    reid: Annotated[
        str | None, typer.Option(metavar="PATH", help="A trained MV-ReID model, to show how it groups the views.")
    ] = None,
) -> None:
    """Fit a 3D body to each crop, and render it from twelve views.

    To resume a data set, run the same command again.
    """
    from tqdm import tqdm

    from crosscam.body import FIXED_VIEWS, VIEWPOINTS, Colouring, load_smpl, mannequin
    from crosscam.body.contact_sheet import write_contact_sheet
    from crosscam.body.dataset import DatasetRender, RenderStatus, Style
    from crosscam.models.catalogue import embedder_card
    from crosscam.runtime.trained import grouper

    model = grouper(embedder_card(reid)) if reid else None
    body = load_smpl(smpl) if smpl else mannequin()
    style = Style(Colouring(look), height, len(VIEWPOINTS if all_views else FIXED_VIEWS), points)
    if not source.is_dir():
        found = write_contact_sheet(source, output, body, style, model).found
        say(f"Wrote {output}" + ("" if found else "; too few keypoints were found, so the body has a standing pose"))
        return
    job = DatasetRender(source, output, body, style, model)
    outcomes = collections.Counter(tqdm(job.run(), total=len(job.pictures), unit="crop", disable=None, leave=False))
    if outcomes[RenderStatus.UNREADABLE] == len(job.pictures):
        raise InputError(f"none of the pictures in {source} can be read")
    say(f"{output}: " + "; ".join(f"{outcomes[each]:,} {each}" for each in RenderStatus if outcomes[each]))
