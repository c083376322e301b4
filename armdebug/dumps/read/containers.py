"""Reading a folder or an `.npz` file, with our manifest or without one."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol

import numpy as np

from armdebug.dumps import manifest, npy
from armdebug.dumps.dump import Dump
from armdebug.dumps.filenames import inference_of
from armdebug.dumps.folder import Folder
from armdebug.dumps.problems import DamageError, DumpError
from armdebug.dumps.read.collector import Collector
from armdebug.dumps.read.logs import text_fields
from armdebug.dumps.read.order import in_execution_order
from armdebug.dumps.read.source import Source
from armdebug.dumps.text.headers import Header, find_headers
from armdebug.dumps.text.parsing import parse_values
from workloads.tensor import Array, DataType, Shape, TensorInfo

if TYPE_CHECKING:
    from armdebug.graph.network import Network


class Container(Protocol):
    path: Path

    def names(self) -> list[str]: ...

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]: ...

    def size(self, name: str) -> int: ...


class Archive:
    """An `.npz` file."""

    _DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)
    _MAX_RATIO = 1100  # what deflate can reach

    def __init__(self, source: Source, path: Path):
        self.path, self._source = path, source
        try:
            self._zip = zipfile.ZipFile(source.reader())
        except self._DAMAGE:
            raise DumpError(f"{source.label}: the .npz file is cut off or damaged") from None

    def names(self) -> list[str]:
        return self._zip.namelist()

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with self._zip.open(name) as file:
                yield file
        except self._DAMAGE:
            raise DamageError("it is damaged") from None

    def size(self, name: str) -> int:
        """What a member claims, as far as the file can hold that."""
        member = self._zip.getinfo(name)
        ratio = 1 if member.compress_type == zipfile.ZIP_STORED else self._MAX_RATIO
        return min(member.file_size, min(member.compress_size, self._source.size) * ratio)


def read_container(container: Container, network: "Network | None") -> Dump:
    names = container.names()
    if manifest.FILE in names:
        return _read_ours(container, set(names))
    found = Collector()
    is_folder = isinstance(container, Folder)
    for name in names:
        if name.endswith((".numpy", ".npy") if is_folder else ".npy") and name[:2] != "._":
            _add_file(found, container, name, {})
    records = in_execution_order(found.records, network) if is_folder or network else found.records
    ordered = network is not None or not is_folder
    return Dump(records, container.path, problems=found.problems, ordered=ordered)


def _read_ours(container: Container, names: set[str]) -> Dump:
    try:
        with container.open(manifest.FILE) as file:
            contents = manifest.read_manifest(file.read(), str(container.path))
    except DamageError as damage:
        raise DumpError(f"{container.path / manifest.FILE}: {damage}") from None
    found = Collector()
    for name, fields in contents.entries:
        if name in names:  # which also keeps a manifest from leading out of its folder
            _add_file(found, container, name, fields)
        else:
            found.lose(f"{container.path}/{name}", fields, "the file is missing")
    problems = [*found.problems, *contents.problems]
    return Dump(found.records, container.path, contents.provenance, problems)


def _add_file(found: Collector, container: Container, name: str, listed: dict[str, Any]) -> None:
    """Add the record that a file holds. `listed` is what the manifest says of it, if anything."""
    where, fields = f"{container.path}/{name}", {"name": name.rpartition(".")[0], **listed}
    try:
        if name.endswith(".npy") or isinstance(container, Archive):
            own, read = _open_array(container, name), partial(_read_array, container, name)
        else:
            header = _open_text(container, name)
            where += f": line {header.line}"
            own, read = (
                text_fields(header, inference_of(name)),
                partial(_read_text, container, name, header),
            )
            fields = {**own, **listed}
            if header.damage:
                raise DamageError(header.damage)
        if listed and (own["shape"] or (1,)) != (listed["shape"] or (1,)):
            raise DamageError(f"its shape is not the manifest's {list(listed['shape'])}")
        found.add(where, {**own, **fields}, read)
    except (DamageError, OSError) as error:
        found.lose(where, fields, error)


def _open_text(container: Container, name: str) -> Header:
    with container.open(name) as file:
        headers = list(find_headers(file.fileno()))
    if len(headers) > 1:
        raise DamageError("the file holds more than one record: read it alone, as a log")
    if not headers:
        raise DamageError("the file is empty, or holds no record")
    return headers[0]


def _read_text(container: Container, name: str, header: Header) -> Array:
    with container.open(name) as file:
        return parse_values(file.fileno(), header.data, math.prod(header.shape))


def _open_array(container: Container, name: str) -> dict[str, Any]:
    with container.open(name) as file:
        return array_fields(*npy.read_header(file, container.size(name)))


def _read_array(container: Container, name: str) -> Array:
    with container.open(name) as file:
        return npy.read_array(file, container.size(name))


def array_fields(shape: Shape, dtype: np.dtype[Any]) -> dict[str, Any]:
    """The fields of a `Record` that a `.npy` file describes."""
    info = TensorInfo(shape, dtype) if dtype.name in list(DataType) else None
    return {"slot": 0, "inference": 0, "guid": 0, "shape": shape, "info": info}
