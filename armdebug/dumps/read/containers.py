"""Reading a folder or an archive, with our manifest or without one."""

import math
import posixpath
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO, Protocol

from armdebug.dumps import manifest, npy
from armdebug.dumps.dump import Dump
from armdebug.dumps.filenames import copied_names, inference_of
from armdebug.dumps.problems import DamageError, DumpError
from armdebug.dumps.read import tensor_files
from armdebug.dumps.read.archives import is_litter
from armdebug.dumps.read.collector import Collector
from armdebug.dumps.read.logs import text_fields
from armdebug.dumps.read.source import RAW_SUFFIXES
from armdebug.dumps.read.tensor_files import Fields
from armdebug.dumps.text.headers import Header, find_headers
from armdebug.dumps.text.parsing import parse_values
from workloads.tensor import Array

#: The files that hold a tensor each. Only the first kind that a folder has is read, as the others
#: are then more likely notes or inputs.
_KINDS = ((".numpy", ".npy"), RAW_SUFFIXES, (".txt", ".csv"))
#: A folder for each inference, as vendors' tools make them.
_INFERENCE_FOLDER = re.compile(r"(?:result|inference|iteration|run|sample|)_?(\d{1,9})/", re.I)


class Container(Protocol):
    path: Path
    is_ordered: bool

    def names(self) -> list[str]: ...

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]: ...

    def size(self, name: str) -> int: ...


def read_container(container: Container, names: list[str]) -> Dump:
    if manifest.FILE in names:
        return _read_ours(container, set(names))
    names = [name for name in names if not is_litter(name)]
    kinds = ([name for name in names if name.lower().endswith(kind)] for kind in _KINDS)
    files = next(filter(None, kinds), [])
    found = Collector()
    for file, (key, inference) in zip(files, _keys(container, files, names), strict=True):
        _add_file(
            found, container, file, {"name": key}, {"inference": inference} if inference else {}
        )
    one_per_name = any(file.endswith(".numpy") for file in files)
    return Dump(
        found.records,
        container.path,
        problems=found.problems,
        ordered=container.is_ordered,
        one_per_name=one_per_name,
    )


def _keys(container: Container, files: list[str], names: list[str]) -> list[tuple[str, int]]:
    """The tensor's name and the inference that each file's path gives."""
    keys = [file.rpartition(".")[0] for file in files]
    if container.is_ordered:
        return [(key, 0) for key in keys]
    dumps = {posixpath.dirname(x) for x in names if x.endswith((".numpy", manifest.FILE))}
    folders = [match for key in keys if (match := _INFERENCE_FOLDER.match(key))]
    if len(folders) == len(keys) and not any(x.endswith(manifest.FILE) for x in names):
        numbers = {n: place for place, n in enumerate(sorted({int(x[1]) for x in folders}))}
        return [(x.string[x.end() :], numbers[int(x[1])]) for x in folders]
    if inner := sorted(dumps - {""}):
        held = f"{len(inner)} dumps, such as {inner[0]}" if inner[1:] else f"a dump in {inner[0]}"
        raise DumpError(f"{container.path}: it holds {held}: name that folder itself")
    return [(key, 0) for key in keys]


def _read_ours(container: Container, names: set[str]) -> Dump:
    try:
        with container.open(manifest.FILE) as file:
            contents = manifest.read_manifest(file.read(), str(container.path))
    except DamageError as damage:
        raise DumpError(f"{container.path / manifest.FILE}: {damage}") from None
    found, unlisted = Collector(), names - {name for name, _ in contents.entries}
    for name, fields in contents.entries:
        # Only files that are there are opened, so a manifest cannot lead out of its folder.
        renamed = (other for other in copied_names(name) if other in unlisted)
        if file_name := name if name in names else next(renamed, None):
            unlisted.discard(file_name)
            _add_file(found, container, file_name, {}, fields)
        else:
            found.lose(f"{container.path}/{name}", fields, "the file is missing")
    problems = [*found.problems, *contents.problems]
    return Dump(found.records, container.path, contents.provenance, problems)


def _add_file(
    found: Collector, container: Container, name: str, assumed: Fields, known: Fields
) -> None:
    """Add the record that a file holds. What it says outranks `assumed`, but not `known`."""
    where, fields = f"{container.path}/{name}", assumed | known
    read: Callable[[IO[bytes]], Array]
    try:
        with container.open(name) as file:
            size = container.size(name)
            if name.lower().endswith(".npy"):
                own = tensor_files.array_fields(*npy.read_header(file, size))
                read = partial(npy.read_array, size=size)
            elif name.lower().endswith(RAW_SUFFIXES):
                own, read = tensor_files.raw_fields(size), tensor_files.read_raw
            elif header := _record_in(file, name):
                where += f": line {header.line}"
                own, read = text_fields(header, inference_of(name)), partial(_read_record, header)
                if header.damage:
                    fields = own | known
                    raise DamageError(header.damage)
            elif tensor_files.has_label(file.fileno()) or tensor_files.holds_numbers(file.fileno()):
                own, read = tensor_files.read_text(file.fileno())[1], _read_numbers
            else:
                return  # a note that lies among the tensors
        if "shape" in known and (own["shape"] or (1,)) != (known["shape"] or (1,)):
            raise DamageError(f"its shape is not the manifest's {list(known['shape'])}")
        found.add(where, assumed | own | known, partial(_read, container, name, read))
    except (DamageError, OSError) as error:
        found.lose(where, fields, error)


def _record_in(file: IO[bytes], name: str) -> Header | None:
    headers = list(find_headers(file.fileno()))
    if len(headers) > 1:
        raise DamageError("the file holds more than one record: read it alone, as a log")
    if not headers and name.endswith(".numpy"):
        raise DamageError("the file is empty, or holds no record")
    return headers[0] if headers else None


def _read(container: Container, name: str, read: Callable[[IO[bytes]], Array]) -> Array:
    with container.open(name) as file:
        return read(file)


def _read_record(header: Header, file: IO[bytes]) -> Array:
    return parse_values(file.fileno(), header.data, math.prod(header.shape))


def _read_numbers(file: IO[bytes]) -> Array:
    return tensor_files.read_text(file.fileno())[0]
