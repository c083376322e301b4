"""How a matrix product is cut up for a device, from the device's properties and the shape alone."""

from dataclasses import dataclass
from typing import Any

from workloads.cl.arguments import Local
from workloads.cl.device import Device
from workloads.tensor import DataType

CHUNK = 256  # so many products of 8-bit steps fit in a float's 24 bits
_ROWS = 6  # their sums fill twelve of AVX2's sixteen registers
_PANELS = 12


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
        return max(2 * stage, (self.slices > 1) * self.slices * self.height * self.width // 4)


def plan(
    device: Device, groups: int, rows: int, columns: int, terms: int, factor: DataType
) -> Plan:
    if device.is_cpu:
        return _blocked(device, groups * -(-rows // _ROWS), -(-columns // 16))
    tile = choose_tile(device, groups, rows, columns, terms, factor)
    tiles = groups * -(-rows // tile.height) * -(-columns // tile.width)
    defines: dict[str, object] = {name.upper(): size for name, size in vars(tile).items()}
    arguments = {"shared": Local(tile.quads)}
    return Plan("tiled", tiles * tile.items, tile.items, defines, arguments, tile.width, tile.depth)


def _blocked(device: Device, blocks: int, panels: int) -> Plan:
    """Columns are shared out evenly, and more finely where rows alone would leave a core idle."""
    shares = min(max(-(-panels // _PANELS), -(-4 * device.units // blocks)), panels)
    each = -(-panels // shares)
    defines: dict[str, object] = {"ROWS": _ROWS, "PANELS": _PANELS, "CHUNK": CHUNK}
    return Plan("blocked", blocks * -(-panels // each), None, defines, {"panels": each}, 16, 1)


def choose_tile(
    device: Device, groups: int, rows: int, columns: int, terms: int, factor: DataType
) -> Tile:
    return Tile(16, 16, 16, 4, 4, 4)
