"""A network's inputs, from what `-d` names or a program holds."""

import logging
import mmap
import os
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from armdebug.dumps import manifest, npy
from armdebug.dumps.dump import Dump
from armdebug.dumps.read import source as dump_source
from armdebug.dumps.record import Record
from armdebug.formats.format import FORMATS
from armdebug.formats.refusals import SampleShape, ShapeFinder
from armdebug.graph.fitting import open_shape
from armdebug.graph.network import Network
from armdebug.run.data.dataset import DataSet
from armdebug.run.data.files import PICTURES, RAW, DataFile, by_input, expand, members, naming
from armdebug.run.data.sources import (
    Dumped,
    InMemory,
    Source,
    Text,
    array_source,
    piped_source,
    raw_source,
    read_alike,
)
from armdebug.run.data.values import Input, Meaning, Scaling
from armdebug.runtimes.loading import load
from workloads.errors import Error, InvalidArgumentError, require
from workloads.tensor import Array, Shape, TensorInfo

log = logging.getLogger(__name__)

#: Paths as for `-d`; arrays, by name or in order; or such arrays for each inference in turn.
Data = str | PathLike[str] | Array | Mapping[str, Array] | Iterable[Any]
#: One number, or one for each channel.
PerChannel = float | Sequence[float] | None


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
    network: Network,
    data: Data,
    order: Sequence[str] = (),
    *,
    mean: PerChannel = None,
    std: PerChannel = None,
    counterparts: Mapping[str, TensorInfo] | None = None,
    batches: bool = True,
) -> DataSet:
    """The inputs of each inference. Files are checked now, and read when they are asked for.

    `data` holds paths as for `-d`, or arrays. `order` names the inputs in its order, if that is not
    the network's. With `mean` or `std`, an input's real values are `(value - mean) / std`.
    `counterparts` gives float inputs as a quantized model has them, whose integers data may hold.
    Where the model leaves a shape open, each array may have its own. With `batches`, one that
    holds several batches of the network's shape is cut into them.
    """
    scaling, integers = Scaling.of(mean, std), counterparts or {}
    targets = [
        Input(
            name,
            network.inputs[name].info,
            scaling,
            integers.get(name),
            open_shape(network, name),
            batches,
        )
        for name in input_order(network, order)
    ]
    items = listed_data(data)
    require(items, "there is no data: give at least one input")
    if not paths_in(items):
        columns = _from_arrays(items, targets)
    elif len(items) == 1 and _holds_records(Path(items[0]), list(network.inputs)):
        columns = _from_dump(network, Path(items[0]), targets)
    else:
        columns = _from_files([expand(item) for item in items], targets)
    for column in columns:
        read_alike(column)
        _say_how(column)
    by_name = {target.name: column for target, column in zip(targets, columns, strict=True)}
    return DataSet([by_name[name] for name in network.inputs])


def listed_data(data: Data) -> list[Any]:
    """`data` as a list of paths, of arrays or of inferences."""
    return [data] if isinstance(data, str | PathLike | np.ndarray | Mapping) else list(data)


def paths_in(items: Iterable[Any]) -> list[str | PathLike[str]]:
    return [item for item in items if isinstance(item, str | PathLike)]


def _from_arrays(items: list[Any], targets: list[Input]) -> list[list[Source]]:
    names = [target.name for target in targets]
    if all(isinstance(item, np.ndarray) for item in items) and len(names) != 1:
        items = [items]
    columns: list[list[Source]] = [[] for _ in targets]
    for number, item in enumerate(items):
        if isinstance(item, Mapping):
            require(item.keys() == set(names), f"expected inputs {names}, got {list(item)}")
            item = [item[name] for name in names]
        arrays = item if isinstance(item, list | tuple) else [item]
        require(
            len(arrays) == len(names), f"expected {len(names)} inputs {names}, got {len(arrays)}"
        )
        label = f"data[{number}]" if items[1:] else "data"
        for column, target, array in zip(columns, targets, arrays, strict=True):
            column.append(InMemory(label, target, np.asarray(array)))
    return columns


