"""A log's headers in columns. As objects, a million of them would take half a gigabyte."""

from array import array
from collections.abc import Iterable

import numpy as np

from armdebug.dumps.text.headers import Header
from workloads.tensor import Array, Shape

_LARGEST_GUID = 2**64 - 1


class HeaderTable:
    def __init__(self, headers: Iterable[Header]):
        #: Each distinct name and shape is kept once. Name 0 is that of a record cut before its own.
        names: dict[str | None, int] = {None: 0}
        shapes: dict[Shape, int] = {}
        self.names, self._shapes, self._slots, self._lines = (array("I") for _ in range(4))
        self.guids, self._starts, self._stops = (array("Q") for _ in range(3))
        self._accelerated = array("B")
        self.damaged: dict[int, Header] = {}
        for header in headers:
            if header.damage:
                self.damaged[len(self)] = header
            self.names.append(names.setdefault(header.name, len(names)))
            self._shapes.append(shapes.setdefault(header.shape, len(shapes)))
            self._slots.append(header.slot)
            self._lines.append(header.line)
            self.guids.append(min(header.guid, _LARGEST_GUID))
            self._starts.append(header.data.start)
            self._stops.append(header.data.stop)
            self._accelerated.append(header.accelerated)
        self._distinct_names, self._distinct_shapes = list(names), list(shapes)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, row: int) -> Header:
        return self.damaged.get(row) or Header(
            self._lines[row],
            self._distinct_names[self.names[row]],
            self._slots[row],
            self.guids[row],
            self._distinct_shapes[self._shapes[row]],
            range(self._starts[row], self._stops[row]),
            accelerated=bool(self._accelerated[row]),
        )

    def by_guid(self) -> Array:
        """A number for each row, which is the same for those of one guid, name and slot."""
        return _numbered(self.guids, self.names, self._slots)

    def by_shape(self) -> Array:
        """The same for those of one name, slot and shape."""
        return _numbered(self.names, self._slots, self._shapes)


def _numbered(*columns: "array[int]") -> Array:
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, ranks = np.unique(np.asarray(column), return_inverse=True)
        numbers = np.unique(numbers * len(values) + ranks, return_inverse=True)[1]
    return numbers
