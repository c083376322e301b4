"""Operators that move values, to places known ahead of time."""

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.audit.drawing import BYTES, NUMBERS, Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Direct, Lite, Options, int32
from armdebug.audit.samples import Recipe, case
from armdebug.formats.sketch import Operand
from workloads.tensor import Array, Shape

#: LiteRT moves these as they are, and so must give the same bytes.
EXACT: Options = {"native": BYTES, "native_steps": 0}


def pairs(draw: Draw, count: int, most: int = 3) -> list[list[int]]:
    """Padding. In an audit, half of the axes have none, as runtimes refuse it on some."""
    return [
        [0, 0] if draw.varied and not draw.flag() else draw.integers(2, 0, most)
        for _ in range(count)
    ]


@case("Reshape", **EXACT)
def reshape(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape())
    shape = [*(x.shape[axis] for axis in draw.permutation(x.rank)[1:]), -1]
    if draw.flag():
        return Lite("RESHAPE", [x], "ReshapeOptions", newShape=shape)
    return Lite("RESHAPE", [x, int32(shape)])


@case("Reshape", kinds="float32 int32")
def squeeze(draw: Draw) -> Recipe:
    x = draw.tensor((*draw.shape(0, 3), 1))
    return Lite(
        "SQUEEZE",
        [x],
        "SqueezeOptions",
        squeezeDims=draw.choice([], [x.rank - 1], [x.rank - 1 if draw.plain else -1]),
    )


@case("Reshape", kinds="float32 int32")
def expand_dims(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(0, 4))
    return Lite("EXPAND_DIMS", [x, int32(draw.axis(x.rank + 1))])