def _from_files(groups: list[list[Path]], targets: list[Input]) -> list[list[Source]]:
    files = [file for group in groups for file in group]
    if all(file.suffix.lower() == ".npz" for file in files):
        parts = [_from_archive(file, targets) for file in files]
        return [[s for part in parts for s in part[n]] for n in range(len(targets))]
    shares = by_input(groups, [target.name for target in targets])
    return [
        [source for path in share for source in _open(path, target)]
        for share, target in zip(shares, targets, strict=True)
    ]


def _open(path: Path, target: Input) -> list[Source]:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _from_archive(path, [target])[0]
    with naming(path):
        if not path.is_file():
            return [piped_source(path, target)]
        file = DataFile(path, path.stat().st_size)
        with file.opened() as opened:
            if opened.read(len(npy.MAGIC)) == npy.MAGIC or suffix == ".npy":
                return [array_source(file, target)]
        if suffix in PICTURES:
            from armdebug.run.data.pictures import Picture  # it loads Pillow

            return [Picture(path, target)]
        return [raw_source(file, target) if suffix in RAW else Text(path, target)]


def _from_archive(path: Path, targets: list[Input]) -> list[list[Source]]:
    """An array for each input, by name or in order. A lone input takes each array that fits it."""
    with naming(path):
        arrays = {member.key: member for member in members(path)}
        require(arrays, "it holds no arrays")
    names = [target.name for target in targets]
    is_named = arrays.keys() >= set(names)
    if is_named or len(arrays) == len(names):
        keys = names if is_named else list(arrays)
        return [[_member(arrays[key], target)] for key, target in zip(keys, targets, strict=True)]
    require(len(names) == 1, f"{path}: it holds {list(arrays)[:10]}, but the inputs are {names}")
    fitting, refusals = [], []
    for member in arrays.values():
        try:
            fitting.append(_member(member, targets[0]))
        except InvalidArgumentError as refusal:
            refusals.append(refusal)
    if not fitting:
        raise refusals[0]
    if refusals:
        log.warning("passing over %s", refusals[0])
    return [fitting]


def _member(member: DataFile, target: Input) -> Source:
    with naming(member):
        return array_source(member, target)


def _from_dump(network: Network, path: Path, targets: list[Input]) -> list[list[Source]]:
    dump = load(path, network)
    inferences: list[list[Record]] = [[] for _ in range(max(dump.inferences, 1))]
    for record in dump:
        inferences[record.inference].append(record)
    with naming(path):
        return [
            [Dumped(str(path), target, _take(records, network, target)) for records in inferences]
            for target in targets
        ]


def _take(records: list[Record], network: Network, target: Input) -> Record:
    """Remove an input's record: found by its name, or as the delegates leave it, with none."""
    unnamed = (r for r in records if not r.name and r.shape == (target.info.shape or (1,)))
    name = network.inputs[target.name].layer.name
    record = next((r for r in records if r.name == name), None) or next(unnamed, None)
    if record is None:
        raise InvalidArgumentError(f"the dump lacks input {target.name!r}")
    records.remove(record)
    return record


def _say_how(sources: list[Source]) -> None:
    """Say, once for each input, what was done to the data that the user did not ask for."""
    source = next((s for s in sources if s.meaning is not Meaning.STORED), None)
    if source is None:
        return
    target, is_picture = source.target, Path(source.label).suffix.lower() in PICTURES
    if source.meaning is Meaning.CODED:
        log.warning("%s holds integers, which are dequantized as %s", source.label, target.integers)
    elif source.meaning is Meaning.PIXELS and target.integers.quantization:
        log.warning("with no --mean or --std, pixels span the range of %s", target.integers)
    elif source.meaning is Meaning.REAL and is_picture:
        log.warning("with no --mean or --std, input %r takes pixels of 0 to 255", target.name)
    if source.meaning in (Meaning.REAL, Meaning.SCALED) and target.info.quantization:
        with naming(source.label):
            share = target.share_outside(target.real(source.values(0), source.meaning))
        outside = f"; {share:.0%} of them lie outside its range" if share >= 0.01 else ""
        log.warning("the real values of %s are quantized for %s%s", source.label, target, outside)


