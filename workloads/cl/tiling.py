"""How a matrix product is cut up for a device, from the device's properties and the shape alone."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from workloads.cl.arguments import Local
from workloads.cl.device import Device
from workloads.cl.view import View
from workloads.cl.window import Sweep
from workloads.errors import require
from workloads.tensor import DataType, Shape

CHUNK = 128  # terms: their patch and a panel of their weights fit the nearest cache
_ROWS = 6  # their sums fill twelve of AVX2's sixteen registers
_BLOCKS, _PANELS = 8, 12  # of rows and of 16 columns: the most that a work-item takes
_ITEMS_PER_CORE = 4
_SHALLOW = 8  # channels: fewer do not fill a CPU's vector
_SMALL_PRODUCT, _SMALL_TERMS = 1 << 16, 128


@dataclass(frozen=True)
class Product:
    """The sizes that `product.cl` describes."""

    groups: Shape
    positions: Shape
    columns: int
    taps: int
    depth: int

    @classmethod
    def of(cls, output: Shape, weights: Shape, sweep: Sweep) -> "Product":
        *leading, depth, columns = weights
        grouping = len(leading) - len(sweep.kernel)
        return cls(output[:grouping], output[grouping:-1], columns, sweep.taps, depth)

    @property
    def count(self) -> int:
        return math.prod(self.groups)

    @property
    def rows(self) -> int:
        return math.prod(self.positions)

    @property
    def terms(self) -> int:
        return self.taps * self.depth

    @property
    def channel_strides(self) -> Shape:
        """Channels run over the groups, and then the columns."""
        after = (math.prod(self.groups[axis + 1 :]) for axis in range(len(self.groups)))
        return (*(count * self.columns for count in after), *(0 for _ in self.positions), 1)

    @property
    def fields(self) -> dict[str, object]:
        return {
            "groups": (*self.groups, *(1 for _ in self.positions), 1),
            "positions": (*self.positions, 1),
            "rows": self.rows,
            "columns": self.columns,
            "terms": self.terms,
            "depth": max(self.depth, 1),
        }


@dataclass(frozen=True)
class Plan:
    """A launch of one of the two kernels, and how it wants the weights packed."""

    kernel: str
    items: int
    group: int | None
    defines: dict[str, object]
    arguments: dict[str, Any]
    panel_width: int
    term_multiple: int


@dataclass(frozen=True)
class Tile:
    """The sizes that `tiled.cl` describes. With arrays for sizes, it stands for many tiles."""

    height: Any
    width: Any
    depth: Any
    rows: Any
    columns: Any
    slices: Any

    @property
    def items(self) -> Any:
        return self.height // self.rows * (self.width // self.columns) * self.slices

    @property
    def quads(self) -> Any:
        """The local memory that a work-group needs, in groups of four factors."""
        stage = self.height * (self.depth // 4 + 1) + self.depth * self.width // 4
        totals = np.where(self.slices > 1, self.slices * self.height * self.width // 4, 0)
        return np.maximum(2 * stage, totals)

    def count(self, product: Product) -> Any:
        return product.count * -(-product.rows // self.height) * -(-product.columns // self.width)

    def cost(self, units: int, product: Product) -> Any:
        """The time of the busiest compute unit, in cycles. The weights are a fit to an H100."""
        tiles, steps = -(-self.count(product) // units), -(-product.terms // self.depth)
        warps, area = -(-self.items // 32), self.height * self.width
        loads = self.depth * (self.height + self.width) / (4 * self.items)  # each work-item's
        registers = self.rows * self.columns + 4 * self.rows + self.columns + 4 * loads + 32
        at_once = np.minimum(
            np.minimum(64 // warps, 14_000 // self.quads), 2048 // (registers * warps)
        )
        waves = np.ceil(tiles / np.maximum(at_once, 1))
        products = -(-tiles * warps // 4) * self.depth * area / self.items
        per_step = products + tiles * warps * (10 + 5.4 * loads) + waves * (64 + 16 * loads)
        joining = 23 * self.slices * -(-area // (4 * self.items))
        return steps * per_step + waves * (1900 + joining) + 0.15 * tiles * area


#: Small products take this one, if it fits the device, and so share a program.
SMALL_TILE = Tile(16, 16, 16, 4, 4, 4)


@cache
def _candidates(largest_group: int, local_quads: int) -> Tile:
    """All tiles of a sensible form that fit a work-group and its local memory."""
    axes = (1, 2, 4, 5, 6, 7, 8), (1, 2, 4, 7, 8, 16), (4, 8), (1, 2, 4, 6, 8, 12, 16, 32)
    rows, down, columns, across, slices, quads = map(
        np.ravel, np.meshgrid(*axes, 2 ** np.arange(7), 2 ** np.arange(4))
    )
    every = Tile(rows * down, columns * across, 4 * slices * quads, rows, columns, slices)
    fits = (every.items <= largest_group) & (every.quads < local_quads)
    fills_warps = (every.items % 16 == 0) & (every.items >= min(largest_group, 64))
    loads_fit_registers = every.depth * (every.height + every.width) <= 48 * every.items
    chosen = fits & fills_warps & loads_fit_registers & (every.depth >= 8)
    return Tile(*(sizes[chosen] for sizes in vars(every).values()))


def plan_blocks(device: Device, product: Product, image: View) -> Plan:
    """Rows and columns are shared out evenly, and more finely where a core would be idle."""
    blocks, panels = -(-product.rows // _ROWS), -(-product.columns // 16)
    down, across = -(-blocks // _BLOCKS), -(-panels // _PANELS)
    wanted = -(-_ITEMS_PER_CORE * device.units // product.count)
    across = min(max(across, -(-wanted // down)), panels)
    down = min(max(down, -(-wanted // across)), blocks)
    height, each = _ROWS * -(-blocks // down), -(-panels // across)
    items = product.count * -(-product.rows // height) * -(-panels // each)
    defines = {"ROWS": _ROWS, "HEIGHT": _ROWS * _BLOCKS, "PANELS": _PANELS, "CHUNK": CHUNK}
    by_term = product.depth < _SHALLOW or image.strides[-1] != 1
    arguments = {"height": height, "panels": each, "by_term": by_term}
    return Plan("blocked", items, None, dict(defines), arguments, 16, 1)


def plan_tiles(device: Device, product: Product, factor: DataType, largest_group: int) -> Plan:
    tile = choose_tile(device, product, factor, largest_group)
    defines: dict[str, object] = {name.upper(): size for name, size in vars(tile).items()}
    items, arguments = tile.count(product) * tile.items, {"shared": Local(int(tile.quads))}
    return Plan("tiled", items, tile.items, defines, arguments, tile.width, tile.depth)


def choose_tile(device: Device, product: Product, factor: DataType, largest_group: int) -> Tile:
    # Where local memory is only cache, as on Mali, large work-groups gain little and may not fit.
    items = min(largest_group, 256 if device.has_local_memory else 64)
    quads = device.local_memory // (4 * factor.numpy.itemsize)
    tiles = _candidates(items, quads)
    require(len(tiles.rows), f"the device's work-groups of {items} are too small for a product")
    products = product.count * product.rows * product.columns * product.terms
    is_small = products < _SMALL_PRODUCT and product.terms <= _SMALL_TERMS
    if is_small and SMALL_TILE.items <= items and SMALL_TILE.quads < quads:
        return SMALL_TILE
    best = tiles.cost(device.units, product).argmin()
    return Tile(*(int(sizes[best]) for sizes in vars(tiles).values()))
