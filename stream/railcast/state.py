"""Engine state as bytes: MessagePack, with NumPy arrays kept exact."""

from typing import TypeVar

import msgspec
import numpy as np

from railcast.errors import StateError

T = TypeVar("T")


class _Header(msgspec.Struct):
    format: int


def dump_state(state: msgspec.Struct) -> bytes:
    """Encode a struct that has a `format` field, its version."""
    return msgspec.msgpack.encode(state, enc_hook=_pack_array)


def load_state(data: bytes, schema: type[T], newest_format: int) -> T:
    """Decode what `dump_state` wrote, refusing a format that this release does not know."""
    try:
        found = msgspec.msgpack.decode(data, type=_Header).format
        if found > newest_format:
            raise StateError(f"state has format {found}; this release reads up to {newest_format}")
        return msgspec.msgpack.decode(data, type=schema, dec_hook=_unpack_array)
    except msgspec.DecodeError as error:
        raise StateError(f"state is damaged: {error}") from error


def _pack_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_array(_: type, packed: tuple[str, tuple[int, ...], bytes]) -> np.ndarray:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()
