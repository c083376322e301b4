"""Opening a dump, in whatever form it comes."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from armdebug.dumps import manifest
from armdebug.dumps.dump import Dump
from armdebug.dumps.folder import Folder, default_folder, require_own
from armdebug.dumps.problems import DamageError, DumpError
from armdebug.dumps.read.archives import is_litter, open_archive
from armdebug.dumps.read.containers import Container, read_container
from armdebug.dumps.read.inferences import IsInput
from armdebug.dumps.read.logs import read_log
from armdebug.dumps.read.outputs import is_output, read_outputs
from armdebug.dumps.read.source import Source
from armdebug.dumps.read.tensor_files import array_fields, holds_numbers
from armdebug.dumps.record import Record
from workloads.tensor import Array


def read_dump(path: str | os.PathLike[str] | None, is_input: IsInput) -> Dump:
    """As `armdebug.load`, but a folder with no manifest is left in the order of its files."""
    try:
        dump = _open(_last_run() if path is None else Path(path), is_input)
    except OSError as error:
        raise DumpError(f"{error.filename or path}: {error.strerror}") from error
    if not dump.records and not dump.problems and dump.provenance is None:
        raise DumpError(f"{dump.path}: no tensors in it; a dump comes from a run with -p or -F")
    return dump


def from_arrays(arrays: Mapping[Any, Array], label: Path) -> Dump:
    """One inference, keyed as an `.npz` would be."""
    records = []
    for key, given in arrays.items():
        values = np.asarray(given)
        if values.dtype.kind not in "biufV":
            raise DumpError(f"{label}: {key!r} holds {values.dtype}, not real numbers")
        records.append(
            Record(str(key), read=values.view, **array_fields(values.shape, values.dtype))
        )
    return Dump(records, label)


def _last_run() -> Path:
    path = default_folder()
    if not os.path.lexists(path):
        raise DumpError(f"{path}: no dump there yet: name one, or use `armdebug run -F` first")
    require_own(path)
    return path


def _open(path: Path, is_input: IsInput) -> Dump:
    if "," in str(path) and not os.path.lexists(path):
        return read_outputs([Source(Path(part)) for part in str(path).split(",") if part], path)
    if path.is_dir() and path != Path("-"):
        folder = Folder(path)
        return _open_container(folder, folder.files(), is_input)
    return _open_file(Source(path), path, is_input)


def _open_file(source: Source, path: Path, is_input: IsInput, is_inner: bool = False) -> Dump:
    if archive := open_archive(source, path):
        return _open_container(archive, archive.names(), is_input, is_inner)
    if not is_output(source):
        log = read_log(source, path, is_input)
        if log.records or log.problems or not holds_numbers(source.descriptor):
            return log
    return read_outputs([source], path)


def _open_container(
    container: Container, names: list[str], is_input: IsInput, is_inner: bool = False
) -> Dump:
    """A folder or an archive that holds one file, such as a log, stands for that file."""
    files = [name for name in names if not is_litter(name)]
    if len(files) != 1 or is_inner or files[0].endswith((".numpy", ".npy", manifest.FILE)):
        return read_container(container, names)
    path = container.path / files[0]
    try:
        with container.open(files[0]) as file:
            source = Source(iter(partial(file.read, 1 << 20), b""), str(path))
    except DamageError as damage:
        raise DumpError(f"{path}: {damage}") from None
    return _open_file(source, path, is_input, is_inner=not isinstance(container, Folder))
