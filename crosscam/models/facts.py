"""What a trained model's folder holds, and what its `model.json` says."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from crosscam.errors import ModelError

FACTS_FILE = "model.json"
NETWORK_FILE = "network.onnx"
WEIGHTS_FILE = "weights.safetensors"
ENCODER_FOLDER = "encoder"

ViewLook = Literal["textured", "wrapped", "grey", "crop"]
"""`crop` is the control without 3D: its one view is the crop itself."""


class ViewInput(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    look: ViewLook
    height: int
    smpl: str | None = None
    """The user's SMPL file, whose licence keeps it out of the folder."""


class Inputs(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a crop becomes the graph's inputs. Pictures go in as BGR bytes, and the graph scales them itself."""

    frozen: str | None = None
    """The embedder that gives the input `frozen`: a catalogue name, or a path within the folder."""
    crop: tuple[int, int] | None = None
    """Height and width of the input `crop`."""
    views: ViewInput | None = None


class Facts(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal[1]
    inputs: Inputs
    files: dict[str, str]
    """The sha256 of each file that running needs."""
    recipe: dict[str, Any]
    training: dict[str, Any]
    scores: dict[str, dict[str, float]]


def read_facts(folder: Path) -> Facts:
    path = folder / FACTS_FILE
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Facts)
    except FileNotFoundError as error:
        raise ModelError(f"{folder} holds no {FACTS_FILE}, so it is no model that `crosscam train` finished") from error
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ModelError(f"{path}: {error}") from error
