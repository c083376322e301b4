"""The shapes that an input may have, where its model leaves them open."""

import math
from dataclasses import dataclass

from workloads.tensor import Shape

#: The axes of an image with its channels moved to the front, and to the back.
OTHER_LAYOUTS = (0, 3, 1, 2), (0, 2, 3, 1)


@dataclass(frozen=True)
class OpenShape:
    """What a model says of an input's shape, where it leaves some of that open."""

    #: None for each open size, or in place of them all if the rank is open too.
    sizes: tuple[int | None, ...] | None

    def takes(self, shape: Shape) -> bool:
        if self.sizes is None:
            return True
        pairs = zip(self.sizes, shape, strict=False)
        return len(self.sizes) == len(shape) and all(size in (None, n) for size, n in pairs)

    def for_saved(self, shape: Shape) -> Shape:
        """The input's shape, from that of a dumped copy, which may be flat or in another layout."""
        sizes, guesses = self.sizes or (), [shape]
        if len(shape) == 4:
            guesses += [tuple(shape[axis] for axis in axes) for axes in OTHER_LAYOUTS]
        elif len(shape) == 1 and sizes.count(None) == 1:
            rest, left = divmod(shape[0], math.prod(filter(None, sizes)))
            if not left:
                guesses.append(tuple(rest if size is None else size for size in sizes))
        return next(filter(self.takes, guesses), shape)