def _holds_records(path: Path, names: Sequence[str]) -> bool:
    """Whether `-d` names a dump. A folder or an `.npz` may as well hold samples."""
    if path.is_dir():
        files = os.listdir(path)  # noqa: PTH208
        is_by_name = all(f"{name}.npy" in files for name in names)
        return is_by_name or manifest.FILE in files or any(f.endswith(".numpy") for f in files)
    if path.suffix.lower() == ".npz":
        with naming(path), zipfile.ZipFile(path) as archive:
            return manifest.FILE in archive.namelist()
    return path.suffix.lower() not in (*PICTURES, *RAW) and is_dump(path)


def is_dump(path: Path) -> bool:
    if (
        path.is_dir()
        or path.suffix in (".npz", ".gz", ".xz", ".bz2", ".zip", ".tar", ".tgz")
        or str(path) == "-"
    ):
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    source = dump_source.Source(path)
    if source.size == 0 or source.starts_with(npy.MAGIC):
        return False
    with mmap.mmap(source.descriptor, 0, access=mmap.ACCESS_READ) as text:
        return text.find(b'"layerGuid"') >= 0


def require_replaceable(paths: Iterable[Path], kept_suffixes: Sequence[str] = ()) -> None:
    """Refuse to write over a dump or a model. A flag whose FILE was forgotten takes the next."""
    suffixes = *(f".{name}" for name in FORMATS), ".onnx_data", *kept_suffixes
    for path in filter(Path.is_file, paths):
        is_kept = path.suffix.lower() in suffixes or is_dump(path)
        require(not is_kept, f"{path}: it looks like a dump or a model, so it is not replaced")


def stored_shapes(
    source: Sequence[Any] | Dump, order: Sequence[str] = (), *, one_sample: bool = False
) -> ShapeFinder:
    """For a model that leaves shapes open: those in a dump, or in what `read_inputs` will read.

    With `one_sample`, an open first axis is 1, however many samples a file holds.
    """

    def find(names: Sequence[str]) -> dict[str, Shape]:
        if isinstance(source, Dump):
            return _input_shapes(source, names)
        if source and not paths_in(source):
            arrays = _first_arrays(source, order or names)
            return {name: SampleShape(np.shape(x), one_sample) for name, x in arrays.items()}
        paths = [Path(path) for path in source if path != "-"]
        if len(paths) == 1 and _holds_records(paths[0], names):
            return _input_shapes(load(paths[0]), names)
        firsts = _first_files([expand(path) for path in paths], order or names) if paths else {}
        return {
            name: SampleShape(_stored_shape(file), one_sample)
            for name, file in firsts.items()
            if file.size
        }

    return find


def _first_arrays(items: Sequence[Any], names: Sequence[str]) -> Mapping[str, Array]:
    if isinstance(items[0], Mapping):
        return items[0]
    return dict(zip(names, items[0] if isinstance(items[0], list | tuple) else items, strict=False))


def _first_files(groups: list[list[Path]], names: Sequence[str]) -> dict[str, DataFile]:
    first = groups[0][0]
    if first.suffix.lower() == ".npz":
        with naming(first):
            arrays = {member.key: member for member in members(first)}
        is_named = arrays.keys() >= set(names)
        return arrays if is_named else dict(zip(names, arrays.values(), strict=False))
    files = {}
    for name, share in zip(names, by_input(groups, names), strict=True):
        with naming(share[0]):
            files[name] = DataFile(share[0], share[0].stat().st_size)
    return files


def _stored_shape(file: DataFile) -> Shape | None:
    with suppress(Error), naming(file), file.opened() as opened:
        return npy.read_header(opened, file.size)[0]
    return None


def _input_shapes(dump: Dump, names: Sequence[str]) -> dict[str, Shape]:
    """A file of raw bytes tells none, and is taken for one sample."""
    firsts = {name: records[0] for name in names if (records := dump.named(name))}
    return {name: SampleShape(None) if x.is_raw else x.shape for name, x in firsts.items()}
