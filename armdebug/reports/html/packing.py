"""Data on its way into the page: deflated, then base64, so that no text of a user's is markup."""

import base64
import json
import math
import zlib

import numpy as np

from workloads.tensor import Array

_LARGEST = np.finfo(np.float32).max


def pack(content: object) -> str:
    """JSON, whose floats have been through `number`."""
    return _deflated(json.dumps(content, separators=(",", ":"), allow_nan=False).encode())


def pack_floats(values: Array) -> str:
    """Float32 in C order. A wider number that is finite stays so."""
    narrowed = np.where(np.isfinite(values), np.clip(values, -_LARGEST, _LARGEST), values)
    return _deflated(narrowed.astype("<f4").tobytes())


def number(value: float | None) -> float | str | None:
    """Six digits. JSON lacks NaN and Infinity, so they go as the text that `Number` reads."""
    if value is None:
        return None
    return float(f"{value:.6g}") if math.isfinite(value) else json.dumps(float(value))


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()
