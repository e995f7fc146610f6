"""A small crops.csv with made-up embeddings, in which people walk from the door to the hall."""

from typing import NamedTuple

import numpy as np

DIMENSIONS = 64
PEOPLE = 6


class Line(NamedTuple):
    camera: str
    track: str
    time: float
    embedding: np.ndarray
    image: str = ""


def walks(people=range(PEOPLE), dimensions=DIMENSIONS, seed=0):
    """Each track has four rows, of which the first two share their time."""
    lines = []
    for person in people:
        random = np.random.default_rng([seed, person])
        appearance = random.normal(size=dimensions)
        for camera, start in (("door", 5 * person), ("hall", 5 * person + 12)):
            for step in (0, 0, 1, 2):
                embedding = (appearance + 0.2 * random.normal(size=dimensions)).astype(np.float16)
                lines.append(Line(camera, f"p{person}", start + step, embedding))
    return lines


def journeys_of(people=range(PEOPLE)):
    return [[("door", 5 * person), ("hall", 5 * person + 12)] for person in people]


def write(folder, lines, dtype=np.float32):
    """Returns the paths of the table and of its embeddings. The table has an image column only if a line has one."""
    folder.mkdir(exist_ok=True)
    columns = ["camera", "track", "time", *(["image"] if any(line.image for line in lines) else [])]
    rows = [columns, *([str(getattr(line, column)) for column in columns] for line in lines)]
    (folder / "crops.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    np.save(folder / "embeddings.npy", np.array([line.embedding for line in lines], dtype))
    return folder / "crops.csv", folder / "embeddings.npy"
