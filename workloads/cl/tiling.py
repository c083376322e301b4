"""How a matrix product is cut up for a device, from the device's properties and the shape alone."""

import math
from dataclasses import dataclass
from typing import Any

from workloads.cl.arguments import Local
from workloads.cl.device import Device
from workloads.cl.window import Sweep
from workloads.errors import require
from workloads.tensor import DataType, Shape, Tensor

CHUNK = 256  # so many products of 8-bit steps fit in a float's 24 bits
_ROWS = 6  # their sums fill twelve of AVX2's sixteen registers
_PANELS = 12
_SHALLOW = 8  # channels: fewer do not fill a CPU's vector
_SMALL_PRODUCT = 1 << 16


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
    def is_shallow(self) -> bool:
        return self.terms > 0 and self.depth < _SHALLOW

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
    """The sizes that `tiled.cl` describes."""

    height: int
    width: int
    depth: int
    rows: int
    columns: int
    slices: int

    @property
    def items(self) -> int:
        return self.height // self.rows * (self.width // self.columns) * self.slices

    @property
    def quads(self) -> int:
        """The local memory that a work-group needs."""
        stage = self.height * (self.depth // 4 + 1) + self.depth * self.width // 4
        totals = self.slices * self.height * self.width // 4 if self.slices > 1 else 0
        return max(2 * stage, totals)

    def cost(self, units: int, product: Product) -> float:
        """The time of the busiest compute unit, in products. The weights are a fit to an H100."""
        rounds, steps = -(-self.count(product) // units), -(-product.terms // self.depth)
        area = self.height * self.width
        local_reads = area * (1 / self.rows + 1 / self.columns)
        per_term = area + 1.6 * local_reads + 11.5 * (self.height + self.width)
        joining, waiting = 12 * area * self.slices, 44_000 * steps
        return rounds * (steps * self.depth * per_term + joining) + waiting

    def count(self, product: Product) -> int:
        return product.count * -(-product.rows // self.height) * -(-product.columns // self.width)


#: Small products take the first that fits the device, and so share a program.
TILES = (
    Tile(16, 16, 16, 4, 4, 4),
    Tile(32, 32, 16, 4, 4, 1),
    Tile(16, 16, 8, 4, 4, 1),
    Tile(8, 8, 256, 4, 4, 64),
    Tile(16, 16, 128, 4, 4, 16),
    Tile(16, 32, 64, 4, 4, 8),
    Tile(32, 32, 64, 4, 4, 4),
    Tile(64, 16, 16, 4, 4, 2),
    Tile(64, 64, 32, 8, 4, 2),
    Tile(64, 64, 32, 8, 8, 2),
    Tile(128, 64, 16, 8, 8, 1),
)


def plan_blocks(device: Device, product: Product, offsets: Tensor | None) -> Plan:
    """Columns are shared out evenly, and more finely where rows alone would leave a core idle."""
    blocks, panels = product.count * -(-product.rows // _ROWS), -(-product.columns // 16)
    shares = min(max(-(-panels // _PANELS), -(-4 * device.units // blocks)), panels)
    each = -(-panels // shares)
    defines: dict[str, object] = {"ROWS": _ROWS, "PANELS": _PANELS, "CHUNK": CHUNK}
    arguments = {"panels": each, "offsets": offsets}
    return Plan("blocked", blocks * -(-panels // each), None, defines, arguments, 16, 1)


def plan_tiles(device: Device, product: Product, factor: DataType, largest_group: int) -> Plan:
    tile = choose_tile(device, product, factor, largest_group)
    defines: dict[str, object] = {name.upper(): size for name, size in vars(tile).items()}
    items, arguments = tile.count(product) * tile.items, {"shared": Local(tile.quads)}
    return Plan("tiled", items, tile.items, defines, arguments, tile.width, tile.depth)


def choose_tile(device: Device, product: Product, factor: DataType, largest_group: int) -> Tile:
    # Where local memory is only cache, as on Mali, large work-groups gain little and may not fit.
    items = min(largest_group, 256 if device.has_local_memory else 64)
    quads = device.local_memory // (4 * factor.numpy.itemsize)
    tiles = [tile for tile in TILES if tile.items <= items and tile.quads < quads]
    require(tiles, f"the device's work-groups of {items} are too small for a matrix product")
    if product.count * product.rows * product.columns * product.terms < _SMALL_PRODUCT:
        return tiles[0]
    return min(tiles, key=lambda tile: tile.cost(device.units, product))
