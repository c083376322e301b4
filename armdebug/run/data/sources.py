"""The kinds of file that hold an input's values. Opening one checks it; reading comes later."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from armdebug.dumps import npy
from armdebug.dumps.problems import DamageError
from armdebug.dumps.record import Record
from armdebug.dumps.text.numbers import Numbers
from armdebug.run.data.files import DataFile, naming
from armdebug.run.data.values import Input, Meaning
from workloads.errors import InvalidArgumentError, require
from workloads.tensor import Array, DataType, Domain, Shape

_SPARE_BYTES, _BYTES_PER_VALUE = 1 << 20, 100  # the most that text or a pipe may take for an input


class Source(ABC):
    """The values of one input for `count` inferences."""

    def __init__(self, label: str, target: Input, meaning: Meaning, count: int = 1):
        self.label, self.target, self.meaning, self.count = label, target, meaning, count

    @abstractmethod
    def values(self, index: int) -> Array:
        """One sample as the file holds it, in the input's shape."""

    def read(self, index: int) -> Array:
        """One sample as the input takes it."""
        with naming(self.label):
            return self.target.convert(self.values(index), self.meaning)


def fitted_to(shape: Shape, target: Input) -> Input:
    """The input as it is for an array of this shape: with that shape, if it may have it."""
    if not (target.open_shape and target.open_shape.takes(shape)):
        return target
    with suppress(InvalidArgumentError):
        if target.batches and sample_count(shape, target):
            return target
    return replace(target, info=target.info.with_shape(shape))


def sample_count(shape: Shape, target: Input) -> int:
    """How many inferences an array of this shape feeds. Its first axis may run over samples."""
    wanted = target.info.shape
    if (shape or (1,)) == (wanted or (1,)) or (1, *shape) == wanted:
        return 1
    if shape[1:] == wanted and shape[0]:
        return shape[0]
    if len(wanted) > 1 and shape[1:] == wanted[1:] and shape[0] and wanted[0]:
        batches, rest = divmod(shape[0], wanted[0])
        require(not rest, f"its {shape[0]:,} samples do not make whole batches for {target}")
        return batches
    raise InvalidArgumentError(
        f"input {target.name!r} must have shape {list(wanted)}, got {list(shape)}"
    )


class InMemory(Source):
    def __init__(self, label: str, target: Input, array: Array):
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        target = fitted_to(array.shape, target)
        count = sample_count(array.shape, target)
        super().__init__(label, target, target.meaning(array.dtype), count)
        self.samples = array.reshape(count, *target.info.shape)

    def values(self, index: int) -> Array:
        return np.asarray(self.samples[index])


class Dumped(Source):
    """An input's record in a dump."""

    def __init__(self, label: str, target: Input, record: Record):
        target = fitted_to(record.shape, target)
        count = sample_count(record.shape, target)
        super().__init__(label, target, Meaning.STORED, count)
        self._record = record

    def values(self, index: int) -> Array:
        values = self._record.read_as(self.target.info.dtype)
        return np.asarray(values.reshape(self.count, *self.target.info.shape)[index])


class Packed(Source):
    """Samples that lie one after another in a file, from `offset` on."""

    def __init__(
        self, file: DataFile, target: Input, dtype: np.dtype[Any], count: int, offset: int
    ):
        super().__init__(str(file), target, target.meaning(dtype), count)
        self._file, self._dtype, self._offset = file, dtype, offset

    def values(self, index: int) -> Array:
        size = self.target.info.size * self._dtype.itemsize
        with self._file.opened(self._offset + index * size) as file:
            content = file.read(size)
        require(len(content) == size, "it is cut off")
        return np.frombuffer(content, self._dtype).reshape(self.target.info.shape)


def array_source(file: DataFile, target: Input) -> Source:
    """For a `.npy` file, or a member of an `.npz`."""
    with file.opened() as opened:
        shape, dtype = npy.read_header(opened, file.size)
        offset = opened.tell()
        opened.seek(0)
        if not npy.is_plain(opened):
            opened.seek(0)
            return InMemory(str(file), target, npy.read_array(opened, file.size))
    target = fitted_to(shape, target)
    return Packed(file, target, dtype, sample_count(shape, target), offset)


