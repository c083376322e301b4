"""Tensors whose bytes lie in other files, which must be in the model's folder."""

from collections.abc import Iterable
from pathlib import Path

import onnx

from armdebug.formats import MAX_MODEL_BYTES
from armdebug.formats.refusals import ModelError
from workloads.errors import require


def load_external_data(tensors: Iterable[onnx.TensorProto], model_path: Path | None) -> None:
    """Move the bytes into the tensors, so that no library goes looking for them."""
    room = MAX_MODEL_BYTES
    for tensor in tensors:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            if model_path is None:
                raise ModelError(f"tensor {tensor.name!r} has external data, but no folder")
            room -= _load(tensor, model_path, room)


def _load(tensor: onnx.TensorProto, model_path: Path, room: int) -> int:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    try:
        path = _inside(model_path, location)
        size, offset = path.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
        require(0 <= offset <= offset + length <= size, f"it is cut off, at {size:,} bytes")
        require(length <= room, f"over the limit of {MAX_MODEL_BYTES // 2**30} GiB for a model")
        with path.open("rb") as file:
            file.seek(offset)
            tensor.raw_data = file.read(length)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise ModelError(f"external data {location!r}: {reason}") from None
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")
    return length


def _inside(model_path: Path, location: str) -> Path:
    relative = Path(location)
    path = (model_path.parent / relative).resolve()
    # Caches of downloads make the model and its data links to neighbours in another folder.
    is_near = path.is_relative_to(model_path.parent.resolve()) or (
        path.parent == model_path.resolve().parent
    )
    require(
        is_near and not relative.anchor and ".." not in relative.parts,
        "it must be a relative path that stays in the model's folder",
    )
    require(path.is_file(), "there is no such file in the model's folder")
    return path
