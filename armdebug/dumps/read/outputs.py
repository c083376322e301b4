"""Reading the output files of ExecuteNetwork's `-w`: a dump of the outputs alone."""

import codecs
import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from armdebug.dumps import npy
from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DamageError, DumpError
from armdebug.dumps.read.collector import Collector
from armdebug.dumps.read.containers import array_fields
from armdebug.dumps.read.source import Source
from armdebug.dumps.text.numbers import Numbers
from armdebug.dumps.text.parsing import parse_values
from workloads.tensor import Array, DataType, TensorInfo

_TYPES = {dtype.armnn_name: dtype for dtype in DataType} | {
    "QSymmS8": DataType.INT8,
    "QSymmS16": DataType.INT16,
}
_LABEL = re.compile(rb"(?:\xef\xbb\xbf)?\s*+([^\n]*?), (%s) :" % "|".join(_TYPES).encode())
_HEAD = 1 << 16
_OF_A_NUMBER = b"+-.0123456789Eaefin"


def is_output(source: Source) -> bool:
    return source.starts_with(npy.MAGIC) or bool(_label(source))


def holds_numbers(source: Source) -> bool:
    """Whether it begins as `numpy.savetxt` writes. So may a log: look for records first."""
    head = os.pread(source.descriptor, _HEAD, 0)
    try:
        return _numbers(head if len(head) < _HEAD else head.rstrip(_OF_A_NUMBER)).size > 0
    except DamageError:
        return False


def read_outputs(sources: list[Source], path: Path) -> Dump:
    """A name that comes again is of the next inference, as `-w` goes round the outputs."""
    found, seen = Collector(), Counter[str]()
    for source in sources:
        label = _label(source)
        name = label[1].decode(errors="surrogateescape") if label else Path(source.label).stem
        place = {"name": name, "slot": 0, "inference": seen[name], "guid": 0}
        seen[name] += 1
        try:
            _add_output(found, source, place)
        except DamageError as damage:
            found.lose(source.label, place, damage)
    problems = [problem for source in sources for problem in source.problems]
    return Dump(found.records, path, problems=problems + found.problems, outputs_only=True)


def _label(source: Source) -> re.Match[bytes] | None:
    match = _LABEL.match(os.pread(source.descriptor, _HEAD, 0))
    return None if source.starts_with(npy.MAGIC) or not match or b"{" in match[1] else match


def _numbers(content: bytes) -> Array:
    try:
        return Numbers(content.decode("utf-8-sig")).read(DataType.FLOAT32)
    except UnicodeDecodeError:
        raise DamageError("it is not UTF-8 text") from None


def _bare_values(source: Source) -> Array:
    """Most have no title and a record's separators, which suits the far quicker parser."""
    start = len(codecs.BOM_UTF8) if source.starts_with(codecs.BOM_UTF8) else 0
    with suppress(DamageError):
        return parse_values(source.descriptor, range(start, source.size))
    with source.reader() as file:
        return _numbers(file.read())


def _add_output(found: Collector, source: Source, place: dict[str, object]) -> None:
    """Outputs are small, and only parsing tells how many values the text has: read them now."""
    if label := _label(source):
        values = parse_values(source.descriptor, range(label.end(), source.size))
        dtype = _TYPES[label[2].decode()]
        exact = dtype.numpy.itemsize <= 2 or (
            not dtype.is_float and bool(np.all(abs(values) < 1e6))
        )
        fields = {"shape": values.shape, "info": TensorInfo(values.shape, dtype), "exact": exact}
    elif holds_numbers(source):
        values = _bare_values(source)
        fields = {"shape": values.shape, "exact": False}
    elif source.starts_with(npy.MAGIC):
        with source.reader() as file:
            values = npy.read_array(file, source.size)
        fields = array_fields(values.shape, values.dtype)
    else:
        raise DumpError(f"{source.label}: not an output file of `-w`, nor a .npy file")
    found.add(source.label, fields | place, values.copy)