def raw_source(file: DataFile, target: Input) -> Source:
    """For bare bytes, whose type must be told from their number and their looks."""
    values = max(target.info.size, 1)
    types = [target.info.dtype.numpy, target.integers.dtype.numpy]
    if target.scaling and target.integers.dtype.is_float:
        types.append(np.dtype(np.uint8))
    if target.info.domain in Domain.REAL:
        types.append(np.dtype(np.float32))
    fitting = [
        t for t in dict.fromkeys(types) if file.size and not file.size % (values * t.itemsize)
    ]
    require(fitting, f"{file.size:,} bytes, but {target}, takes {target.info.nbytes:,}")
    if len(fitting) > 1 and np.dtype(np.float32) in fitting:
        with file.opened() as opened:
            numbers = np.frombuffer(opened.read(4 * values), np.float32)
        if not _look_real(numbers):
            fitting.remove(np.dtype(np.float32))
        elif numbers.any():
            fitting = [np.dtype(np.float32)]
    return Packed(file, target, fitting[0], file.size // (values * fitting[0].itemsize), 0)


def _look_real(numbers: Array) -> bool:
    """Four bytes of an 8-bit tensor, read as a float, are mostly tiny, huge or NaN."""
    with np.errstate(invalid="ignore"):
        sizes = np.abs(numbers[numbers != 0])
        return bool(np.count_nonzero((sizes > 1e-9) & (sizes < 1e6)) >= 0.9 * sizes.size)


class Text(Source):
    """Numbers as people write them."""

    def __init__(self, path: Path, target: Input):
        self._path, self.target = path, target
        super().__init__(str(path), target, target.meaning(self.values(0).dtype))

    def values(self, index: int) -> Array:
        return _parse(_limited(self._path, self.target), self.target)


def read_alike(sources: list[Source]) -> None:
    """Among texts of real values, one of whole numbers, such as zeros, holds real values too."""
    texts = [source for source in sources if isinstance(source, Text)]
    if any(text.meaning is Meaning.REAL for text in texts):
        for text in texts:
            text.meaning = Meaning.REAL


def piped_source(path: Path, target: Input) -> Source:
    """For what can be read only once."""
    content = _limited(path, target)
    if content.startswith(npy.MAGIC):
        return InMemory(str(path), target, npy.read_array(BytesIO(content), len(content)))
    return InMemory(str(path), target, _parse(content, target))


def _limited(path: Path, target: Input) -> bytes:
    limit = _SPARE_BYTES + _BYTES_PER_VALUE * target.info.size
    with path.open("rb") as file:
        content = file.read(limit + 1)
    require(len(content) <= limit, f"far too large for {target}")
    return content


def _parse(content: bytes, target: Input) -> Array:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidArgumentError(
            "neither a .npy file nor UTF-8 text (raw bytes go in a .bin file)"
        ) from None
    numbers, info = Numbers(text), target.info
    values = _read_numbers(numbers, target)
    if values.size == info.size:
        return values.reshape(info.shape)
    message = f"{values.size:,} numbers, but {target}, takes {info.size:,}"
    if values.size > info.size and re.search(r"\d,\d", text):
        message += " (a comma ends a number: write decimals with a point)"
    elif values.size < info.size and (remark := numbers.title_remark()):
        message += f" ({remark})"
    raise InvalidArgumentError(message)


def _read_numbers(numbers: Numbers, target: Input) -> Array:
    """For a quantized input, whole numbers are the stored integers, and others are real."""
    if target.info.quantization is None:
        return numbers.read(target.info.dtype)
    real = numbers.read(DataType.FLOAT32)
    if target.scaling or np.any(real != np.round(real)):
        return real
    try:
        return numbers.read(target.info.dtype)
    except DamageError as damage:
        raise DamageError(
            f"{damage} (whole numbers are taken as the stored integers: "
            "for real values, give --mean 0)"
        ) from None
