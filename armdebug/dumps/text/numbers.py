"""A tensor's values as people save them: numbers, whatever stands between them, below a title."""

import re

import numpy as np

from armdebug.dumps.problems import DamageError
from workloads.tensor import Array, DataType

_SEPARATORS = str.maketrans(dict.fromkeys(",:;|\"'`[]{}", " "))  # (3) may be a sheet's -3
_LABEL = re.compile(r"\A.*, \w+ : ")  # as `-w` begins
_TELLING_WORDS = 9


class Numbers:
    def __init__(self, text: str):
        self._lines = _LABEL.sub("", text).translate(_SEPARATORS).splitlines()
        starts = (n for n, line in enumerate(self._lines) if line.strip() and not _title_word(line))
        self._start = next(starts, len(self._lines))

    def read(self, dtype: DataType) -> Array:
        words = " ".join(self._lines[self._start :]).split()
        try:
            return _numbers(words, dtype)
        except (ValueError, OverflowError):
            raise DamageError(self._first_bad_word(dtype)) from None

    def title_remark(self) -> str:
        """Why the last line above the numbers was passed over, should it be meant as data."""
        for number, line in reversed(list(enumerate(self._lines[: self._start], 1))):
            if word := _title_word(line):
                return f"line {number} is taken for a title, as it holds {word!r}"
        return ""

    def _first_bad_word(self, dtype: DataType) -> str:
        return next(
            f"line {number}: {word[:20]!r} is no {dtype} value"
            for number, line in enumerate(self._lines[self._start :], self._start + 1)
            for word in line.split()
            if not _fits(word, dtype)
        )


def _title_word(line: str) -> str:
    """The first that is no number. A title may hold numbers too, such as a shape."""
    words = line.split(maxsplit=_TELLING_WORDS)[:_TELLING_WORDS]
    return next((w[:20] for w in words if not _fits(w, DataType.FLOAT32)), "")


def _numbers(words: list[str], dtype: DataType) -> Array:
    if dtype.is_float:
        with np.errstate(over="ignore"):
            return np.array(words, np.float64).astype(dtype.numpy)
    try:
        exact = np.array(words, np.int64)
    except ValueError:  # as `numpy.savetxt` writes them: 1.000e+00
        exact = np.array(words, np.float64)
    with np.errstate(invalid="ignore"):
        stored = exact.astype(dtype.numpy)
    if not np.array_equal(stored, exact):
        raise ValueError
    return stored


def _fits(word: str, dtype: DataType) -> bool:
    try:
        return _numbers([word], dtype).size == 1
    except (ValueError, OverflowError):
        return False
