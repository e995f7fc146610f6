"""Serialises the stages' state, including NumPy arrays, as MessagePack. It uses no pickles."""

from typing import Any, TypeVar

import msgspec
import numpy as np

Kind = TypeVar("Kind")


def _from_numpy(value: np.ndarray | np.generic) -> Any:
    return value.item() if isinstance(value, np.generic) else (value.dtype.str, value.shape, value.tobytes())


def _to_numpy(_: type, value: Any) -> np.ndarray:
    dtype, shape, data = value
    return np.frombuffer(data, dtype).reshape(shape).copy()


def pack(state: object) -> bytes:
    return msgspec.msgpack.encode(state, enc_hook=_from_numpy)


def unpack(data: bytes, kind: type[Kind]) -> Kind:
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_to_numpy)
