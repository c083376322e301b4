"""The Compute Library's functions of images and weights, and the Fourier transforms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from armdebug.audit.drawing import FLOATS, Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Direct, Options
from armdebug.audit.samples import Recipe, case
from armdebug.formats.sketch import Operand
from workloads import ActivationDescriptor
from workloads.tensor import Array, Shape


class Images:
    """Draws a layout, for oracles that take and give NCHW."""

    def __init__(self, draw: Draw, height: int = 0, width: int = 0):
        self.draw, self.layout = draw, draw.choice("NHWC", "NCHW")
        self.shape = (
            draw.size(2, 2),
            draw.size(3, 32),
            height or draw.size(6, 128),
            width or draw.size(6, 128),
        )

    def tensor(self, shape: Shape) -> Operand:
        n, c, h, w = shape
        return self.draw.tensor((n, h, w, c) if self.layout == "NHWC" else shape)

    def direct(self, others: list[Operand], oracle: Callable[..., Any], **fields: Any) -> Recipe:
        axis = -1 if self.layout == "NHWC" else 1

        def in_layout(x: Array, *arrays: Array) -> Any:
            (result,) = oracle(np.ascontiguousarray(np.moveaxis(x, axis, 1)), *arrays)
            return np.moveaxis(result, 1, axis)

        return Direct([self.tensor(self.shape), *others], in_layout, layout=self.layout, **fields)

    def regions(self) -> tuple[Array, Array]:
        """Corners, some of them over the edge, and the image of each."""
        count, side = self.draw.size(4, 128), max(self.shape[2:])
        first = self.draw.rng.integers(-2, 2 * side, (count, 2))
        corners = np.hstack([first, first + self.draw.rng.integers(0, side + 2, (count, 2))])
        return np.array(corners, np.float32), self.draw.rng.integers(0, self.shape[0], count)


@case("Crop", whole="int16")
def crop(draw: Draw) -> Recipe:
    images = Images(draw)
    _, _, height, width = images.shape

    def oracle(x: Array) -> Any:
        return [
            np.pad(
                np.array(x[:1, :, ::-1], np.float32), [(0, 0)] * 3 + [(0, 2)], constant_values=0.5
            )
        ]

    return images.direct([], oracle, start=(height - 1, 0), end=(0, width + 1), value=0.5)


@case("CropResize", whole="int16")
def crop_resize(draw: Draw) -> Recipe:
    images = Images(draw, *[1 + 8 * draw.size(2, 16)] * 2)
    side, size, bilinear = images.shape[2] - 1, draw.size(4, 64), draw.flag()
    options: Options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    options["mode"] = "linear" if bilinear else "nearest"
    resize = onnx_node(
        "Resize", None, None, np.array([size, size], np.int64), axes=[2, 3], **options
    )

    def oracle(x: Array, *_: Array) -> Any:
        return resize(np.array(x[-1:, :, side // 4 : 3 * side // 4 + 1, ::-1], np.float32))

    others = [
        draw.given(np.array([[0.25, 1, 0.75, 0]], np.float32)),
        draw.given([images.shape[0] - 1]),
    ]
    return images.direct(others, oracle, size=(size, size), bilinear=bilinear)


@case("Remap")
def remap(draw: Draw) -> Recipe:
    images, bilinear = Images(draw, *[1 + 2 ** draw.size(3, 7)] * 2), draw.flag()
    side, size = images.shape[2] - 1, (draw.size(5, 128), draw.size(5, 128))
    places = np.array(draw.rng.integers(-16, 8 * side + 16, (*size, 2)) / 8, np.float32)
    grid = (places if bilinear else np.floor(places)) / (side / 2) - 1
    sample = onnx_node("GridSample", np.repeat(grid[None], images.shape[0], 0), align_corners=1)
    maps = [draw.given(places[..., axis].copy()) for axis in (0, 1)]
    return images.direct(maps, lambda x, *_: [sample(x - 3)[0] + 3], bilinear=bilinear, value=3)


@case("ROIAlign")
def roi_align(draw: Draw) -> Recipe:
    images, size = Images(draw), (draw.size(3, 7), draw.size(3, 7))
    corners, indices = images.regions()
    fields: Options = {"spatial_scale": 0.5, "sampling_ratio": 2 * (draw.large or draw.flag())}
    sizes: Options = {"output_height": size[0], "output_width": size[1]}
    align = onnx_node("RoiAlign", corners, indices, opset=10, **sizes, **fields)
    regions = draw.given(np.array(np.column_stack([indices, corners]), np.float32))
    return images.direct([regions], lambda x, _: align(x), size=size, **fields)


@case("ROIPooling")
def roi_pooling(draw: Draw) -> Recipe:
    images, size = Images(draw), (draw.size(3, 7), draw.size(3, 7))
    corners, indices = images.regions()
    regions = draw.given(np.array(np.column_stack([indices, corners]), np.float32))
    pool = onnx_node("MaxRoiPool", pooled_shape=size, spatial_scale=0.5)
    return images.direct([regions], pool, size=size, spatial_scale=0.5, inclusive=True)


@case("DeconvolutionUpsample", whole="float32")
def upsample(draw: Draw) -> Recipe:
    images, stride, padding = Images(draw), draw.integers(2, 1, 3), [(1, 2), (0, 1)]
    identity = np.eye(images.shape[1], dtype=np.float32)[..., None, None]
    spread = onnx_node("ConvTranspose", identity, strides=stride)

    def oracle(x: Array) -> Any:
        return [np.pad(spread(np.array(x, np.float32))[0], [(0, 0)] * 2 + padding)]

    return images.direct([], oracle, stride=stride, padding=padding)


@case("Reorg", whole="float32")
def reorg(draw: Draw) -> Recipe:
    block = 1 + draw.size(2, 1)
    images = Images(draw, block * draw.size(3, 64), block * draw.size(3, 64))
    oracle = onnx_node("SpaceToDepth", blocksize=block)
    return images.direct([], lambda x: oracle(np.array(x, np.float32)), block=block)


@case("FillBorder")
def fill_border(draw: Draw) -> Recipe:
    padding, mode = [draw.integers(2, 0, 2) for _ in range(2)], draw.choice("Constant", "Edge")
    pad = onnx_node("Pad", np.array(padding, np.int64).T.ravel(), mode=mode.lower())
    return Direct([draw.tensor(draw.shape(2))], pad, padding=padding, mode=mode)


@case("MaxUnpooling")
def unpool(draw: Draw) -> Recipe:
    x = draw.tensor((draw.size(2, 2), draw.size(3, 32), draw.size(4, 64), draw.size(4, 64)))
    indices = draw.indices(x.shape, 4 * x.info.size)
    unpool = onnx_node(
        "MaxUnpool", np.array(indices.stored, np.int64), kernel_shape=[2, 2], strides=[2, 2]
    )
    fields: Options = {
        "size": [2 * size for size in x.shape[2:]],
        "across_batch": True,
        "layout": "NCHW",
    }
    return Direct([x, indices], lambda x, _: unpool(x), **fields)


@case("NormalizePlanarYUV")
def normalize(draw: Draw) -> Recipe:
    def oracle(x: Array, mean: Array, deviation: Array) -> Any:
        normalization = onnx_node("BatchNormalization", epsilon=0.0)
        return normalization(x, np.ones_like(mean), 0 * mean, mean, deviation**2)

    images = Images(draw)
    return images.direct([draw.tensor(images.shape[1:2], low) for low in (-4, 0.5)], oracle)


@case("FuseBatchNormalization")
def fuse(draw: Draw) -> Recipe:
    weights = draw.tensor((draw.size(5, 512), 3, 3, draw.size(5, 256)))
    vectors = [draw.tensor(weights.shape[:1], low) for low in (-4, 0.1, -4, -4, -4)]

    def oracle(
        weights: Array, mean: Array, variance: Array, bias: Array, beta: Array, gamma: Array
    ) -> Any:
        normalize = onnx_node("BatchNormalization", epsilon=0.001)
        (scaled,) = normalize(weights[None], gamma, 0 * beta, 0 * mean, variance)
        return [scaled[0], normalize(bias[None], gamma, beta, mean, variance)[0][0]]

    return Direct([weights, *vectors], oracle)


@case("ConvertFullyConnectedWeights")
def convert(draw: Draw) -> Recipe:
    height, width, channels = image = draw.size(3, 8), draw.size(3, 8), draw.size(4, 64)
    order = np.arange(channels * height * width).reshape(channels, -1).T.ravel()
    weights = draw.tensor((draw.size(3, 256), len(order)))
    return Direct([weights], lambda weights: weights[:, order], image=image)


@case("FFT1D", "FFT2D", kinds=FLOATS)
def fourier(draw: Draw) -> Recipe:
    x, inverse = draw.tensor((draw.size(9, 512), draw.size(9, 960), draw.size(2, 2))), draw.flag()
    axes = (0, 1) if draw.case.operator == "FFT2D" else (1,)

    def oracle(x: Array) -> Any:
        numbers = (np.fft.ifftn if inverse else np.fft.fftn)(x @ [1, 1j][: x.shape[2]], axes=axes)
        return np.dstack([numbers.real, numbers.imag])

    return Direct([x], oracle, inverse=inverse)


@case("FFTConvolution")
def convolve(draw: Draw) -> Recipe:
    least = 16 if draw.varied else 4  # room for the largest kernel
    images = Images(draw, least + draw.size(3, 50), least + draw.size(3, 50))
    weights = images.tensor((draw.size(3, 16), images.shape[1], draw.size(3, 9), draw.size(3, 9)))
    stride, dilation = draw.integers(2, 1, 2), draw.integers(2, 1, 2)
    node = onnx_node("Conv", pads=[1, 2, 0, 1], strides=stride, dilations=dilation)

    def oracle(x: Array, weights: Array, bias: Array) -> Any:
        weights = np.moveaxis(weights, -1, 1).copy() if images.layout == "NHWC" else weights
        return [np.maximum(node(x, weights, bias)[0], -20)]

    fields: Options = {"stride": stride, "dilation": dilation, "padding": [(1, 0), (2, 1)]}
    fields["activation"] = ActivationDescriptor("BoundedReLu", np.inf, -20)
    weights.constant = draw.flag()
    return images.direct([weights, draw.tensor(weights.shape[:1])], oracle, **fields)
