"""Reading a network's inputs from what `-d` names: `.npy` files, ExecuteNetwork's text, dumps."""

import mmap
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from io import BufferedReader, BytesIO
from os import PathLike
from pathlib import Path

import numpy as np

from armdebug.dumps import npy
from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DamageError
from armdebug.dumps.read.loading import load
from armdebug.dumps.read.source import Source
from armdebug.dumps.record import Record
from armdebug.dumps.text.numbers import Numbers
from armdebug.formats.dumped import slot_key
from armdebug.formats.refusals import ShapeFinder
from armdebug.graph.network import Network, Slot
from armdebug.runtimes.executor import fit_input
from workloads.errors import InvalidArgumentError, require
from workloads.tensor import Array, Shape, TensorInfo

_SPARE_BYTES, _BYTES_PER_VALUE = 1 << 20, 100  # the most that a file for one input may take


def zero_inputs(network: Network) -> list[Array]:
    return [np.zeros(slot.info.shape, slot.info.dtype.numpy) for slot in network.inputs.values()]


def input_order(network: Network, order: Sequence[str]) -> list[str]:
    names = list(order or network.inputs)
    require(
        sorted(names) == sorted(network.inputs),
        f"the model's inputs are {list(network.inputs)}, not {names}",
    )
    return names


def read_inputs(
    network: Network, paths: Sequence[str | PathLike[str]], order: Sequence[str] = ()
) -> list[list[Array]]:
    """The inputs of each inference: from one dump, or from a file for each input in turn.

    `order` names the inputs in the files' order, if that is not the network's.
    """
    files = [Path(path) for path in paths]
    if len(files) == 1 and is_dump(files[0]):
        return _from_dump(network, files[0])
    names = input_order(network, order)
    require(
        names and len(files) % len(names) == 0,
        f"{', '.join(map(str, files))}: expected a file for each of the inputs {names}",
    )
    inferences = []
    for start in range(0, len(files), len(names)):
        by_name = dict(zip(names, files[start:], strict=False))
        inferences.append([_read(by_name[n], n, slot.info) for n, slot in network.inputs.items()])
    return inferences


def is_dump(path: Path) -> bool:
    if path.is_dir() or path.suffix in (".npz", ".gz") or str(path) == "-":
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    source = Source(path)
    if source.size == 0 or source.starts_with(npy.MAGIC):
        return False
    with mmap.mmap(source.descriptor, 0, access=mmap.ACCESS_READ) as text:
        return text.find(b'"layerGuid"') >= 0


def require_replaceable(paths: Iterable[Path], kept_suffixes: Sequence[str] = ()) -> None:
    """Refuse to write over a dump or a model. A flag whose FILE was forgotten takes the next."""
    suffixes = ".tflite", ".onnx", ".onnx_data", *kept_suffixes
    for path in filter(Path.is_file, paths):
        is_kept = path.suffix.lower() in suffixes or is_dump(path)
        require(not is_kept, f"{path}: it looks like a dump or a model, so it is not replaced")


def stored_shapes(
    source: Sequence[str | PathLike[str]] | Dump, order: Sequence[str] = ()
) -> ShapeFinder:
    """For a model that leaves shapes open: those in a dump, or in what `read_inputs` will read."""

    def find(names: Sequence[str]) -> dict[str, Shape]:
        if isinstance(source, Dump):
            return _input_shapes(source, names) | _steady_shapes(source)
        files = [Path(path) for path in source if path != "-"]
        if len(files) == 1 and is_dump(files[0]):
            return _input_shapes(load(files[0]), names)
        shapes = {}
        for name, path in zip(order or names, files, strict=False):
            if path.is_file() or not path.exists():  # a pipe can be read only once
                with suppress(DamageError), _opened(path) as file:
                    shapes[name] = npy.read_header(file, path.stat().st_size)[0]
        return shapes

    return find


def _input_shapes(dump: Dump, names: Sequence[str]) -> dict[str, Shape]:
    return {name: records[0].shape for name in names if (records := dump.named(name))}


def _steady_shapes(dump: Dump) -> dict[str, Shape]:
    """Of the tensors that have one shape in every inference, as one network serves them all."""
    seen = {(slot_key(record.name, record.slot), record.shape) for record in dump}
    counts = Counter(key for key, _ in seen)
    return {key: shape for key, shape in seen if counts[key] == 1}


def _opened(path: Path) -> BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise InvalidArgumentError(f"{path}: {error.strerror}") from error


def _read(path: Path, name: str, info: TensorInfo) -> Array:
    limit = _SPARE_BYTES + _BYTES_PER_VALUE * info.size
    with _opened(path) as file:
        content = file.read(limit + 1)
    try:
        require(len(content) <= limit, f"far too large for input {name!r}, {info}")
        if content.startswith(npy.MAGIC) or path.suffix == ".npy":
            return fit_input(name, info, npy.read_array(BytesIO(content), len(content)))
        return _parse(content.decode("utf-8-sig"), name, info)
    except UnicodeDecodeError:
        raise InvalidArgumentError(f"{path}: neither a .npy file nor UTF-8 text") from None
    except (InvalidArgumentError, DamageError) as error:
        raise InvalidArgumentError(f"{path}: {error}") from None


def _parse(text: str, name: str, info: TensorInfo) -> Array:
    numbers = Numbers(text)
    try:
        values = numbers.read(info.dtype)
    except DamageError as damage:
        hint = " (a quantized input takes the stored integers)" if info.quantization else ""
        raise DamageError(f"{damage}{hint}") from None
    if values.size == info.size:
        return values.reshape(info.shape)
    message = f"{values.size:,} numbers, but input {name!r}, {info}, takes {info.size:,}"
    if values.size > info.size and re.search(r"\d,\d", text):
        message += " (a comma ends a number: write decimals with a point)"
    elif values.size < info.size and (remark := numbers.title_remark()):
        message += f" ({remark})"
    raise InvalidArgumentError(message)


def _from_dump(network: Network, path: Path) -> list[list[Array]]:
    dump = load(path, network)
    inferences: list[list[Record]] = [[] for _ in range(max(dump.inferences, 1))]
    for record in dump:
        inferences[record.inference].append(record)
    try:
        return [
            [_take(records, name, slot) for name, slot in network.inputs.items()]
            for records in inferences
        ]
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{path}: {error}") from None


def _take(records: list[Record], name: str, slot: Slot) -> Array:
    """Remove and read an input's record: by its name, or as the delegates leave it, with none."""
    unnamed = (r for r in records if not r.name and r.shape == (slot.info.shape or (1,)))
    record = next((r for r in records if r.name == slot.layer.name), None) or next(unnamed, None)
    if record is None:
        raise InvalidArgumentError(f"the dump lacks input {name!r}")
    records.remove(record)
    return fit_input(name, slot.info, record.read_as(slot.info.dtype))
