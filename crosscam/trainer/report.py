"""Writes an evaluation as a self-contained HTML file."""

import base64
from collections.abc import Mapping
from pathlib import Path

import cv2
import jinja2
import numpy as np

from crosscam.media.files import picture_bytes, write_whole
from crosscam.media.pictures import read_picture
from crosscam.trainer.charts import cmc_chart
from crosscam.trainer.ranking import Ranking

SPREAD, WORST = 30, 10
THUMBNAIL = (64, 128)


def write_report(path: Path, ranking: Ranking, about: Mapping[str, object]) -> None:
    """Writes the report. It shows queries evenly spaced from the best result to the worst, and then the very worst."""
    answers = sorted(ranking.answers, key=lambda answer: -answer.average_precision)
    others, worst = answers[:-WORST], answers[-WORST:]
    spread = [others[int(index)] for index in np.linspace(0, len(others) - 1, min(SPREAD, len(others)))]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("crosscam.trainer"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = pages.get_template("report.html").render(
        about=about,
        scores=ranking.scores,
        chart=_address("svg+xml", cmc_chart(ranking.cmc)),
        sections={"From best to worst, evenly spaced": spread, "The worst": worst},
        thumbnail=lambda path: _address("jpeg", picture_bytes(cv2.resize(read_picture(path), THUMBNAIL), ".jpg")),
    )
    write_whole(path, page.encode(errors="replace"))


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