@case("Transpose", **EXACT)
def transpose(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    return Lite("TRANSPOSE", [x, int32(draw.permutation(x.rank))])


@case("Permute")
def permute(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    axes = draw.permutation(x.rank)
    return Direct([x], onnx_node("Transpose", perm=np.argsort(axes).tolist()), axes=axes)


@case("Tile", **EXACT)
def tile(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    return Lite("TILE", [x, int32(draw.integers(x.rank, 1, 2 if draw.large else 3))])


@case("ReverseV2")
def reverse(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    first = draw.integer(0, x.rank - 1)
    return Lite("REVERSE_V2", [x, int32(range(first, draw.integer(first + 1, x.rank)))])


@case("BroadcastTo", **EXACT)
def broadcast_to(draw: Draw) -> Recipe:
    shape = draw.shape(1, 5)
    return Lite("BROADCAST_TO", [draw.tensor(draw.broadcastable(shape)), int32(shape)], version=2)


@case("Pad", kinds=NUMBERS, **EXACT)
def pad(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    return Lite("PAD", [x, int32(pairs(draw, x.rank, 1 if draw.large else 3))])


@case("Pad", **EXACT)
def pad_with_a_value(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    padding, value = pairs(draw, x.rank, 1), draw.tensor((), like=x, constant=True)
    return Lite("PADV2", [x, int32(padding), value])


@case("Pad", kinds=NUMBERS, **EXACT)
def mirror_pad(draw: Draw) -> Recipe:
    x, mode = draw.tensor(draw.shape(1, 5)), draw.integer(0, 1)
    reflects = mode == schema.MirrorPadMode.REFLECT
    padding = [pairs(draw, 1, min(size - reflects, 3))[0] for size in x.shape]
    return Lite("MIRROR_PAD", [x, int32(padding)], "MirrorPadOptions", mode=mode)


@case("Pad", kinds="float32 int64")
def edge_and_wrap(draw: Draw) -> Recipe:
    x, mode = draw.tensor(draw.shape(1, 4)), draw.choice("Edge", "Wrap")
    padding = [draw.integers(2, 0, min(size, 3)) for size in x.shape]
    oracle = onnx_node("Pad", np.array(padding, np.int64).T.ravel(), mode=mode.lower())
    return Direct([x], oracle, padding=padding, mode=mode)


def _pieces(draw: Draw, shape: Shape, axis: int) -> list[Shape]:
    sizes = [draw.size(4, shape[axis]) for _ in range(draw.integer(1, 3))]
    return [(*shape[:axis], size, *shape[axis + 1 :]) for size in sizes]


@case("Concat", **EXACT)
def concatenation(draw: Draw) -> Recipe:
    shape = draw.shape(1, 5)
    axis = draw.axis(len(shape))
    first, *rest = _pieces(draw, shape, axis % len(shape))
    inputs = [x := draw.tensor(first), *(draw.tensor(piece, like=x) for piece in rest)]
    return Lite("CONCATENATION", inputs, "ConcatenationOptions", axis=axis)


@case("Concat", kinds="quint8", native="quint8")
def requantizing_concatenation(draw: Draw) -> Recipe:
    shape = draw.shape(1, 4)
    inputs = [draw.tensor(shape), draw.tensor(shape, -1, 2)]
    return Lite("CONCATENATION", inputs, "ConcatenationOptions", axis=draw.axis(len(shape)))


@case("Stack", kinds=NUMBERS, **EXACT)
def pack(draw: Draw) -> Recipe:
    x, count = draw.tensor(draw.shape(0, 4)), draw.integer(1, 3)
    inputs = [x, *(draw.tensor(x.shape, like=x) for _ in range(count - 1))]
    return Lite("PACK", inputs, "PackOptions", axis=draw.axis(x.rank + 1), valuesCount=count)


@case("Stack", kinds="bool")
def stack(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(0, 4))
    return Direct([x, draw.tensor(x.shape)], lambda a, b: np.array([a, b]))


@case("Splitter", whole="int32", **EXACT)
def unpack(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    axis = draw.axis(x.rank)
    count = x.shape[axis]
    return Lite("UNPACK", [x], "UnpackOptions", [None] * count, axis=axis, num=count)


@case("Splitter", kinds=NUMBERS, whole="int32", **EXACT)
def split(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    axis = draw.axis(x.rank)
    count = draw.choice(*(n for n in (1, 2, 3, 4, 5) if x.shape[axis] % n == 0))
    return Lite("SPLIT", [int32(axis), x], "SplitOptions", [None] * count, numSplits=count)


@case("Splitter", kinds="float32 qint8 int64", **EXACT)
def split_v(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    axis = draw.axis(x.rank)
    first = draw.integer(0, x.shape[axis])
    sizes = int32([first, draw.choice(-1, x.shape[axis] - first)])
    return Lite("SPLIT_V", [x, sizes, int32(axis)], "SplitVOptions", [None] * 2, numSplits=2)


@case("Slice", **EXACT)
def slice_(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    begin = [draw.integer(0, min(size - 1, 3)) for size in x.shape]
    left = np.subtract(x.shape, begin)
    size = [draw.choice(n if draw.plain else -1, draw.integer(max(n - 4, 1), n)) for n in left]
    return Lite("SLICE", [x, int32(begin), int32(size)])


@case("StridedSlice", **EXACT)
def strided_slice(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(1, 5))
    stride = [draw.choice(1, 1, 2, -1, -2) for _ in x.shape]
    low = [draw.choice(0, -size - 2, min(1, size - 1), -size) for size in x.shape]
    high = [draw.choice(size, size + 2, -1, size - 1) if size > 2 else size for size in x.shape]
    begin, end = np.where(np.less(stride, 0), (high, low), (low, high))
    masks: Options = {name: draw.integer(0, 2**x.rank - 1) for name in ("beginMask", "endMask")}
    inputs: list[Operand | Array] = [x, int32(begin), int32(end), int32(stride)]
    return Lite("STRIDED_SLICE", inputs, "StridedSliceOptions", **masks)


@case("StridedSlice", kinds="float32 int32")
def strided_slice_with_other_axes(draw: Draw) -> Recipe:
    """Any order of an index, a new axis, a slice and an ellipsis."""
    x = draw.tensor(tuple(size + 1 for size in draw.shape(3, 4)))
    index, new, _, ellipsis = draw.permutation(4)
    begin, end = [0] * 4, [2] * 4
    begin[index] = draw.integer(-2, 1)
    masks: Options = {
        "shrinkAxisMask": 1 << index,
        "newAxisMask": 1 << new,
        "ellipsisMask": 1 << ellipsis,
    }
    inputs: list[Operand | Array] = [x, int32(begin), int32(end), int32([1] * 4)]
    return Lite("STRIDED_SLICE", inputs, "StridedSliceOptions", **masks)


def _blocks(draw: Draw) -> tuple[int, list[int], list[int], int]:
    """The batch, the blocks along each spatial axis, their size and the channels."""
    block = draw.integers(draw.choice(2, 2, 1 + (draw.large or draw.plain)), 1 + draw.large, 3)
    return draw.size(2, 1), [draw.size(4, 48) for _ in block], block, draw.size(3, 64)


@case("SpaceToBatchNd", kinds=NUMBERS, **EXACT)
def space_to_batch(draw: Draw) -> Recipe:
    batch, counts, block, channels = _blocks(draw)
    padding = [draw.integers(2, 0, size - 1) for size in block]
    space = np.multiply(np.add(counts, 1), block) - np.sum(padding, axis=1)
    x = draw.tensor((batch, *space, channels))
    return Lite("SPACE_TO_BATCH_ND", [x, int32(block), int32(padding)])


@case("BatchToSpaceNd", kinds=NUMBERS, **EXACT)
def batch_to_space(draw: Draw) -> Recipe:
    batch, counts, block, channels = _blocks(draw)
    x = draw.tensor((batch * math.prod(block), *np.add(counts, 1), channels))
    crops = [draw.integers(2, 0, size - 1) for size in block]
    return Lite("BATCH_TO_SPACE_ND", [x, int32(block), int32(crops)])


@case("SpaceToBatchNd", kinds="float32 bool")
def space_to_batch_nchw(draw: Draw) -> Recipe:
    x = draw.tensor((2, draw.size(3, 64), 2 * draw.size(3, 32) - 1, 3 * draw.size(3, 32)))

    def oracle(x: Array) -> Any:
        image = np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 0)])
        return np.concatenate([image[..., i::2, j::3] for i in range(2) for j in range(3)])

    return Direct([x], oracle, block=(2, 3), padding=[(1, 0), (0, 0)], layout="NCHW")


@case("BatchToSpaceNd", kinds="float32 bool")
def batch_to_space_nchw(draw: Draw) -> Recipe:
    channels, height, width = draw.size(3, 64), draw.size(3, 32), draw.size(3, 32)

    def oracle(x: Array) -> Any:
        image = np.empty((2, channels, 2 * height, 3 * width), x.dtype)
        for i, j in np.ndindex(2, 3):
            image[..., i::2, j::3] = x[2 * (3 * i + j) :][:2]
        return image[..., 1:]

    x = draw.tensor((12, channels, height, width))
    return Direct([x], oracle, block=(2, 3), padding=[(0, 0), (1, 0)], layout="NCHW")


def _depth_input(draw: Draw) -> tuple[int, Shape]:
    """The block's size and the shape in NHWC."""
    block = draw.integer(1 + draw.large, 3)
    height, width, channels = draw.size(3, 48), draw.size(3, 48), draw.size(3, 64)
    if draw.case.operator == "DepthToSpace":
        return block, (draw.size(2, 1), height, width, channels * block**2)
    return block, (draw.size(2, 1), height * block, width * block, channels)


@case("DepthToSpace", "SpaceToDepth", kinds=NUMBERS, **EXACT)
def nhwc(draw: Draw) -> Recipe:
    (block, shape), name = _depth_input(draw), draw.case.operator
    builtin = name.replace("To", "_To_").upper()
    return Lite(builtin, [draw.tensor(shape)], f"{name}Options", blockSize=block)


@case("DepthToSpace", "SpaceToDepth", kinds="float32 bool")
def nchw(draw: Draw) -> Recipe:
    (block, (batch, *space, channels)), name = _depth_input(draw), draw.case.operator
    order: Options = {"mode": draw.choice("DCR", "CRD")} if name == "DepthToSpace" else {}
    node = onnx_node(name, blocksize=block, **order)
    fields: Options = {"block": block, "layout": "NCHW", "order": order.get("mode", "DCR")}
    return Direct(
        [draw.tensor((batch, channels, *space))], lambda x: node(np.array(x, np.float32)), **fields
    )


@case("ChannelShuffle")
def channel_shuffle(draw: Draw) -> Recipe:
    shape, groups, each = list(draw.shape(1, 5)), draw.size(3, 4), draw.size(3, 16)
    axis = -1 if draw.large else draw.axis(len(shape))
    shape[axis] = groups * each
    order = [n % groups * each + n // groups for n in range(groups * each)]
    return Direct([draw.tensor(shape)], lambda x: x.take(order, axis), groups=groups, axis=axis)
