"""TFLite's operators that move values to places known ahead of time."""

from collections.abc import Sequence
from functools import partial

from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.tflite.file import integers
from armdebug.formats.tflite.operation import Operation, Row, plain
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.movement import resized
from workloads.ops.operator import axis_of
from workloads.ops.window import Padding


def with_field(operator: str, field: str, op: Operation) -> Slot:
    """One layer on input 0, whose `field` is input 1."""
    return op.add(operator, op.input(0), **{field: op.integers(1)})


def reshape(op: Operation) -> Slot:
    if op.has(1) and op.info(1).rank == 1:
        shape = op.integers(1)
    elif op.options.newShape is None:
        shape = op.output_infos[0].shape
    else:
        shape = integers(op.options.newShape)
        if shape == (0,) and op.info(0).size:  # old files give a scalar the shape [0]
            shape = ()
    return op.add("Reshape", op.input(0), shape=shape)


def squeeze(op: Operation) -> Slot:
    x = op.input(0)
    ones = [axis for axis, size in enumerate(x.info.shape) if size == 1]
    axes = [axis_of(x.info, axis) for axis in integers(op.options.squeezeDims)] or ones
    return op.add("Reshape", x, shape=[n for a, n in enumerate(x.info.shape) if a not in axes])


def expand_dims(op: Operation) -> Slot:
    x = op.input(0)
    shape = x.info.shape
    axis = axis_of(x.info.with_shape((1, *shape)), op.integer(1))
    return op.add("Reshape", x, shape=(*shape[:axis], 1, *shape[axis:]))


def pad(op: Operation) -> Slot:
    value = op.number(2) if op.has(2) else 0
    return op.add("Pad", op.input(0), padding=_pairs(op, 1), value=value)


def mirror_pad(op: Operation) -> Slot:
    mode = "Reflect" if op.options.mode == schema.MirrorPadMode.REFLECT else "Symmetric"
    return op.add("Pad", op.input(0), padding=_pairs(op, 1), mode=mode)


def space_and_batch(operator: str, op: Operation) -> Slot:
    return op.add(operator, op.input(0), block=op.integers(1), padding=_pairs(op, 2))


def space_and_depth(operator: str, op: Operation) -> Slot:
    return plain(operator, op, block=op.options.blockSize)


def _pairs(op: Operation, position: int) -> Padding:
    amounts = op.integers(position)
    return tuple(zip(amounts[::2], amounts[1::2], strict=False))


def concatenation(op: Operation) -> Slot:
    return op.activated(plain("Concat", op, axis=op.options.axis))


def pack(op: Operation) -> Slot:
    return plain("Stack", op, axis=op.options.axis)


