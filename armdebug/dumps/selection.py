"""A part of a tensor, named as in NumPy: `0,2:5,...,-1`."""

from workloads.errors import InvalidArgumentError, require
from workloads.tensor import Array, Shape

Selection = tuple[range, ...]


def parse_index(text: str, shape: Shape) -> Selection:
    """The indices that `text` picks along each axis."""
    items = [item.strip() for item in text.strip("[]() ").rstrip(",").split(",")]
    items = [] if items == [""] else items
    if "..." not in items:
        items.append("...")
    require(len(items) - 1 <= len(shape), f"index {text!r} has too many axes for {list(shape)}")
    rest = items.index("...")
    items[rest : rest + 1] = [":"] * (len(shape) - len(items) + 1)
    try:
        return tuple(map(_indices, items, shape))
    except IndexError:
        raise InvalidArgumentError(f"index {text!r} is outside the shape {list(shape)}") from None
    except (ValueError, TypeError):
        raise InvalidArgumentError(f"{text!r} is not an index such as 0,2:5,:,-1") from None


def _indices(item: str, size: int) -> range:
    if ":" in item:
        return range(size)[
            slice(*(int(part) if part.strip() else None for part in item.split(":")))
        ]
    index = range(size)[int(item)]
    return range(index, index + 1)


def take(values: Array, selection: Selection) -> Array:
    """The selected values, with every axis kept."""
    slices = (
        slice(r.start, r.stop if r.stop >= 0 else None, r.step) if r else slice(0)
        for r in selection
    )
    return values[(*slices, ...)]
