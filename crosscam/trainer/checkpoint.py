"""The state of an unfinished training, in one safetensors file."""

from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from crosscam.errors import InputError
from crosscam.media.files import write_whole


class Standing(msgspec.Struct):
    step: int = 0
    seconds: float = 0
    curves: list[dict[str, float]] = []
    """A row for each epoch: its mean losses, and any scores."""
    sums: dict[str, float] = {}
    """Of this epoch's losses so far."""
    epoch_began: int = 0
    scaler: dict[str, Any] = {}


def weights_bytes(tensors: dict[str, torch.Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, metadata)


def save_checkpoint(path: Path, module: torch.nn.Module, optimiser: torch.optim.Optimizer, standing: Standing) -> None:
    tensors = module.state_dict(prefix="module.")
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items() if value is not None}
    write_whole(path, weights_bytes(tensors, {"standing": msgspec.json.encode(standing).decode()}))


def load_checkpoint(path: Path, module: torch.nn.Module, optimiser: torch.optim.Optimizer) -> Standing:
    if not path.exists():
        return Standing()
    weights, states = {}, optimiser.state_dict()
    try:
        with safe_open(path, "pt") as file:
            for key in file.offset_keys():
                owner, _, name = key.partition(".")
                if owner == "module":
                    weights[name] = file.get_tensor(key)
                else:
                    index, _, name = name.partition(".")
                    states["state"].setdefault(int(index), {})[name] = file.get_tensor(key).clone()
            standing = msgspec.json.decode(file.metadata()["standing"], type=Standing)
        module.load_state_dict(weights)
        optimiser.load_state_dict(states)
    except (SafetensorError, OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is damaged; delete it to train from the start") from error
    return standing