def split(op: Operation) -> Sequence[Slot]:
    x, axis, count = op.input(1), op.integer(0), len(op.output_infos)
    sizes = [x.info.shape[axis_of(x.info, axis)] // count] * count
    return op.add_layer("Splitter", x, axis=axis, sizes=sizes).outputs


def split_v(op: Operation) -> Sequence[Slot]:
    """One size may be -1, for what the others leave."""
    x, sizes, axis = op.input(0), op.integers(1), op.integer(2)
    rest = x.info.shape[axis_of(x.info, axis)] - sum(size for size in sizes if size != -1)
    sizes = tuple(rest if size == -1 else size for size in sizes)
    return op.add_layer("Splitter", x, axis=axis, sizes=sizes).outputs


def unpack(op: Operation) -> Sequence[Slot]:
    """As in Arm NN: a Splitter, and a Reshape of the same name after each of its outputs."""
    x, infos = op.input(0), op.output_infos
    axis = axis_of(x.info, op.options.axis)
    parts = op.add_layer("Splitter", x, axis=axis, sizes=[1] * len(infos)).outputs
    shape = resized(x.info, axis)
    return [op.add("Reshape", part, shape=shape, like=()) for part in parts]


def slice_(op: Operation) -> Slot:
    """A size of -1 is the rest of its axis."""
    x, begin, size = op.input(0), op.integers(1), op.integers(2)
    axes = zip(begin, size, x.info.shape, strict=False)
    size = tuple(whole - start if count == -1 else count for start, count, whole in axes)
    return op.add("Slice", x, begin=begin, size=size)


def strided_slice(op: Operation) -> Slot:
    x = op.input(0)
    sizes = list(x.info.shape)
    entries = _index(op, x.info.rank)
    slices, shape = [], []
    for entry in entries:
        if entry is None:
            shape.append(1)
            continue
        size = sizes.pop(0)
        if isinstance(entry, int):
            require(-size <= entry < size, f"index {entry} is outside an axis of {size}")
            slices.append(slice(entry, entry + 1 or None, 1))
        else:
            slices.append(entry)
            shape.append(len(range(size)[entry]))
    begin, end, stride = ([getattr(s, part) for s in slices] for part in ("start", "stop", "step"))
    return op.add("StridedSlice", x, begin=begin, end=end, stride=stride, shape=shape)


def _index(op: Operation, rank: int) -> list[slice | int | None]:
    """What the masks and bounds mean, as a NumPy index with an entry for each axis."""
    options, begins, ends, strides = op.options, *map(op.integers, (1, 2, 3))
    require(len(begins) == len(ends) == len(strides), "its bounds and strides differ in number")
    require(all(strides), "a stride is 0")
    entries: list[slice | int | None] = []
    ellipsis = len(begins)
    for n, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        start = None if options.beginMask >> n & 1 else begin
        stop: int | None = begin + end if options.offset else end
        if options.endMask >> n & 1:
            stop = None
        if options.ellipsisMask >> n & 1:
            ellipsis = len(entries)
        elif options.newAxisMask >> n & 1:
            entries.append(None)
        elif options.shrinkAxisMask >> n & 1:
            entries.append(start or 0)
        else:
            entries.append(slice(start, stop, stride))
    left = rank - sum(entry is not None for entry in entries)
    require(left >= 0, f"it slices more axes than the input's {rank}")
    entries[ellipsis:ellipsis] = [slice(None, None, 1)] * left
    return entries


def resize(method: str, op: Operation) -> Slot:
    corners, half_pixel = op.options.alignCorners, op.options.halfPixelCenters
    require(not (corners and half_pixel), "it both aligns corners and has half-pixel centres")
    centres = "half_pixel" if method == "Bilinear" else "tf_half_pixel_for_nn"
    return op.add(
        "Resize",
        op.input(0),
        sizes=op.integers(1),
        method=method,
        coordinates="align_corners" if corners else centres if half_pixel else "asymmetric",
        rounding="round_prefer_ceil" if corners else "floor",
    )


ROWS = {
    "RESHAPE": Row("Reshape", reshape, "ReshapeOptions"),
    "SQUEEZE": Row("Squeeze", squeeze, "SqueezeOptions"),
    "EXPAND_DIMS": Row("ExpandDims", expand_dims),
    "TRANSPOSE": Row("Transpose", partial(with_field, "Transpose", "axes")),
    "TILE": Row("Tile", partial(with_field, "Tile", "multiples")),
    "REVERSE_V2": Row("ReverseV2", partial(with_field, "ReverseV2", "axes")),
    "BROADCAST_TO": Row("Broadcast_to", partial(with_field, "BroadcastTo", "shape")),
    "PAD": Row("Pad", pad),
    "PADV2": Row("PadV2", pad),
    "MIRROR_PAD": Row("MirrorPad", mirror_pad, "MirrorPadOptions"),
    "SPACE_TO_BATCH_ND": Row("SpaceToBatchND", partial(space_and_batch, "SpaceToBatchNd")),
    "BATCH_TO_SPACE_ND": Row("BatchToSpaceND", partial(space_and_batch, "BatchToSpaceNd")),
    "SPACE_TO_DEPTH": Row(
        "SpaceToDepth", partial(space_and_depth, "SpaceToDepth"), "SpaceToDepthOptions"
    ),
    "DEPTH_TO_SPACE": Row(
        "DepthToSpace", partial(space_and_depth, "DepthToSpace"), "DepthToSpaceOptions"
    ),
    "CONCATENATION": Row("Concatenation", concatenation, "ConcatenationOptions"),
    "PACK": Row("Pack", pack, "PackOptions"),
    "UNPACK": Row("Unpack", unpack, "UnpackOptions"),
    "SPLIT": Row("Split", split),
    "SPLIT_V": Row("SplitV", split_v),
    "SLICE": Row("Slice", slice_),
    "STRIDED_SLICE": Row("StridedSlice", strided_slice, "StridedSliceOptions"),
    "RESIZE_BILINEAR": Row("Resize:BILINEAR", partial(resize, "Bilinear"), "ResizeBilinearOptions"),
    "RESIZE_NEAREST_NEIGHBOR": Row(
        "Resize:NEARESTNEIGHBOR", partial(resize, "NearestNeighbor"), "ResizeNearestNeighborOptions"
    ),
}
